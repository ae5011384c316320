import { flag, keywords, text } from '../../functions/params.ts'
import { declareState, type StateContext } from '../../states/declare.ts'
import { failed, reportingChange, unchanged } from '../../states/plan.ts'
import { outcome, type StateResult } from '../../states/result.ts'
import { str } from '../../value/python-text.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, isDict, type Plain, toDict, type Value } from '../../value/value.ts'

const params = { name: text(), persist: flag().default(true) }

/** The job's options, or undefined if there is no such job. */
async function current(name: string, { session }: StateContext): Promise<Dict | undefined> {
  const item = await session.call('schedule.is_enabled', [name])
  return isDict(item) && item.size > 0 ? item : undefined
}

/** Plans by calling the `schedule` function with `test=True`, since those functions do their own comparing. */
async function planEdit(fun: string, options: Dict, old: Dict | undefined, wanted: Plain, context: StateContext) {
  async function ask(test: boolean): Promise<StateResult> {
    const answer = await context.session.call(`schedule.${fun}`, [], new Map([...options, ['test', test]]))
    const read = (key: string): Value => (isDict(answer) ? answer.get(key) : null) ?? null
    const [comment, changes] = [str(read('comment')), read('changes')]
    return isTruthy(read('result')) && isDict(changes) ? outcome(true, comment, changes) : outcome(false, comment)
  }
  const { result, comment, changes } = await ask(true)
  if (changes.size === 0) return result ? unchanged(comment) : failed(comment)
  const difference = { resource: 'scheduled job', name: str(options.get('name') ?? ''), old, new: wanted }
  return reportingChange(difference, comment, changes, () => ask(false))
}

export const present = declareState({
  name: 'schedule.present',
  help: "Keep a job in this host's schedule, with the options that it would have in the config.",
  params: { ...params, options: keywords() },
  async plan({ options, ...args }, context) {
    const old = await current(args.name, context)
    return planEdit(old ? 'modify' : 'add', new Map([...options, ...toDict(args)]), old, options, context)
  },
})

export const absent = declareState({
  name: 'schedule.absent',
  help: "Take a job out of this host's schedule.",
  params,
  unsupported: 'test',
  ignored: 'offline',
  async plan(args, context) {
    const old = await current(args.name, context)
    if (!old) return unchanged(`Job ${args.name} not present in schedule`)
    return planEdit('delete', toDict(args), old, null, context)
  },
})

const switching = (verb: 'enable' | 'disable') =>
  declareState({
    name: `schedule.${verb}d`,
    help: `Keep a job of this host's schedule ${verb}d.`,
    params,
    unsupported: 'test',
    ignored: 'offline',
    async plan(args, context) {
      const item = await current(args.name, context)
      if (!item) return unchanged(`Job ${args.name} not present in schedule`)
      if (isTruthy(item.get('enabled')) === (verb === 'enable')) return unchanged(`Job ${args.name} is ${verb}d`)
      return planEdit(`${verb}_job`, toDict(args), item, { enabled: verb === 'enable' }, context)
    },
  })

export const enabled = switching('enable')
export const disabled = switching('disable')
