// The host's init system: systemd where it runs, else the scripts in /etc/init.d.
import { existsSync } from 'node:fs'
import { MusterError } from '../../base/errors.ts'
import type { Supervisor } from '../../os/processes/process.ts'
import { runsSystemd } from '../../os/systemd.ts'
import { initScripts } from './init-scripts.ts'
import type { InitSystem } from './status.ts'
import { systemd } from './systemd.ts'

export function initSystem(job: Supervisor): InitSystem {
  if (runsSystemd()) return systemd(job)
  if (existsSync('/etc/init.d')) return initScripts(job)
  throw new MusterError('failed', 'This host has neither a running systemd nor /etc/init.d.')
}
