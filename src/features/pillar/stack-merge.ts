// PillarStack's merging. A dict names its strategy under the key `__`, and a list in a first item that has that key.
import { MusterError } from '../../base/errors.ts'
import { repr, str } from '../../value/python-text.ts'
import { type Dict, isDict, type Value } from '../../value/value.ts'

const MARK = '__'
const STRATEGIES = ['merge-last', 'merge-first', 'overwrite', 'remove'] as const

export class UnknownStrategy extends MusterError {
  readonly written: string

  constructor(written: string) {
    super('usage', `'${written}' is no merging strategy; they are ${STRATEGIES.join(', ')}`)
    this.written = written
  }
}

function strategyOf(marked: Value | undefined): (typeof STRATEGIES)[number] {
  const written = isDict(marked) && marked.has(MARK) ? str(marked.get(MARK) ?? null) : 'merge-last'
  const strategy = STRATEGIES.find((each) => each === written)
  if (!strategy) throw new UnknownStrategy(written)
  return strategy
}

const entriesOf = (dict: Dict) => [...dict].filter(([key]) => key !== MARK)
const itemsOf = (list: Value[]) => (isDict(list[0]) && list[0].has(MARK) ? list.slice(1) : list)
const unmarkedDict = (dict: Dict): Dict => new Map(entriesOf(dict).map(([key, item]) => [key, unmarked(item)]))

function unmarked(value: Value): Value {
  return isDict(value) ? unmarkedDict(value) : Array.isArray(value) ? itemsOf(value) : value
}

export function mergeStack(stack: Dict, over: Dict): Dict {
  const strategy = strategyOf(over)
  if (strategy === 'overwrite') return unmarkedDict(over)
  const result = new Map(stack)
  for (const [key, value] of entriesOf(over)) {
    const old = stack.get(key)
    if (strategy === 'remove') result.delete(key)
    else if (old === undefined) result.set(key, unmarked(value))
    else result.set(key, strategy === 'merge-first' ? mergeValues(unmarked(value), old) : mergeValues(old, value))
  }
  return result
}

function mergeValues(old: Value, value: Value): Value {
  if (isDict(old) && isDict(value)) return mergeStack(old, value)
  if (!Array.isArray(old) || !Array.isArray(value)) return unmarked(value)
  const items = itemsOf(value)
  switch (strategyOf(value[0])) {
    case 'merge-last':
      return [...old, ...items]
    case 'merge-first':
      return [...items, ...old]
    case 'overwrite':
      return items
    case 'remove': {
      const unwanted = new Set(items.map(identityOf))
      return old.filter((item) => !unwanted.has(identityOf(item)))
    }
  }
}

/** A text that is the same for equal values, whatever the order of their dicts' keys. */
function identityOf(value: Value): string {
  if (Array.isArray(value)) return `[${value.map(identityOf)}]`
  return isDict(value) ? `{${[...value].map(identityOf).sort()}}` : repr(value)
}
