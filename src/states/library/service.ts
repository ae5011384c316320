import { setTimeout } from 'node:timers/promises'
import type { Arguments } from '../../core/declare.ts'
import { MusterError } from '../../core/errors.ts'
import { flag, seconds, text } from '../../core/params.ts'
import { initSystem } from '../../modules/service/init-system.ts'
import { type Boot, isUp, needsSwitch, type Phase } from '../../modules/service/status.ts'
import { change, declareState, outcome, type StateContext, type StateResult, unchanged } from '../declare.ts'

const no = flag().default(false)

const unmasking = { unmask: no, unmask_runtime: no }

const params = {
  name: text(),
  enable: flag().optional(),
  sig: text().optional(),
  init_delay: seconds().default(0),
  no_block: no,
  ...unmasking,
  reload: no,
  force: no,
  full_restart: no,
}

type ServiceArguments = Arguments<typeof params>

const isTrue = async ({ session }: StateContext, fun: string, ...args: (string | undefined)[]) =>
  (await session.call(`service.${fun}`, args)) === true

async function phaseOf({ name, sig }: ServiceArguments, context: StateContext): Promise<Phase> {
  if (!sig) return initSystem(context.session.host).phase(name)
  return (await isTrue(context, 'status', name, sig)) ? 'running' : 'stopped'
}

function together(...results: StateResult[]): StateResult {
  const comment = results.flatMap((each) => each.comment || []).join('\n')
  const changes = new Map(results.flatMap((each) => [...each.changes]))
  const has = (value: boolean | null) => results.some(({ result }) => result === value)
  return outcome(has(false) ? false : has(null) ? null : true, comment, changes)
}

async function control(action: string, args: ServiceArguments, context: StateContext): Promise<void> {
  const { session, memory } = context
  const call = () => session.call(`service.${action}`, [args.name], { no_block: args.no_block })
  if (action !== 'start' && action !== 'reload' && (await initSystem(session.host).isOwn(args.name))) {
    memory.lastly.push(call)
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

async function settleNow(args: ServiceArguments, isWanted: boolean, context: StateContext): Promise<StateResult> {
  const { name } = args
  const phase = await phaseOf(args, context)
  if (isWanted && phase === 'starting' && !context.test && !args.no_block) {
    // This joins the start that is under way, so that what requires the service finds it ready.
    await control('start', args, context)
    return unchanged(`Service ${name} was starting, and is running`)
  }
  if (isWanted ? isUp(phase) : phase === 'stopped') return unchanged(`Service ${name} is ${phase}`)
  return change(context, [`Service ${name}`, isWanted ? 'started' : 'stopped'], { [name]: isWanted }, () =>
    control(isWanted ? startFrom(phase) : 'stop', args, context),
  )
}

const BOOT_WORDS: Partial<Record<Boot, string>> = {
  'on-demand': 'is neither enabled nor disabled: it starts when another unit needs it, unless it is masked',
  'pulled-in': 'needs no enabling: a target starts it at boot',
}

async function settleBoot(name: string, enable: boolean | undefined, context: StateContext): Promise<StateResult> {
  if (enable === undefined) return unchanged('')
  const verb = enable ? 'enable' : 'disable'
  const boot = await initSystem(context.session.host).boot(name)
  // In a test run the mask may be one that would have been taken off by now.
  const mayBeUnmasked = context.test && enable && boot === 'masked'
  if (!mayBeUnmasked && !needsSwitch(name, boot, enable))
    return unchanged(`Service ${name} ${BOOT_WORDS[boot] ?? `is ${boot}`}`)
  return change(context, [`Service ${name}`, `${verb}d`], { enabled: enable }, () => isTrue(context, verb, name))
}

async function settleMask(name: string, isWanted: boolean, runtime: boolean, context: StateContext) {
  const call = (fun: string) => context.session.call(`service.${fun}`, [name], { runtime })
  const verb = isWanted ? 'mask' : 'unmask'
  const subject = `Service ${name}`
  if ((await call('masked')) === isWanted)
    return unchanged(`${subject} has ${isWanted ? 'a' : 'no'} ${runtime ? 'runtime' : 'lasting'} mask`)
  return change(context, [subject, `${verb}ed`], { masked: { old: !isWanted, new: isWanted } }, () => call(verb))
}

async function unmask(args: Arguments<typeof unmasking> & { name: string }, context: StateContext) {
  const results = [
    ...(args.unmask ? [await settleMask(args.name, false, false, context)] : []),
    ...(args.unmask_runtime ? [await settleMask(args.name, false, true, context)] : []),
  ]
  return together(...results.filter(({ changes }) => changes.size > 0))
}

/** Null if the service exists. */
async function ifMissing(name: string, isNeeded: boolean, context: StateContext): Promise<StateResult | null> {
  if (await isTrue(context, 'available', name)) {
    if (!context.test) await initSystem(context.session.host).refresh(name)
    return null
  }
  if (isNeeded && context.test) return outcome(null, `There is no service ${name} yet`)
  return outcome(!isNeeded, `There is no service ${name} on this host`)
}

async function settle(args: ServiceArguments, isWanted: boolean, context: StateContext): Promise<StateResult> {
  if (context.chunk.args.has('enabled')) throw new MusterError('usage', "Write 'enable' in place of 'enabled'.")
  const mask = isWanted || args.enable ? await unmask(args, context) : unchanged('')
  const missing = await ifMissing(args.name, isWanted, context)
  if (missing) return together(mask, missing)
  const now = await settleNow(args, isWanted, context)
  const boot = await settleBoot(args.name, args.enable, context).catch((error) => {
    // The start or stop has happened, and must be reported.
    if (error instanceof MusterError) return outcome(false, error.message)
    throw error
  })
  return together(mask, now, boot)
}

export const running = declareState({
  name: 'service.running',
  help: 'Keep a service running. When a state that it watches has changed, restart it, or with reload reload it.',
  params,
  unsupported: 'beacon beacon_data root',
  async run(args, context) {
    const result = await settle(args, true, context)
    // Enabling a service that runs does not make it read what has changed.
    return { ...result, stillReacts: !result.changes.has(args.name) }
  },
  async react(args, context) {
    const missing = await ifMissing(args.name, true, context)
    if (missing) return missing
    const phase = await phaseOf(args, context)
    const action = !isUp(phase) ? startFrom(phase) : !args.reload ? 'restart' : args.force ? 'force_reload' : 'reload'
    return change(context, [`Service ${args.name}`, `${action.replace('force_', '')}ed`], { [args.name]: true }, () =>
      control(action, args, context),
    )
  },
})

export const dead = declareState({
  name: 'service.dead',
  help: 'Keep a service stopped.',
  params,
  unsupported: 'beacon beacon_data root',
  run: (args, context) => settle(args, false, context),
  react: (args, context) => settle(args, false, context),
})

export const enabled = declareState({
  name: 'service.enabled',
  help: 'Make a service start at boot.',
  params: { name: text(), ...unmasking },
  unsupported: 'root',
  ignored: 'no_block',
  run: async (args, context) =>
    together(
      await unmask(args, context),
      (await ifMissing(args.name, true, context)) ?? (await settleBoot(args.name, true, context)),
    ),
})

export const disabled = declareState({
  name: 'service.disabled',
  help: 'Keep a service from starting at boot.',
  params: { name: text() },
  unsupported: 'root',
  ignored: 'no_block',
  run: async ({ name }, context) => (await ifMissing(name, false, context)) ?? settleBoot(name, false, context),
})

const masking = (fun: string, isWanted: boolean, help: string) =>
  declareState({
    name: `service.${fun}`,
    help,
    params: { name: text(), runtime: no },
    run: ({ name, runtime }, context) => settleMask(name, isWanted, runtime, context),
  })

export const masked = masking(
  'masked',
  true,
  'Keep a systemd unit from being started at all; with runtime, until the next boot.',
)
export const unmasked = masking('unmasked', false, 'Take off the mask that service.masked puts on.')
