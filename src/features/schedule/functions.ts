import { messageOf } from '../../base/errors.ts'
import type { Arguments } from '../../functions/declare.ts'
import { flag, keywords, oneOf, text } from '../../functions/params.ts'
import { agentParts, declare, type FunctionContext } from '../../modules/context.ts'
import { dumpYaml } from '../../render/yaml-dump.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, type Plain, toDict, toValue, type Value } from '../../value/value.ts'
import { OwnSchedule } from './host.ts'
import type { Scheduler } from './scheduler.ts'
import type { ListedJob } from './sources.ts'

const editing = { test: flag().default(false), persist: flag().default(true) }
const jobParams = {
  name: text(),
  function: text().optional(),
  cron: text().optional(),
  ...editing,
  options: keywords(),
}
const ALIASES = new Map<Value, Value>([
  ['job_args', 'args'],
  ['job_kwargs', 'kwargs'],
])

const scheduleOf = (context: FunctionContext): Promise<Scheduler> => agentParts(context).get(OwnSchedule).scheduler()

const find = (schedule: Scheduler, name: string): ListedJob | undefined =>
  schedule.jobs().find((job) => job.name === name)

const done = (comment: Plain, changes: Plain = {}) => ({ result: true, comment, changes })

function refuse(context: FunctionContext, comment: string) {
  context.fail(comment)
  return { result: false, comment, changes: {} }
}

const missing = (context: FunctionContext, name: string) =>
  refuse(context, `Job ${name} does not exist. See: schedule.list`)

/** With the defaults that Salt writes out. */
function itemOf(name: string, options: Iterable<[Value, Value | undefined]>): Dict {
  const given = [...options].flatMap(([key, value = null]): [Value, Value][] =>
    value === null ? [] : [[ALIASES.get(key) ?? key, value]],
  )
  return new Map([...toDict({ name, maxrunning: 1, enabled: true, jid_include: true }), ...given])
}

/** Compares two jobs' options, whatever the order of their keys. */
const isSame = (a: Dict, b: Dict): boolean => dumpYaml(a, { sortKeys: true }) === dumpYaml(b, { sortKeys: true })

async function put(args: Arguments<typeof jobParams>, old: ListedJob | undefined, context: FunctionContext) {
  const { name, test, persist } = args
  const schedule = await scheduleOf(context)
  const item = itemOf(name, [
    ['function', args.function ?? old?.item.get('function')],
    ['cron', args.cron],
    ...args.options,
  ])
  try {
    await schedule.check(name, item)
  } catch (error) {
    return refuse(context, `Job ${name} cannot be scheduled: ${messageOf(error)}`)
  }
  if (old && isSame(itemOf(name, old.item), item)) return done(`Job ${name} in correct state`)
  const changes = { [name]: old ? { old: old.item, new: item } : 'added' }
  if (test) return done(`Job: ${name} would be ${old ? 'modified in' : 'added to'} schedule.`, changes)
  await schedule.edit({ type: 'put', name, item }, persist)
  return done(old ? `Modified job: ${name} in schedule.` : `Added job: ${name} to schedule.`, changes)
}

export const list = declare({
  name: 'schedule.list',
  help: 'Return the schedule. A job that is at fault has an error.',
  params: {
    show_all: flag().default(false),
    show_disabled: flag().default(true),
    where: oneOf('opts', 'pillar').optional(),
    return_yaml: flag().default(true),
  },
  async run({ show_all, show_disabled, where, return_yaml }, context) {
    const schedule = await scheduleOf(context)
    const shown = schedule
      .jobs()
      .filter(
        ({ name, item }) => (show_all || !name.startsWith('__')) && (show_disabled || isTruthy(item.get('enabled'))),
      )
      .filter(({ source }) => !where || (source === 'pillar') === (where === 'pillar'))
    const jobs: Dict = new Map(schedule.enabled ? [] : [['enabled', false]])
    for (const { name, item, saved, problem } of shown)
      jobs.set(
        name,
        new Map([...item, ...toDict({ name, ...(return_yaml && { saved }), ...(problem && { error: problem }) })]),
      )
    return return_yaml ? dumpYaml(toValue({ schedule: jobs })) : jobs
  },
})

export const add = declare({
  name: 'schedule.add',
  help: 'Add a job, with the options that it would have in the config.',
  params: jobParams,
  run: async (args, context) =>
    find(await scheduleOf(context), args.name)
      ? refuse(context, `Job ${args.name} already exists in schedule. To change it: schedule.modify`)
      : put(args, undefined, context),
})

export const modify = declare({
  name: 'schedule.modify',
  help: "Replace a job's options. Only its function is kept if it is not given.",
  params: jobParams,
  async run(args, context) {
    const old = find(await scheduleOf(context), args.name)
    return old ? put(args, old, context) : missing(context, args.name)
  },
})

export const remove = declare({
  name: 'schedule.delete',
  help: 'Delete a job. One from the config or the pillar is back after schedule.reload or a restart.',
  params: { name: text(), ...editing },
  async run({ name, test, persist }, context) {
    const schedule = await scheduleOf(context)
    if (!find(schedule, name)) return missing(context, name)
    if (!test) await schedule.edit({ type: 'delete', name }, persist)
    const comment = test ? `Job: ${name} would be deleted from schedule.` : `Deleted Job ${name} from schedule.`
    return done(comment, { [name]: 'removed' })
  },
})

export const purge = declare({
  name: 'schedule.purge',
  help: 'Delete every job.',
  params: editing,
  async run(args, context) {
    const names = (await scheduleOf(context)).jobs().map(({ name }) => name)
    for (const name of names) await remove.run({ name, ...args }, context)
    const say = (name: string) =>
      args.test ? `Job: ${name} would be deleted from schedule.` : `Deleted job: ${name} from schedule.`
    return done(names.map(say), new Map(names.map((name) => [name, 'removed'])))
  },
})

function switches(verb: 'enable' | 'disable') {
  const [enabled, past] = [verb === 'enable', `${verb}d`]
  const Past = enabled ? 'Enabled' : 'Disabled'
  return {
    whole: declare({
      name: `schedule.${verb}`,
      help: enabled ? 'Undo schedule.disable.' : 'Start no scheduled job until schedule.enable.',
      params: editing,
      async run({ test, persist }, context) {
        if (test) return done(`Schedule would be ${past}.`)
        await (await scheduleOf(context)).edit({ type: 'switch', name: null, enabled }, persist)
        return done(`${Past} schedule on minion.`, { schedule: past })
      },
    }),
    job: declare({
      name: `schedule.${verb}_job`,
      help: enabled
        ? 'Let a job run again.'
        : 'Keep a job from running, wherever it is defined, until schedule.enable_job.',
      params: { name: text(), ...editing },
      async run({ name, test, persist }, context) {
        const schedule = await scheduleOf(context)
        if (!find(schedule, name)) return missing(context, name)
        if (!test) await schedule.edit({ type: 'switch', name, enabled }, persist)
        return done(test ? `Job: ${name} would be ${past} in schedule.` : `${Past} Job ${name} in schedule.`, {
          [name]: past,
        })
      },
    }),
  }
}

export const { whole: enable, job: enableJob } = switches('enable')
export const { whole: disable, job: disableJob } = switches('disable')

export const isEnabled = declare({
  name: 'schedule.is_enabled',
  help: "Return whether the schedule is on. With a name, return that job's options, or an empty dict.",
  params: { name: text().optional() },
  async run({ name }, context) {
    const schedule = await scheduleOf(context)
    return name === undefined ? schedule.enabled : (find(schedule, name)?.item ?? {})
  },
})

export const runJob = declare({
  name: 'schedule.run_job',
  help: 'Start a job now, as a scheduled run. A disabled one needs force.',
  params: { name: text(), force: flag().default(false) },
  async run({ name, force }, context) {
    const schedule = await scheduleOf(context)
    const job = find(schedule, name)
    if (!job) return missing(context, name)
    if (!force && !isTruthy(job.item.get('enabled'))) return { result: true, comment: `Job ${name} is disabled.` }
    schedule.run(name)
    return { result: true, comment: `Scheduling Job ${name} on minion.` }
  },
})

export const save = declare({
  name: 'schedule.save',
  help: 'Make the changes that were made with persist=False outlast a restart.',
  params: { test: editing.test },
  async run({ test }, context) {
    if (!test) await (await scheduleOf(context)).save()
    return { result: true, comment: test ? 'Schedule would be saved.' : 'Schedule (non-pillar items) saved.' }
  },
})

export const reload = declare({
  name: 'schedule.reload',
  help: 'Read the schedule of the config files and the pillar again.',
  params: {},
  async run(_, context) {
    await (await scheduleOf(context)).reload()
    await agentParts(context).refreshPillar(context.signal)
    const faults = (await scheduleOf(context))
      .jobs()
      .flatMap(({ name, problem }) => (problem ? `${name}: ${problem}` : []))
    if (faults.length > 0) context.fail(`a job is at fault: ${faults.join('; ')}`)
    return { result: faults.length === 0, comment: ['Reloaded schedule on minion.', ...faults] }
  },
})

export const showNextFireTime = declare({
  name: 'schedule.show_next_fire_time',
  help: "Return when a job runs next, with its splay, in the host's time zone.",
  params: { name: text() },
  async run({ name }, context) {
    const schedule = await scheduleOf(context)
    if (!find(schedule, name)) return missing(context, name)
    const wallMs = schedule.nextWallMs(name)
    const local = wallMs === null ? null : new Date(wallMs - new Date(wallMs).getTimezoneOffset() * 60_000).toJSON()
    return { result: true, next_fire_time: local?.slice(0, 19) }
  },
})
