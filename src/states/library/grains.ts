import { anything, flag, text } from '../../functions/params.ts'
import { repr } from '../../value/python-text.ts'
import { traverse } from '../../value/traverse.ts'
import type { Value } from '../../value/value.ts'
import { declareState, type StateContext } from '../declare.ts'
import { change, failed, unchanged } from '../plan.ts'

const no = flag().default(false)
const key = { name: text(), delimiter: text().default(':') }

type Key = { name: string; delimiter: string }

const current = async ({ name, delimiter }: Key, { session }: StateContext) =>
  traverse(await session.host.grains(), name, delimiter)

async function store(args: Key & { force: boolean; destructive?: boolean }, value: Value, context: StateContext) {
  const { name, delimiter, force, destructive = false } = args
  const old = await current(args, context)
  if (old === undefined ? value === null : !destructive && repr(old) === repr(value))
    return unchanged(`Grain ${name} is up to date`)
  return change({ resource: 'grain', name, old, new: value }, [`Grain ${name}`, 'set'], { [name]: value }, async () => {
    await context.session.call('grains.set', [name, value], { force, destructive, delimiter })
    await context.session.reloadGrains()
  })
}

export const present = declareState({
  name: 'grains.present',
  help: 'Set a grain. Replacing a list or a dict needs force.',
  params: { ...key, value: anything(), force: no },
  plan: (args, context) => store(args, args.value, context),
})

export const absent = declareState({
  name: 'grains.absent',
  help: 'Set a grain to None, or with destructive remove it.',
  params: { ...key, destructive: no, force: no },
  plan: (args, context) => store(args, null, context),
})

export const exists = declareState({
  name: 'grains.exists',
  help: 'Fail unless a grain is set.',
  params: key,
  async plan(args, context) {
    const isSet = (await current(args, context)) !== undefined
    return isSet ? unchanged(`Grain ${args.name} is set`) : failed(`Grain ${args.name} is not set`)
  },
})

const listing = (fun: string, isWanted: boolean, help: string) =>
  declareState({
    name: `grains.${fun}`,
    help,
    params: { ...key, value: anything(), convert: no },
    async plan(args, context) {
      const found = (await current(args, context)) ?? []
      if (!Array.isArray(found) && !args.convert) return failed(`Grain ${args.name} is not a list`)
      const [old, given] = [[found].flat(), [args.value].flat()]
      const without = (items: Value[], others: Value[]) =>
        items.filter((item) => !others.map(repr).includes(repr(item)))
      const list = isWanted ? [...old, ...without(given, old)] : without(old, given)
      if (list.length === old.length) return unchanged(`Grain ${args.name} is up to date`)
      return store({ ...args, force: true }, list, context)
    },
  })

export const listPresent = listing('list_present', true, 'Add values to a grain that is a list.')
export const append = listing('append', true, 'The same as grains.list_present.')
export const listAbsent = listing('list_absent', false, 'Take values out of a grain that is a list.')
