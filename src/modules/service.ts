import { MusterError } from '../base/errors.ts'
import { globToRegExp, hasWildcard } from '../base/glob.ts'
import { limits } from '../base/limits.ts'
import { flag, param, text } from '../functions/params.ts'
import { startDetached } from '../os/processes/process.ts'
import { optionsOf, runTool, tryTool } from '../os/processes/program.ts'
import { declare, type FunctionContext } from './context.ts'
import { initSystem } from './service/init-system.ts'
import { isMasked } from './service/mask.ts'
import { type Action, countsAsEnabled, type InitSystem, isUp, needsSwitch } from './service/status.ts'

const name = param("a service's name", true, (value) =>
  typeof value === 'string' && /^[^-/][^/]*$/.test(value) ? value : undefined,
)

async function initSystemWith(service: string, context: FunctionContext): Promise<InitSystem> {
  const init = initSystem(context)
  if (!(await init.exists(service)))
    throw new MusterError('failed', `There is no service '${service}' on this host. service.get_all lists them.`)
  await init.refresh(service)
  return init
}

const control = (action: Action, help: string) =>
  declare({
    name: `service.${action.replace('-', '_')}`,
    help,
    params: { name, no_block: flag().default(false) },
    async run({ name, no_block }, context) {
      const init = await initSystemWith(name, context)
      if (action !== 'start' && action !== 'reload' && (await init.isOwn(name))) {
        // The result must be on disk before the agent is told to stop.
        const script = `sleep ${limits.ownRestartDelayMs / 1000}; exec "$@"`
        await startDetached({ argv: ['/bin/sh', '-c', script, 'sh', ...init.command(action, name, true)], cwd: '/' })
      } else await runTool(init.command(action, name, no_block), context)
      return true
    },
  })

export const start = control('start', 'Start a service.')
export const stop = control('stop', "Stop a service. For the agent's own, the job reports first.")
export const restart = control('restart', "Restart a service. For the agent's own, the job reports first.")
export const reload = control('reload', 'Make a service read its configuration again.')
export const forceReload = control('force-reload', 'Reload a service, or restart one that cannot reload.')

const atBoot = (fun: string, enabled: boolean, help: string) =>
  declare({
    name: fun,
    help,
    params: { name },
    async run({ name }, context) {
      const init = await initSystemWith(name, context)
      const boot = await init.boot(name)
      // systemctl enable also brings the links up to date with the unit's [Install] section.
      if (needsSwitch(name, boot, enabled) || boot === 'enabled') await init.setEnabled(name, enabled)
      return true
    },
  })

export const enable = atBoot('service.enable', true, 'Make a service start at boot.')
export const disable = atBoot('service.disable', false, 'Keep a service from starting at boot.')

const questions = {
  exists: (init: InitSystem, name: string) => init.exists(name),
  isEnabled: async (init: InitSystem, name: string) => countsAsEnabled(await init.boot(name)),
}

const question = (fun: string, help: string, ask: keyof typeof questions, wanted: boolean) =>
  declare({
    name: fun,
    help,
    params: { name },
    run: async ({ name }, context) => (await questions[ask](initSystem(context), name)) === wanted,
  })

export const available = question('service.available', 'Return whether a service exists.', 'exists', true)
export const missing = question('service.missing', 'Return whether a service does not exist.', 'exists', false)
export const enabled = question('service.enabled', 'Return whether a service starts at boot.', 'isEnabled', true)
export const disabled = question(
  'service.disabled',
  'Return whether a service does not start at boot.',
  'isEnabled',
  false,
)

export const status = declare({
  name: 'service.status',
  help: 'Return whether a service runs or is starting; for a glob, a dict. With sig, look for that text among the processes instead.',
  params: { name, sig: text().optional() },
  async run({ name, sig }, context) {
    if (sig) return (await tryTool(['pgrep', '-f', '--', sig], context)).retcode === 0
    const init = initSystem(context)
    if (!hasWildcard(name)) return isUp(await init.phase(name))
    const running = new Map<string, boolean>()
    for (const each of (await init.list()).keys())
      if (globToRegExp(name).test(each)) running.set(each, isUp(await init.phase(each)))
    return running
  },
})

const listing = (fun: string, help: string, wanted?: boolean) =>
  declare({
    name: fun,
    help,
    params: {},
    run: async (_, context) =>
      [...(await initSystem(context).list())]
        .filter(([, starts]) => starts === (wanted ?? starts))
        .map(([each]) => each)
        .sort(),
  })

export const getAll = listing('service.get_all', 'List all services.')
export const getEnabled = listing('service.get_enabled', 'List the services that start at boot.', true)
export const getDisabled = listing('service.get_disabled', 'List the services that do not start at boot.', false)

const masking = (verb: string, help: string) =>
  declare({
    name: `service.${verb}`,
    help,
    params: { name, runtime: flag().default(false) },
    run: ({ name, runtime }, context) =>
      runTool(['systemctl', verb, ...optionsOf({ '--runtime': runtime }), name], context).then(() => true),
  })

export const mask = masking('mask', 'Keep a systemd unit from being started at all; with runtime, until the next boot.')
export const unmask = masking('unmask', 'Undo service.mask.')

export const masked = declare({
  name: 'service.masked',
  help: 'Return whether a systemd unit is masked; with runtime, until the next boot.',
  params: { name, runtime: flag().default(false) },
  run: ({ name, runtime }) => isMasked(name, runtime),
})

export const systemctlReload = declare({
  name: 'service.systemctl_reload',
  help: 'Make systemd read its unit files again.',
  params: {},
  run: (_, context) => runTool(['systemctl', 'daemon-reload'], context).then(() => true),
})
