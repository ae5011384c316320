import { existsSync } from 'node:fs'

/** Whether systemd is this host's init, and not only installed. */
export function runsSystemd(): boolean {
  return existsSync('/run/systemd/system')
}
