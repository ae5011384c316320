// Looks up users and groups through the host's name service, so that directory accounts are found too.
import { readFile } from 'node:fs/promises'
import { MusterError } from '../base/errors.ts'
import { oneAtATime } from '../base/one-at-a-time.ts'
import type { Supervisor } from './processes/process.ts'
import { lines, runTool, toolError, tryTool, which } from './processes/program.ts'

export interface User {
  name: string
  passwd: string
  uid: number
  gid: number
  gecos: string
  home: string
  shell: string
}

export interface Group {
  name: string
  passwd: string
  gid: number
  members: string[]
}

/** getent's statuses for a key that is not there, and for a database that cannot be listed. */
const NO_ROWS = [2, 3]

const toRows = (table: string) =>
  lines(table)
    .map((line) => line.split(':'))
    .filter((row) => row.length > 2)

const fileRows = async (database: string) => toRows(await readFile(`/etc/${database}`, 'utf8'))

/**
 * The rows with these names or numbers, or with none all that can be listed. A directory such as SSSD lists none of its
 * own by default, and may answer under another name than it was asked for, such as `ann@example.org`.
 */
async function rows(database: 'passwd' | 'group', job: Supervisor, ...keys: string[]): Promise<string[][]> {
  if (process.platform === 'win32') throw new MusterError('failed', 'Users and groups are not supported on Windows.')
  if (!(await which('getent')))
    return (await fileRows(database)).filter(
      ([name, , id]) => keys.length === 0 || keys.some((key) => key === name || key === id),
    )
  const answer = await tryTool(['getent', '--', database, ...keys], job)
  if (answer.retcode !== 0 && !NO_ROWS.includes(answer.retcode)) throw toolError(['getent'], answer)
  return toRows(answer.stdout)
}

function toUser([name = '', passwd = '', uid, gid, gecos = '', home = '', shell = '']: string[]): User {
  return { name, passwd, uid: Number(uid), gid: Number(gid), gecos, home, shell }
}

function toGroup([name = '', passwd = '', gid, members = '']: string[]): Group {
  return { name, passwd, gid: Number(gid), members: members.split(',').filter(Boolean) }
}

export async function allUsers(job: Supervisor): Promise<User[]> {
  return (await rows('passwd', job)).map(toUser)
}

export async function allGroups(job: Supervisor): Promise<Group[]> {
  return (await rows('group', job)).map(toGroup)
}

/** The groups of this host's own file, which are the ones that its tools can change. */
export async function localGroups(): Promise<Group[]> {
  return (await fileRows('group')).map(toGroup)
}

export const hasMember = ({ gid, members }: Group, user: User) => gid === user.gid || members.includes(user.name)

/** A user's groups, the primary one too. It asks `id`, since a directory may list neither groups nor members. */
export async function groupsOf(user: User, job: Supervisor): Promise<Group[]> {
  const gids = (await tryTool(['id', '-G', '--', user.name], job)).stdout.match(/\d+/g) ?? []
  const local = (await localGroups()).filter((group) => hasMember(group, user))
  const others = [...new Set([String(user.gid), ...gids])].filter((id) => !local.some(({ gid }) => String(gid) === id))
  return [...local, ...(others.length > 0 ? await rows('group', job, ...others) : []).map(toGroup)]
}

/** Whether the text is a uid or gid. `007` counts as a name, since nobody writes an id with leading zeros. */
export const isId = (account: string) => /^(0|[1-9]\d*)$/.test(account)

/** getent takes any digits for an id, so a name made of them is looked for in the host's own file. */
async function rowsNamed(database: 'passwd' | 'group', name: string, job: Supervisor): Promise<string[][]> {
  if (!/^\s*[+-]?\d+$/.test(name) || process.platform === 'win32') return rows(database, job, name)
  return (await fileRows(database)).filter((row) => row[0] === name)
}

/** As with chown, a name wins over an id. */
async function rowsOf(database: 'passwd' | 'group', account: string | number, job: Supervisor): Promise<string[][]> {
  const named = typeof account === 'string' ? await rowsNamed(database, account, job) : []
  return named.length === 0 && isId(String(account)) ? rows(database, job, String(account)) : named
}

export async function findUserByName(name: string, job: Supervisor): Promise<User | undefined> {
  return (await rowsNamed('passwd', name, job)).map(toUser)[0]
}

export async function findGroupByName(name: string, job: Supervisor): Promise<Group | undefined> {
  return (await rowsNamed('group', name, job)).map(toGroup)[0]
}

export async function findUser(nameOrUid: string | number, job: Supervisor): Promise<User | undefined> {
  return (await rowsOf('passwd', nameOrUid, job)).map(toUser)[0]
}

export async function findGroup(nameOrGid: string | number, job: Supervisor): Promise<Group | undefined> {
  return (await rowsOf('group', nameOrGid, job)).map(toGroup)[0]
}

export async function requireUser(nameOrUid: string | number, job: Supervisor): Promise<User> {
  const user = await findUser(nameOrUid, job)
  if (!user) throw new MusterError('failed', `User '${nameOrUid}' does not exist on this host.`)
  return user
}

export async function requireGroup(nameOrGid: string | number, job: Supervisor): Promise<Group> {
  const group = await findGroup(nameOrGid, job)
  if (!group) throw new MusterError('failed', `Group '${nameOrGid}' does not exist on this host.`)
  return group
}

/** Runs useradd or a related tool. One runs at a time, since each fails if another has locked the account files. */
export async function changeAccount(command: string[], name: string, job: Supervisor): Promise<true> {
  await oneAtATime('accounts', () => runTool([...command, '--', name], job))
  return true
}
