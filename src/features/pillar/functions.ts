import { MusterError } from '../../base/errors.ts'
import { anything, dict, flag, rest, text } from '../../functions/params.ts'
import { declare, type FunctionContext } from '../../modules/context.ts'
import { typeName } from '../../render/jinja/item.ts'
import { merged } from '../../states/merge.ts'
import { environmentParams, openSession, type SessionOptions, sessionFor } from '../../states/open-session.ts'
import { traverse } from '../../value/traverse.ts'
import { type Dict, isDict, type Value } from '../../value/value.ts'

const delimiter = text().default(':')

/** Within a state run, the run's own pillar with its `pillar=`, unless the arguments ask for another. */
async function pillarOf({ saltenv, pillarenv, pillar }: SessionOptions, context: FunctionContext): Promise<Dict> {
  const isOther = (saltenv ?? pillarenv ?? pillar) !== undefined
  return (await (isOther ? openSession(context, { saltenv, pillarenv, pillar }) : sessionFor(context))).pillar
}

export const get = declare({
  name: 'pillar.get',
  help: 'Return a part of the pillar, such as app:port. With merge, lay it over the default.',
  params: {
    key: text(),
    default: anything().default(''),
    merge: flag().default(false),
    merge_nested_lists: flag().optional(),
    delimiter,
    ...environmentParams,
  },
  async run({ key, default: fallback, merge, ...args }, context) {
    const found = traverse(await pillarOf(args, context), key, args.delimiter)
    if (found === undefined) return fallback
    const lists = args.merge_nested_lists ?? context.settings.states.pillarMergeLists
    if (merge && isDict(fallback) && isDict(found)) return merged(fallback, found, 'recurse', lists)
    if (merge && Array.isArray(fallback) && Array.isArray(found))
      return merged(new Map([[key, fallback]]), new Map([[key, found]]), 'recurse', true).get(key)
    return found
  },
})

export const fetch = declare({ ...get, name: 'pillar.fetch', help: 'The same as pillar.get.' })

export const item = declare({
  name: 'pillar.item',
  help: 'Return the parts of the pillar named, as a dict.',
  params: { keys: rest(text()), default: anything().default(''), delimiter, ...environmentParams },
  async run(args, context) {
    const pillar = await pillarOf(args, context)
    const found = (key: string) =>
      [traverse(pillar, key, args.delimiter), args.default].find((each) => each !== undefined)
    return new Map(args.keys.map((key) => [key, found(key)]))
  },
})

export const items = declare({
  name: 'pillar.items',
  help: 'Return the whole pillar, or the parts named.',
  params: { keys: rest(text()), ...environmentParams },
  run: (args, context) =>
    args.keys.length > 0 ? item.run({ ...args, default: '', delimiter: ':' }, context) : pillarOf(args, context),
})

export const data = declare({ ...items, name: 'pillar.data', help: 'The same as pillar.items.' })

export const raw = declare({
  name: 'pillar.raw',
  help: 'Return the whole pillar, or one top-level key.',
  params: { key: text().optional() },
  async run({ key }, context) {
    const pillar = await pillarOf({}, context)
    return key === undefined ? pillar : (pillar.get(key) ?? {})
  },
})

export const ls = declare({
  name: 'pillar.ls',
  help: "List the pillar's top-level keys.",
  params: environmentParams,
  run: async (args, context) => [...(await pillarOf(args, context)).keys()],
})

export const keys = declare({
  name: 'pillar.keys',
  help: 'List the keys of a dict in the pillar.',
  params: { key: text(), delimiter },
  async run({ key, delimiter }, context) {
    const found = traverse(await pillarOf({}, context), key, delimiter)
    if (!isDict(found)) throw new MusterError('usage', `The pillar has no dict at '${key}'.`)
    return [...found.keys()]
  },
})

function typesOnly(value: Value): Value {
  if (isDict(value)) return new Map([...value].map(([key, each]) => [key, typesOnly(each)]))
  if (Array.isArray(value)) return value.map(typesOnly)
  return `<${typeName(value)}>`
}

export const obfuscate = declare({
  name: 'pillar.obfuscate',
  help: 'Return the pillar with each value replaced by its type.',
  params: environmentParams,
  run: async (args, context) => typesOnly(await pillarOf(args, context)),
})

export const filterBy = declare({
  name: 'pillar.filter_by',
  help: 'Pick the entry of a dict whose key, a glob, matches a pillar value.',
  params: {
    lookup_dict: dict(),
    pillar: text(),
    merge: anything().optional(),
    default: anything().default('default'),
    base: anything().optional(),
  },
  async run({ pillar: path, ...args }, context) {
    const { filterBy: byGrain } = await import('../../modules/grains.ts')
    return byGrain.run({ ...args, grain: path }, { ...context, grains: () => pillarOf({}, context) })
  },
})
