// Looks up users and groups through the host's name service, so that directory accounts are found too.
import { readFile } from 'node:fs/promises'
import { MusterError } from '../../core/errors.ts'
import { oneAtATime } from './one-at-a-time.ts'
import type { Supervisor } from './process.ts'
import { lines, runTool, tryTool, which } from './program.ts'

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

/** The rows of a database, or the one whose name or number is `key`. */
async function rows(database: 'passwd' | 'group', job: Supervisor, key?: string): Promise<string[][]> {
  if (process.platform === 'win32') throw new MusterError('failed', 'Users and groups are not supported on Windows.')
  const table = (await which('getent'))
    ? (await tryTool(['getent', '--', database, ...(key === undefined ? [] : [key])], job)).stdout
    : await readFile(`/etc/${database}`, 'utf8')
  const all = lines(table).map((line) => line.split(':'))
  return all.filter(
    ([name, , id]) =>
      id !== undefined && (key === undefined || name?.toLowerCase() === key.toLowerCase() || id === key),
  )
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

export async function findUser(nameOrUid: string | number, job: Supervisor): Promise<User | undefined> {
  return (await rows('passwd', job, String(nameOrUid))).map(toUser)[0]
}

export async function findGroup(nameOrGid: string | number, job: Supervisor): Promise<Group | undefined> {
  return (await rows('group', job, String(nameOrGid))).map(toGroup)[0]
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

/** Runs one of the shadow tools on an account. They lock the account files, and fail where another holds the lock. */
export async function changeAccount(command: string[], name: string, job: Supervisor): Promise<true> {
  await oneAtATime('accounts', () => runTool([...command, '--', name], job))
  return true
}
