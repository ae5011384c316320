// The owner and mode that a state wants a path to have.
import { existsSync, type Stats } from 'node:fs'
import { chmod, lchown, lstat, mkdir } from 'node:fs/promises'
import { dirname, resolve } from 'node:path'
import { codeOf, MusterError, nullIfMissing } from '../../../core/errors.ts'
import { flag, octal, param, text } from '../../../core/params.ts'
import { absolutePath } from '../../../modules/file/path.ts'
import { findGroup, findUser } from '../../../modules/host/accounts.ts'
import type { Ownership } from '../../../modules/host/replace-file.ts'
import type { StateContext } from '../../declare.ts'

/** Without a last slash, with which the system would follow a link. */
export const name = param('an absolute path', true, (value) => {
  const path = absolutePath().read(value)?.value
  return path && resolve(path)
})

export const ownerParams = { user: text().optional(), group: text().optional() }
export const parentParams = { makedirs: flag().default(false), dir_mode: octal().optional() }

export const WINDOWS_ARGUMENTS = 'win_owner win_perms win_deny_perms win_perms_reset'

export interface Attributes extends Ownership {
  user?: string
  group?: string
}

/** No account has it. In a test run it stands for one that an earlier state would have added. */
const FUTURE_ID = -2

async function idOf(kind: 'User' | 'Group', account: string | undefined, { memory, session, test }: StateContext) {
  if (!account) return undefined
  if (/^\d+$/.test(account)) return Number(account)
  const id =
    memory.accountIds.get(kind + account) ??
    (kind === 'User' ? (await findUser(account, session.host))?.uid : (await findGroup(account, session.host))?.gid)
  if (id !== undefined) memory.accountIds.set(kind + account, id)
  else if (!test) throw new MusterError('failed', `${kind} ${account} does not exist on this host.`)
  return id ?? FUTURE_ID
}

export async function wantedAttributes(
  { user, group }: { user?: string; group?: string },
  mode: number | undefined,
  context: StateContext,
): Promise<Attributes> {
  return { user, group, mode, uid: await idOf('User', user, context), gid: await idOf('Group', group, context) }
}

export const look = (path: string): Promise<Stats | null> => lstat(path).catch(nullIfMissing)

/** What differs, as a state's changes. For a path that is still to be made, all that is wanted. */
export function drift(stats: Stats | null, { user, group, uid, gid, mode }: Attributes): Record<string, string> {
  const hasMode = mode === undefined || (stats && (stats.isSymbolicLink() || (stats.mode & 0o7777) === mode))
  return {
    ...(user && uid !== stats?.uid && { user }),
    ...(group && gid !== stats?.gid && { group }),
    ...(!hasMode && { mode: mode.toString(8).padStart(4, '0') }),
  }
}

/** A symbolic link is never followed: it gets the owner, and has no mode. */
export async function setAttributes(path: string, { uid, gid, mode }: Attributes): Promise<void> {
  const stats = await lstat(path)
  const isOwned = (uid ?? stats.uid) === stats.uid && (gid ?? stats.gid) === stats.gid
  if (!isOwned) await lchown(path, uid ?? -1, gid ?? -1)
  if (mode !== undefined && !stats.isSymbolicLink()) await chmod(path, mode)
}

export async function makeDirectory(path: string, wanted: Attributes): Promise<void> {
  if (!existsSync(dirname(path))) await makeDirectory(dirname(path), wanted)
  try {
    await mkdir(path, { mode: wanted.mode })
  } catch (error) {
    // Another process may have made it just now.
    if (codeOf(error) !== 'EEXIST' || !(await lstat(path)).isDirectory()) throw error
  }
  await setAttributes(path, wanted)
}

/** Gives the missing directories above `path` these attributes. Without `makedirs`, a missing one is an error. */
export async function ensureParent(path: string, makedirs: boolean, wanted: Attributes): Promise<void> {
  if (existsSync(dirname(path))) return
  if (!makedirs) throw new MusterError('failed', `The directory ${dirname(path)} is missing. Add makedirs: True.`)
  await makeDirectory(dirname(path), wanted)
}

/** A file's mode as one for its directory: whoever may do anything with the file may enter. */
export function searchable(mode: number | undefined): number | undefined {
  return mode && [0o700, 0o70, 0o7].reduce((all, bits) => (mode & bits ? all | (bits & 0o111) : all), mode & 0o777)
}
