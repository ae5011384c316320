import { flag, keywords, text } from '../../functions/params.ts'
import { declareState, outcome, type StateContext, type StateResult, unchanged } from '../../states/declare.ts'
import { str } from '../../value/python-text.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, isDict, toDict, type Value } from '../../value/value.ts'

const params = { name: text(), persist: flag().default(true) }

/** The job's options, or undefined if there is no such job. */
async function current(name: string, { session }: StateContext): Promise<Dict | undefined> {
  const item = await session.call('schedule.is_enabled', [name])
  return isDict(item) && item.size > 0 ? item : undefined
}

async function edit(
  fun: string,
  options: Iterable<[Value, Value]>,
  { session, test }: StateContext,
): Promise<StateResult> {
  const answer = await session.call(`schedule.${fun}`, [], new Map([...options, ['test', test]]))
  const read = (key: string): Value => (isDict(answer) ? answer.get(key) : null) ?? null
  const changes = read('changes')
  if (!isTruthy(read('result')) || !isDict(changes)) return outcome(false, str(read('comment')))
  return outcome(test && changes.size > 0 ? null : true, str(read('comment')), changes)
}

export const present = declareState({
  name: 'schedule.present',
  help: "Keep a job in this host's schedule, with the options that it would have in the config.",
  params: { ...params, options: keywords() },
  async run({ options, ...args }, context) {
    return edit((await current(args.name, context)) ? 'modify' : 'add', [...options, ...toDict(args)], context)
  },
})

export const absent = declareState({
  name: 'schedule.absent',
  help: "Take a job out of this host's schedule.",
  params,
  unsupported: 'test',
  ignored: 'offline',
  run: async (args, context) =>
    (await current(args.name, context))
      ? edit('delete', toDict(args), context)
      : unchanged(`Job ${args.name} not present in schedule`),
})

const switching = (verb: 'enable' | 'disable') =>
  declareState({
    name: `schedule.${verb}d`,
    help: `Keep a job of this host's schedule ${verb}d.`,
    params,
    unsupported: 'test',
    ignored: 'offline',
    async run(args, context) {
      const item = await current(args.name, context)
      if (!item) return unchanged(`Job ${args.name} not present in schedule`)
      if (isTruthy(item.get('enabled')) === (verb === 'enable')) return unchanged(`Job ${args.name} is ${verb}d`)
      return edit(`${verb}_job`, toDict(args), context)
    },
  })

export const enabled = switching('enable')
export const disabled = switching('disable')
