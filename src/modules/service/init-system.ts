// The host's init system: systemd where it runs, else the scripts in /etc/init.d.
import { existsSync } from 'node:fs'
import { readdir } from 'node:fs/promises'
import { MusterError } from '../../core/errors.ts'
import type { Supervisor } from '../host/process.ts'
import { lines, runTool, tryTool, which } from '../host/program.ts'
import { readSystemFile } from '../host/system-file.ts'
import { runsSystemd } from '../host/systemd.ts'

export type Action = 'start' | 'stop' | 'restart' | 'reload' | 'force-reload'

export interface InitSystem {
  /** Every service, and whether it starts at boot. */
  list(): Promise<Map<string, boolean>>
  exists(name: string): Promise<boolean>
  isRunning(name: string): Promise<boolean>
  isEnabled(name: string): Promise<boolean>
  setEnabled(name: string, enabled: boolean): Promise<unknown>
  /** The command that does it. */
  command(action: Action, name: string, noBlock: boolean): string[]
  /** Whether the agent runs as this service. */
  isOwn(name: string): Promise<boolean>
}

export function initSystem(job: Supervisor): InitSystem {
  if (runsSystemd()) return systemd(job)
  if (existsSync('/etc/init.d')) return initScripts(job)
  throw new MusterError('failed', 'This host has neither a running systemd nor /etc/init.d.')
}

function systemd(job: Supervisor): InitSystem {
  const ask = (...args: string[]) => tryTool(['systemctl', ...args], job)
  const property = async (name: string, key: string) => (await ask('show', '--value', '-p', key, name)).stdout.trim()
  return {
    async list() {
      const rows = lines(await runTool(['systemctl', 'list-unit-files', '--full', '--no-legend'], job)).map((line) =>
        line.split(/\s+/),
      )
      return new Map(
        rows.map(([unit = '', state = '']) => [unit.replace(/\.service$/, ''), state.startsWith('enabled')]),
      )
    },
    exists: async (name) => !['', 'not-found'].includes(await property(name, 'LoadState')),
    isRunning: async (name) => (await ask('is-active', name)).retcode === 0,
    isEnabled: async (name) => (await ask('is-enabled', name)).retcode === 0,
    setEnabled: (name, enabled) => runTool(['systemctl', enabled ? 'enable' : 'disable', name], job),
    command: (action, name, noBlock) => ['systemctl', ...(noBlock ? ['--no-block'] : []), action, name],
    isOwn: async (name) => (await property(name, 'MainPID')) === String(process.pid),
  }
}

function initScripts(job: Supervisor): InitSystem {
  const script = (name: string) => `/etc/init.d/${name}`
  const exists = async (name: string) => (await which(script(name))) !== null
  async function isEnabled(name: string) {
    const links = await Promise.all([2, 3, 4, 5].map((level) => readdir(`/etc/rc${level}.d`).catch(() => [])))
    return links.flat().some((link) => link.startsWith('S') && link.slice(3) === name)
  }
  return {
    exists,
    isEnabled,
    async list() {
      const services = new Map<string, boolean>()
      for (const name of await readdir('/etc/init.d')) if (await exists(name)) services.set(name, await isEnabled(name))
      return services
    },
    isRunning: async (name) => (await exists(name)) && (await tryTool([script(name), 'status'], job)).retcode === 0,
    async setEnabled(name, enabled) {
      if (!(await which('update-rc.d'))) return runTool(['chkconfig', name, enabled ? 'on' : 'off'], job)
      await runTool(['update-rc.d', name, 'defaults'], job)
      return runTool(['update-rc.d', name, enabled ? 'enable' : 'disable'], job)
    },
    command: (action, name) => [script(name), action],
    isOwn: async (name) => (await readSystemFile(`/var/run/${name}.pid`)) === String(process.pid),
  }
}
