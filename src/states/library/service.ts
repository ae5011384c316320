import { readlink } from 'node:fs/promises'
import { setTimeout } from 'node:timers/promises'
import type { Arguments } from '../../core/declare.ts'
import { MusterError } from '../../core/errors.ts'
import { flag, seconds, text } from '../../core/params.ts'
import { tryTool } from '../../modules/host/program.ts'
import { runsSystemd } from '../../modules/host/systemd.ts'
import { initSystem } from '../../modules/service/init-system.ts'
import { change, declareState, outcome, type StateContext, type StateResult, unchanged } from '../declare.ts'

const no = flag().default(false)

const params = {
  name: text(),
  enable: flag().optional(),
  sig: text().optional(),
  init_delay: seconds().default(0),
  no_block: no,
  unmask: no,
  reload: no,
  force: no,
  full_restart: no,
}

type ServiceArguments = Arguments<typeof params>

const isTrue = async ({ session }: StateContext, fun: string, ...args: (string | undefined)[]) =>
  (await session.call(`service.${fun}`, args)) === true

/** systemd goes on with a unit's old file until it is told to read it again. */
async function noticeUnitFile(name: string, { session, test }: StateContext): Promise<void> {
  if (test || !runsSystemd()) return
  const { stdout } = await tryTool(['systemctl', 'show', '--property=NeedDaemonReload', '--', name], session.host)
  if (stdout.includes('=yes')) await session.call('service.systemctl_reload')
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
  if (!args.no_block && (await isTrue(context, 'status', args.name, args.sig)) === (action === 'stop'))
    throw new MusterError(
      'failed',
      `Service ${args.name} is ${action === 'stop' ? 'still' : 'not'} running after its ${action}.`,
    )
}

async function settleBoot(name: string, enable: boolean | undefined, context: StateContext): Promise<StateResult> {
  const verb = enable ? 'enable' : 'disable'
  if (enable === undefined) return unchanged('')
  if ((await isTrue(context, 'enabled', name)) === enable) return unchanged(`Service ${name} is ${verb}d`)
  return change(context, [`Service ${name}`, `${verb}d`], { enabled: enable }, () => isTrue(context, verb, name))
}

/** Null if the service exists. */
async function ifMissing(name: string, isNeeded: boolean, context: StateContext): Promise<StateResult | null> {
  await noticeUnitFile(name, context)
  if (await isTrue(context, 'available', name)) return null
  if (isNeeded && context.test) return outcome(null, `There is no service ${name} yet`)
  return outcome(!isNeeded, `There is no service ${name} on this host`)
}

async function settle(args: ServiceArguments, isWanted: boolean, context: StateContext): Promise<StateResult> {
  const { name } = args
  if (args.unmask && !context.test) await context.session.call('service.unmask', [name])
  const missing = await ifMissing(name, isWanted, context)
  if (missing) return missing
  const now =
    (await isTrue(context, 'status', name, args.sig)) === isWanted
      ? unchanged(`Service ${name} is ${isWanted ? 'running' : 'stopped'}`)
      : await change(context, [`Service ${name}`, isWanted ? 'started' : 'stopped'], { [name]: isWanted }, () =>
          control(isWanted ? 'start' : 'stop', args, context),
        )
  const boot = await settleBoot(name, args.enable, context)
  const comment = [now.comment, boot.comment].filter(Boolean).join('\n')
  return outcome(now.result && boot.result, comment, new Map([...now.changes, ...boot.changes]))
}

export const running = declareState({
  name: 'service.running',
  help: 'Keep a service running. When a state that it watches has changed, restart it, or with reload reload it.',
  params,
  unsupported: 'unmask_runtime',
  async run(args, context) {
    const result = await settle(args, true, context)
    // Enabling a service that runs does not make it read what has changed.
    return { ...result, stillReacts: !result.changes.has(args.name) }
  },
  async react(args, context) {
    const missing = await ifMissing(args.name, true, context)
    if (missing) return missing
    const isUp = await isTrue(context, 'status', args.name, args.sig)
    const action = !isUp ? 'start' : !args.reload ? 'restart' : args.force ? 'force_reload' : 'reload'
    return change(context, [`Service ${args.name}`, `${action.replace('force_', '')}ed`], { [args.name]: true }, () =>
      control(action, args, context),
    )
  },
})

export const dead = declareState({
  name: 'service.dead',
  help: 'Keep a service stopped.',
  params,
  run: (args, context) => settle(args, false, context),
  react: (args, context) => settle(args, false, context),
})

const atBoot = (fun: string, enable: boolean, help: string) =>
  declareState({
    name: `service.${fun}`,
    help,
    params: { name: text() },
    run: async ({ name }, context) => (await ifMissing(name, enable, context)) ?? settleBoot(name, enable, context),
  })

export const enabled = atBoot('enabled', true, 'Make a service start at boot.')
export const disabled = atBoot('disabled', false, 'Keep a service from starting at boot.')

const masking = (verb: 'mask' | 'unmask', help: string) =>
  declareState({
    name: `service.${verb}ed`,
    help,
    params: { name: text() },
    unsupported: 'runtime',
    async run({ name }, context) {
      const unit = /\.(service|socket|timer|target|path|mount|automount|swap)$/.test(name) ? name : `${name}.service`
      const isMasked = (await readlink(`/etc/systemd/system/${unit}`).catch(() => null)) === '/dev/null'
      if (isMasked === (verb === 'mask')) return unchanged(`Service ${name} is ${isMasked ? '' : 'not '}masked`)
      const changes = { masked: { old: isMasked, new: !isMasked } }
      return change(context, [`Service ${name}`, `${verb}ed`], changes, () => isTrue(context, verb, name))
    },
  })

export const masked = masking('mask', 'Keep a systemd unit from being started at all.')
export const unmasked = masking('unmask', 'Let a systemd unit be started.')
