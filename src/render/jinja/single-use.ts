// Python's generators, such as `map` and `select` return, can be read once and have no printable text. Here they are
// lists, so a use that would give another result than in Salt is refused.
import { fail, type Item, kindOf } from './item.ts'

const spent = new WeakSet<Item[]>()

/** Notes that an item is being read, if it is a generator. */
export function spend(item: Item): Item {
  if (!Array.isArray(item) || kindOf(item) !== 'generator' || item.length === 0) return item
  if (spent.has(item))
    fail('this generator has been read before, which empties it in Salt; put | list after its filter')
  spent.add(item)
  return item
}

/** Refuses sequences that Salt writes as NULL, or with a tag that is no list. The item must not contain itself. */
export function refuseInYaml(item: Item): void {
  const kind = Array.isArray(item) && kindOf(item)
  if (kind === 'generator' || kind === 'view' || kind === 'set')
    fail(`a ${kind} cannot be written as YAML; put | list after it`)
  if (Array.isArray(item) || item instanceof Map) for (const member of item.values()) refuseInYaml(member)
}
