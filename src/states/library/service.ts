import { setTimeout } from 'node:timers/promises'
import { MusterError } from '../../base/errors.ts'
import type { Arguments } from '../../functions/declare.ts'
import { flag, seconds, text, withHelp } from '../../functions/params.ts'
import { initSystem } from '../../modules/service/init-system.ts'
import { type Boot, isUp, needsSwitch, type Phase } from '../../modules/service/status.ts'
import { declareState, type StateContext } from '../declare.ts'
import { blocked, change, failed, type Plan, type Step, steps, unchanged, upkeep } from '../plan.ts'
import { combine, outcome } from '../result.ts'

const no = flag().default(false)

const unmasking = { unmask: no, unmask_runtime: no }

const params = {
  name: text(),
  enable: withHelp(flag().optional(), 'Whether it starts at boot. Unset: that stays as it is.'),
  sig: withHelp(text().optional(), 'Judge by a process that matches this, and not by the init system.'),
  init_delay: withHelp(seconds().default(0), 'How long to wait before checking that the action worked.'),
  no_block: withHelp(no, 'Neither wait for the action nor check it.'),
  ...unmasking,
  reload: no,
  force: withHelp(no, 'With reload, use force-reload.'),
  full_restart: withHelp(no, 'The same as a restart, under systemd and init scripts.'),
}

type ServiceArguments = Arguments<typeof params>

const isTrue = async ({ session }: StateContext, fun: string, ...args: (string | undefined)[]) =>
  (await session.call(`service.${fun}`, args)) === true

async function phaseOf({ name, sig }: ServiceArguments, context: StateContext): Promise<Phase> {
  if (!sig) return initSystem(context.session.host).phase(name)
  return (await isTrue(context, 'status', name, sig)) ? 'running' : 'stopped'
}

async function control(action: string, args: ServiceArguments, context: StateContext): Promise<void> {
  const { session, memory } = context
  const call = () => session.call(`service.${action}`, [args.name], { no_block: args.no_block })
  if (action !== 'start' && action !== 'reload' && (await initSystem(session.host).isOwn(args.name))) {
    memory.atEnd.push(call)
    return
  }
  await call()
  await setTimeout(args.init_delay * 1000, undefined, { signal: session.host.signal })
  if (args.no_block) return
  const phase = await phaseOf(args, context)
  if (action === 'stop' ? phase !== 'stopped' : !isUp(phase))
    throw new MusterError('failed', `Service ${args.name} is ${phase} after its ${action}.`)
}

/** To start a unit that is crashing, systemd would first wait out its pause between attempts. */
const startFrom = (phase: Phase) => (phase === 'crashing' ? 'restart' : 'start')

async function planPhase(args: ServiceArguments, isWanted: boolean, context: StateContext): Promise<Plan> {
  const { name } = args
  const subject = `Service ${name}`
  const phase = await phaseOf(args, context)
  if (isWanted && phase === 'starting' && !args.no_block) {
    // This joins the start that is under way, so that what requires the service finds it ready.
    const join = () => control('start', args, context)
    return upkeep(join, `${subject} is starting`, `${subject} was starting, and is running`)
  }
  if (isWanted ? isUp(phase) : phase === 'stopped') return unchanged(`${subject} is ${phase}`)
  const difference = { resource: 'service', name, old: phase, new: isWanted ? 'running' : 'stopped' }
  return change(difference, [subject, isWanted ? 'started' : 'stopped'], { [name]: isWanted }, () =>
    control(isWanted ? startFrom(phase) : 'stop', args, context),
  )
}

const BOOT_WORDS: Partial<Record<Boot, string>> = {
  'on-demand': 'is neither enabled nor disabled: it starts when another unit needs it, unless it is masked',
  'pulled-in': 'needs no enabling: a target starts it at boot',
}

async function planBoot(name: string, enable: boolean | undefined, context: StateContext): Promise<Plan> {
  if (enable === undefined) return unchanged()
  const verb = enable ? 'enable' : 'disable'
  const subject = `Service ${name}`
  const boot = await initSystem(context.session.host).boot(name)
  try {
    if (!needsSwitch(name, boot, enable)) return unchanged(`${subject} ${BOOT_WORDS[boot] ?? `is ${boot}`}`)
  } catch (error) {
    if (!enable || boot !== 'masked') throw error
    context.assume(error)
  }
  const difference = { resource: 'service boot', name, old: boot, new: `${verb}d` }
  return change(difference, [subject, `${verb}d`], { enabled: enable }, () => isTrue(context, verb, name))
}

async function planMask(name: string, isWanted: boolean, runtime: boolean, context: StateContext): Promise<Plan> {
  const call = (fun: string) => context.session.call(`service.${fun}`, [name], { runtime })
  const verb = isWanted ? 'mask' : 'unmask'
  const subject = `Service ${name}`
  const kind = runtime ? 'runtime' : 'lasting'
  if ((await call('masked')) === isWanted) return unchanged(`${subject} has ${isWanted ? 'a' : 'no'} ${kind} mask`)
  const masked = { old: !isWanted, new: isWanted }
  return change({ resource: `${kind} mask`, name, ...masked }, [subject, `${verb}ed`], { masked }, () => call(verb))
}

function planUnmasking(args: Arguments<typeof unmasking> & { name: string }, context: StateContext): Plan {
  const lift = (isAsked: boolean, runtime: boolean) =>
    isAsked ? [() => planMask(args.name, false, runtime, context)] : []
  return steps([...lift(args.unmask, false), ...lift(args.unmask_runtime, true)], (results) =>
    combine(results.filter(({ changes }) => changes.size > 0)),
  )
}

/** Runs the steps if the service exists, once the init system has read any change to its definition. */
async function ifAvailable(name: string, isNeeded: boolean, context: StateContext, ...rest: Step[]): Promise<Plan> {
  if (await isTrue(context, 'available', name))
    return steps([upkeep(() => initSystem(context.session.host).refresh(name)), ...rest])
  const absence = `There is no service ${name} on this host`
  return isNeeded ? blocked(`There is no service ${name} yet`, absence) : unchanged(absence)
}

/** Turns an error into a failed result, so that the start or stop before it is still reported. */
async function reportingFault(planning: Promise<Plan>): Promise<Plan> {
  const reasonOf = (error: unknown) => (error instanceof MusterError ? error.message : Promise.reject(error))
  const plan = await planning.catch(async (error) => failed(await reasonOf(error)))
  if (plan.kind !== 'change') return plan
  return { ...plan, apply: () => plan.apply().catch(async (error) => outcome(false, await reasonOf(error))) }
}

function planService(args: ServiceArguments, isWanted: boolean, context: StateContext): Plan {
  if (context.chunk.args.has('enabled')) throw new MusterError('usage', "Write 'enable' in place of 'enabled'.")
  const phase = () => planPhase(args, isWanted, context)
  const boot = () => reportingFault(planBoot(args.name, args.enable, context))
  return steps([
    isWanted || args.enable ? planUnmasking(args, context) : unchanged(),
    () => ifAvailable(args.name, isWanted, context, phase, boot),
  ])
}

async function planRestart(args: ServiceArguments, context: StateContext): Promise<Plan> {
  const { name } = args
  const phase = await phaseOf(args, context)
  const action = !isUp(phase) ? startFrom(phase) : !args.reload ? 'restart' : args.force ? 'force_reload' : 'reload'
  const verb = `${action.replace('force_', '')}ed`
  return change(
    { resource: 'service', name, old: phase, new: 'running' },
    [`Service ${name}`, verb],
    { [name]: true },
    () => control(action, args, context),
  )
}

export const running = declareState({
  name: 'service.running',
  help: 'Keep a service running. When a state that it watches has changed, restart it, or with reload reload it.',
  params,
  unsupported: 'beacon beacon_data root',
  plan: (args, context) =>
    steps([planService(args, true, context)], (results) => {
      const result = combine(results)
      // Enabling a service that runs does not make it read what has changed.
      return { ...result, stillReacts: !result.changes.has(args.name) }
    }),
  react: (args, context) => ifAvailable(args.name, true, context, () => planRestart(args, context)),
})

export const dead = declareState({
  name: 'service.dead',
  help: 'Keep a service stopped.',
  params,
  unsupported: 'beacon beacon_data root',
  plan: (args, context) => planService(args, false, context),
  react: (args, context) => planService(args, false, context),
})

export const enabled = declareState({
  name: 'service.enabled',
  help: 'Make a service start at boot.',
  params: { name: text(), ...unmasking },
  unsupported: 'root',
  ignored: 'no_block',
  plan: (args, context) =>
    steps([
      planUnmasking(args, context),
      () => ifAvailable(args.name, true, context, () => planBoot(args.name, true, context)),
    ]),
})

export const disabled = declareState({
  name: 'service.disabled',
  help: 'Keep a service from starting at boot.',
  params: { name: text() },
  unsupported: 'root',
  ignored: 'no_block',
  plan: ({ name }, context) => ifAvailable(name, false, context, () => planBoot(name, false, context)),
})

const masking = (fun: string, isWanted: boolean, help: string) =>
  declareState({
    name: `service.${fun}`,
    help,
    params: { name: text(), runtime: no },
    plan: ({ name, runtime }, context) => planMask(name, isWanted, runtime, context),
  })

export const masked = masking(
  'masked',
  true,
  'Keep a systemd unit from being started at all; with runtime, until the next boot.',
)
export const unmasked = masking('unmasked', false, 'Take off the mask that service.masked puts on.')
