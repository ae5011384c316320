import { readdir } from 'node:fs/promises'
import type { Supervisor } from '../../os/processes/process.ts'
import { runTool, tryTool, which } from '../../os/processes/program.ts'
import { readSystemFile } from '../../os/system-file.ts'
import type { InitSystem } from './status.ts'
import { systemd, unitFileState } from './systemd.ts'

export function initScripts(job: Supervisor): InitSystem {
  const script = (name: string) => `/etc/init.d/${name}`
  const hasScript = async (name: string) => (await which(script(name))) !== null
  /** In an image that is being built, systemd is not running, but its units decide what starts at boot. */
  const isUnit = async (name: string) =>
    !(await hasScript(name)) && (await which('systemctl')) !== null && (await unitFileState(name, job)) !== ''
  async function isEnabled(name: string) {
    const links = await Promise.all([2, 3, 4, 5].map((level) => readdir(`/etc/rc${level}.d`).catch(() => [])))
    return links.flat().some((link) => link.startsWith('S') && link.slice(3) === name)
  }
  return {
    exists: async (name) => (await hasScript(name)) || isUnit(name),
    async boot(name) {
      if (await isUnit(name)) return systemd(job).boot(name)
      return (await isEnabled(name)) ? 'enabled' : 'disabled'
    },
    async list() {
      const services = new Map<string, boolean>()
      for (const name of await readdir('/etc/init.d'))
        if (await hasScript(name)) services.set(name, await isEnabled(name))
      return services
    },
    phase: async (name) =>
      (await hasScript(name)) && (await tryTool([script(name), 'status'], job)).retcode === 0 ? 'running' : 'stopped',
    async setEnabled(name, enabled) {
      if (await isUnit(name)) return systemd(job).setEnabled(name, enabled)
      if (!(await which('update-rc.d'))) return runTool(['chkconfig', name, enabled ? 'on' : 'off'], job)
      await runTool(['update-rc.d', name, 'defaults'], job)
      return runTool(['update-rc.d', name, enabled ? 'enable' : 'disable'], job)
    },
    async refresh() {},
    command: (action, name) => [script(name), action],
    isOwn: async (name) => (await readSystemFile(`/var/run/${name}.pid`)) === String(process.pid),
  }
}
