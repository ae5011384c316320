// From declarations to the ordered states of a run: extend, names, order, the `_in` requisites, use and exclude.
import { globToRegExp } from '../../base/glob.ts'
import { compareText } from '../../value/python-order.ts'
import { str } from '../../value/python-text.ts'
import { Float, isDict, type Value } from '../../value/value.ts'
import { type Chunk, checkRequisites, faultIn, REQUISITE_KEYS, REVERSIBLE, referencesOf } from './chunk.ts'
import { ChunkIndex } from './chunk-index.ts'
import type { Declared, High } from './high.ts'

/** Changes `high`. Throws at the first fault, so that nothing runs. */
export function compileLow(high: High): ChunkIndex {
  const isExcluded = exclusionTest(high.exclusions)
  for (const extension of high.extensions) if (!isExcluded({ sls: extension.sls, id: '' })) extend(high, extension)
  const all = [...high.declared.values()].flatMap(lowChunksOf)
  const kept = all.filter((chunk) => !isExcluded(chunk))
  // An excluded state may still be the target of an `_in` requisite.
  const everything = new ChunkIndex(all, high.includes)
  for (const chunk of kept) reverseRequisites(chunk, everything)
  for (const chunk of kept) inheritArguments(chunk, everything)
  const index = new ChunkIndex(inOrder(kept), high.includes)
  for (const chunk of kept) refuseMutualRequisites(chunk, index)
  return index
}

/** As Salt's `show_low_sls` has them: in order, and before `extend`, `exclude` and the `_in` requisites take effect. */
export function chunksAsWritten(high: High): Chunk[] {
  return inOrder([...high.declared.values()].flatMap(lowChunksOf))
}

function exclusionTest(exclusions: Value[]): (state: { id: string; sls: string }) => boolean {
  const named = (key: string) => exclusions.flatMap((item) => (isDict(item) ? (item.get(key) ?? []) : [])).map(str)
  const ids = new Set(named('id'))
  const files = [...named('sls'), ...exclusions.filter((item) => typeof item === 'string')].map(globToRegExp)
  return ({ id, sls }) => ids.has(id) || files.some((glob) => glob.test(sls))
}

const keyOf = (item: Value) => (isDict(item) ? str([...item.keys()][0] ?? '') : null)

/** An extension's arguments replace those that were there, and its requisites add to them. */
function extend({ declared }: High, extension: Declared): void {
  for (const [module, items] of extension.modules) {
    const hasName = (each: Declared) =>
      each.modules.get(module)?.some((item) => isDict(item) && item.get('name') === extension.id)
    const target = declared.get(extension.id) ?? [...declared.values()].find(hasName)
    if (!target)
      throw faultIn(extension, 'cannot be extended, since no state of this run has that ID; include its file')
    const replaced = new Set(items.map(keyOf).filter((key) => key === null || !REQUISITE_KEYS.has(key)))
    if (replaced.has('name')) replaced.add('names')
    const old = (target.modules.get(module) ?? []).filter((item) => !replaced.has(keyOf(item)))
    target.modules.set(module, withRequisitesOf(old, items))
  }
}

/** As in Salt, the last of two arguments with one key wins, even for a requisite. */
function argumentsOf(items: Value[]): Map<string, Value> {
  return new Map(items.filter(isDict).flatMap((item) => [...item].map(([key, value]) => [str(key), value] as const)))
}

function withRequisitesOf(old: Value[], items: Value[]): Value[] {
  const had = argumentsOf(old)
  const added = [...argumentsOf(items)].flatMap(([key, value]) => {
    const before = had.get(key)
    return REQUISITE_KEYS.has(key) && Array.isArray(before) && Array.isArray(value)
      ? new Map([[key, [...before, ...value]]])
      : []
  })
  return [...old, ...items, ...added]
}

function lowChunksOf(declared: Declared): Chunk[] {
  const { modules, ...origin } = declared
  return [...modules].flatMap(([module, items]) => {
    const [fun, extra] = new Set(items.filter((item) => typeof item === 'string'))
    if (fun === undefined) throw faultIn(declared, `names no function of the module ${module}`)
    if (extra !== undefined)
      throw faultIn(declared, `names both '${fun}' and '${extra}' as its function; is a colon or a space missing?`)
    const shared = argumentsOf(items)
    const names = shared.get('names') ?? []
    if (!Array.isArray(names)) throw faultIn(declared, 'needs names to be a list')
    shared.delete('names')
    const own = shared.get('name')
    const isName = typeof own === 'string' || typeof own === 'bigint' || own instanceof Float
    const entries = names.length > 0 ? [...new Set(names)] : [isName ? own : declared.id]
    return entries.map((entry, position): Chunk => {
      const [name, more] = (isDict(entry) && [...entry][0]) || [entry, []]
      const args = new Map([...shared, ...argumentsOf([more].flat())])
      const order = placeOf(args.get('order')) + (names.length > 0 ? (position + 1) / 10_000 : 0)
      args.delete('name')
      args.delete('order')
      const chunk = { ...origin, module, fun, name: str(name), order, args }
      checkRequisites(chunk)
      return chunk
    })
  })
}

const LAST = 1_000_000_000

/** A negative order counts back from `last`. */
function placeOf(order: Value | undefined): number {
  if (order === 'first') return 0
  if (order === 'last') return LAST
  const place = typeof order === 'bigint' ? Number(order) : order instanceof Float ? order.value : LAST / 2
  return place < 0 ? LAST + place : place
}

function inOrder(chunks: Chunk[]): Chunk[] {
  const word = ({ module, name, fun }: Chunk) => module + name + fun
  return chunks.toSorted((a, b) => a.order - b.order || compareText(word(a), word(b)))
}

function addReference(chunk: Chunk, key: string, to: Chunk): void {
  const old = [chunk.args.get(key) ?? []].flat()
  if (!old.some((item) => isDict(item) && item.get(to.module) === to.id))
    chunk.args.set(key, [...old, new Map([[to.module, to.id]])])
}

function reverseRequisites(chunk: Chunk, index: ChunkIndex): void {
  for (const kind of REVERSIBLE) {
    for (const reference of referencesOf(chunk, `${kind}_in`)) {
      const targets = index.find(reference)
      // Salt ignores these when they match nothing, and trees rely on that for states that only some hosts have.
      const mayDangle = reference.kind === 'id' || reference.kind === 'sls' || kind === 'use' || kind === 'listen'
      if (targets.length === 0 && !mayDangle)
        throw faultIn(chunk, `has a ${kind}_in on '${reference.kind}: ${reference.pattern}', which is not in this run`)
      for (const target of targets) {
        addReference(target, kind, chunk)
        if (kind === 'prereq') addReference(chunk, 'prerequired', target)
      }
    }
  }
  for (const target of referencesOf(chunk, 'prereq').flatMap((reference) => index.find(reference)))
    addReference(target, 'prerequired', chunk)
}

function inheritArguments(chunk: Chunk, index: ChunkIndex): void {
  for (const model of referencesOf(chunk, 'use').flatMap((reference) => index.find(reference))) {
    for (const [key, value] of model.args)
      if (!chunk.args.has(key) && !REQUISITE_KEYS.has(key)) chunk.args.set(key, value)
  }
}

/** Refuses two states that require each other. As in Salt, a longer cycle fails only its own states, at run time. */
function refuseMutualRequisites(chunk: Chunk, index: ChunkIndex): void {
  const needs = (each: Chunk) =>
    ['require', 'watch', 'onchanges'].flatMap((key) => referencesOf(each, key)).filter(({ kind }) => kind !== 'sls')
  const needsChunk = (other: Chunk) =>
    other !== chunk && needs(other).some(({ kind, pattern }) => kind === chunk.module && pattern === chunk.id)
  const partner = needs(chunk)
    .flatMap((reference) => index.find(reference))
    .find(needsChunk)
  if (partner) throw faultIn(chunk, `and '${partner.id}' require each other, so neither can run first`)
}
