// The demo's dashboard, with one user who may do anything.
import { randomBytes } from 'node:crypto'
import { askForOne, type ClientOptions } from './client.ts'

const USER = 'demo'

export const DASHBOARD_CONFIG = { external_auth: { auto: { [USER]: ['.*', '@jobs', '@runner', '@wheel'] } } }

/** Returns the text that says how to log in. Other local users can reach the port, so the password is random. */
export async function addDashboardUser(master: ClientOptions, address: string): Promise<string> {
  const password = randomBytes(9).toString('hex')
  const request = { type: 'add' as const, name: USER, password, groups: [] }
  await askForOne(master, { type: 'users', request, user: USER }, 'notice')
  return `The dashboard, while the fleet is up:\n\n  http://${address}/ui    user: ${USER}    password: ${password}\n`
}
