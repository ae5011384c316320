import { MusterError } from '../base/errors.ts'
import { globToRegExp } from '../base/glob.ts'
import { oneAtATime } from '../base/one-at-a-time.ts'
import { anything, dict, flag, rest, text } from '../functions/params.ts'
import { overlaid } from '../value/overlay.ts'
import { repr, str } from '../value/python-text.ts'
import { traverse } from '../value/traverse.ts'
import { isTruthy } from '../value/truth.ts'
import { type Dict, isDict, type Value } from '../value/value.ts'
import { declare, type FunctionContext } from './context.ts'
import { readStoredGrains, writeStoredGrains } from './grains/stored.ts'

const delimiter = text().default(':')

export const items = declare({
  name: 'grains.items',
  help: 'Return all grains.',
  params: {},
  readOnly: true,
  run: (_, { grains }) => grains(),
})

export const get = declare({
  name: 'grains.get',
  help: 'Return one grain, or a part of one such as app:port.',
  params: { key: text(), default: anything().default(''), delimiter, ordered: flag().default(true) },
  readOnly: true,
  async run(args, { grains }) {
    const found = traverse(await grains(), args.key, args.delimiter)
    return found === undefined ? args.default : found
  },
})

export const item = declare({
  name: 'grains.item',
  help: 'Return the grains named, as a dict.',
  params: { keys: rest(text()), default: anything().default(''), delimiter },
  readOnly: true,
  async run({ keys, ...options }, context) {
    const found = await Promise.all(keys.map((key) => get.run({ key, ordered: true, ...options }, context)))
    return new Map(keys.map((key, index) => [key, found[index]]))
  },
})

export const ls = declare({
  name: 'grains.ls',
  help: 'List the names of all grains.',
  params: {},
  readOnly: true,
  run: async (_, { grains }) => [...(await grains()).keys()].map(str).sort(),
})

export const hasValue = declare({
  name: 'grains.has_value',
  help: 'Return whether a grain is set.',
  params: { key: text() },
  readOnly: true,
  run: async ({ key }, { grains }) => traverse(await grains(), key, ':') !== undefined,
})

export const equals = declare({
  name: 'grains.equals',
  help: 'Return whether a grain has this value, compared as text.',
  params: { key: text(), value: anything() },
  readOnly: true,
  run: async ({ key, value }, { grains }) => str(traverse(await grains(), key, ':') ?? '') === str(value),
})

function merged(base: Value, over: Value): Value {
  return isDict(base) && isDict(over) ? overlaid(base, over) : over
}

export const filterBy = declare({
  name: 'grains.filter_by',
  help: "Pick the entry of a dict whose key, a glob, matches a grain's value.",
  params: {
    lookup_dict: dict(),
    grain: text().default('os_family'),
    merge: anything().optional(),
    default: anything().default('default'),
    base: anything().optional(),
  },
  async run({ lookup_dict: table, grain, merge, base, ...args }, { grains }) {
    const matches = [traverse(await grains(), grain, ':') ?? []]
      .flat()
      .flatMap((value) => [...table].filter(([key]) => globToRegExp(str(key)).test(str(value))))
    let picked = matches[0]?.[1] ?? table.get(args.default) ?? null
    const common = base === undefined ? undefined : table.get(base)
    if (common !== undefined) picked = picked === null ? common : merged(common, picked)
    if (!isTruthy(merge)) return picked
    if (!isDict(merge)) throw new MusterError('usage', "grains.filter_by needs 'merge' to be a dict.")
    return merged(picked, merge)
  },
})

/** `decide` gets the present grains, and returns the top-level ones to store. With `destructive`, None removes one. */
function store(context: FunctionContext, destructive: boolean, decide: (grains: Dict) => Dict): Promise<Dict> {
  const { configDir } = context.settings
  return oneAtATime('grains', async () => {
    const changes = decide(await context.grains())
    const stored = await readStoredGrains(configDir)
    for (const [key, value] of changes) {
      if (key === 'id' || key === 'site')
        throw new MusterError('usage', `The grain '${key}' is fixed by this host's enrolment.`)
      if (context.grainSource.isConfigured(key))
        throw new MusterError(
          'usage',
          `The grain ${repr(key)} is set in this host's config, which wins. Change it there.`,
        )
      if (value === null && destructive) stored.delete(key)
      else stored.set(key, value)
    }
    await writeStoredGrains(configDir, stored)
    await context.grainSource.refresh()
    return changes
  })
}

/** The top-level grain of `path`, with what lies at its end changed. */
function changedAt(
  parent: Value | undefined,
  [key = '', ...deeper]: string[],
  change: (old: Value | undefined) => Value,
): Dict {
  const old = isDict(parent) ? parent.get(key) : undefined
  const value =
    deeper.length === 0 ? change(old) : new Map([...(isDict(old) ? old : []), ...changedAt(old, deeper, change)])
  return new Map([[key, value]])
}

const destructive = flag().default(false)

export const setvals = declare({
  name: 'grains.setvals',
  help: 'Set several grains, and keep them across restarts.',
  params: { grains: dict(), destructive },
  run: (args, context) => store(context, args.destructive, () => args.grains),
})

export const setval = declare({
  name: 'grains.setval',
  help: 'Set a grain, and keep it across restarts.',
  params: { key: text(), val: anything(), destructive },
  run: (args, context) => store(context, args.destructive, () => new Map([[args.key, args.val]])),
})

export const set = declare({
  name: 'grains.set',
  help: 'Set a grain or a part of one. Replacing a list or a dict needs force.',
  params: { key: text(), val: anything().default(''), force: flag().default(false), destructive, delimiter },
  async run({ key, val, force, ...args }, context) {
    const change = (old: Value | undefined) => {
      if (force || !(Array.isArray(old) || isDict(old)) || repr(old) === repr(val)) return val
      throw new MusterError('usage', `The grain '${key}' is a list or a dict. Replace it with force=True.`)
    }
    const changes = await store(context, args.destructive, (grains) =>
      changedAt(grains, key.split(args.delimiter), change),
    )
    return { comment: '', changes, result: true }
  },
})

export const delval = declare({
  name: 'grains.delval',
  help: 'Set a stored grain to None, or with destructive remove it.',
  params: { key: text(), destructive, force: flag().default(false) },
  run: (args, context) => set.run({ ...args, val: null, delimiter: ':' }, context),
})

export const delkey = declare({
  name: 'grains.delkey',
  help: 'Remove a stored grain.',
  params: { key: text(), force: flag().default(false) },
  run: (args, context) => delval.run({ ...args, destructive: true }, context),
})

export const append = declare({
  name: 'grains.append',
  help: 'Add a value to a grain that is a list. With convert, any other grain becomes one.',
  params: { key: text(), val: anything(), convert: flag().default(false), delimiter },
  run({ key, val, convert, delimiter }, context) {
    const change = (old: Value | undefined) => {
      if (!convert && !Array.isArray(old ?? []))
        throw new MusterError('usage', `The grain '${key}' is not a list. Make it one with convert=True.`)
      const list = [old ?? []].flat()
      return [...list, ...[val].flat().filter((added) => !list.map(repr).includes(repr(added)))]
    }
    return store(context, false, (grains) => changedAt(grains, key.split(delimiter), change))
  },
})

export const remove = declare({
  name: 'grains.remove',
  help: 'Take a value out of a grain that is a list.',
  params: { key: text(), val: anything(), delimiter },
  run({ key, val, delimiter }, context) {
    const change = (old: Value | undefined) => {
      if (!Array.isArray(old)) throw new MusterError('usage', `The grain '${key}' is not a list.`)
      return old.filter((kept) => repr(kept) !== repr(val))
    }
    return store(context, false, (grains) => changedAt(grains, key.split(delimiter), change))
  },
})
