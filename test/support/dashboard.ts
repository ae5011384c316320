// A master that serves the dashboard, with a user who may do anything and one who may do little.
import { execFileSync } from 'node:child_process'
import { CHILD_ENV, MUSTER_BIN, type ProcessHost } from '../../scripts/simnet/process-host.ts'

export const PASSWORD = 'correct horse battery'

export function dashboardConfig(api: string) {
  const rules = { ada: ['.*', '@jobs', '@runner', '@wheel'], bob: [{ 'web*': ['test.ping'] }] }
  return { api, external_auth: { auto: rules } }
}

export function addUser(master: ProcessHost, name: string): void {
  const words = [MUSTER_BIN, '-c', master.dir, 'user', 'add', name, '--password-stdin']
  execFileSync(process.execPath, words, { input: PASSWORD, env: CHILD_ENV, stdio: 'pipe' })
}
