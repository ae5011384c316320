// The owner and mode that a state wants a path to have.
import { existsSync, type Stats } from 'node:fs'
import { mkdir } from 'node:fs/promises'
import { dirname } from 'node:path'
import { codeOf, MusterError } from '../../../base/errors.ts'
import { flag, octal, param, text } from '../../../functions/params.ts'
import { absolutePath, plainPath } from '../../../modules/file/path.ts'
import { findGroup, findUser, isId } from '../../../os/accounts.ts'
import { atEntry, modeUnder, type Ownership } from '../../../os/files/held-directory.ts'
import { readable } from '../../../os/files/raw-bytes.ts'
import { look, realPath } from '../../../os/files/real-path.ts'
import type { StateContext } from '../../declare.ts'

const absolute = absolutePath()

export const name = param('an absolute path', true, (value) => {
  const path = absolute.read(value)?.value
  if (!path && typeof value === 'string') throw new MusterError('usage', `The name '${value}' is not an absolute path.`)
  return path && plainPath(path)
})

/** `owner` is Salt's other word for `user`. */
export const ownerParams = { user: text().optional(), group: text().optional(), owner: text().optional() }
export const parentParams = { makedirs: flag().default(false), dir_mode: octal().optional() }

/** For an argument of Salt's that muster has only with its default, True. */
export const onlyTrue = param(
  'True, since False is not supported',
  false,
  (value) => flag().read(value)?.value || undefined,
).default(true)

export const windowsParams = { win_inheritance: onlyTrue }

export const WINDOWS_ARGUMENTS = 'win_owner win_perms win_deny_perms win_perms_reset'

export interface Attributes extends Ownership {
  user?: string
  group?: string
}

/** An id that no account has. It stands for an account that an earlier state may add. */
const FUTURE_ID = -2

async function idOf(kind: 'User' | 'Group', account: string | undefined, { memory, session, assume }: StateContext) {
  if (!account) return undefined
  if (isId(account)) return Number(account)
  const id =
    memory.accountIds.get(kind + account) ??
    (kind === 'User' ? (await findUser(account, session.host))?.uid : (await findGroup(account, session.host))?.gid)
  if (id !== undefined) memory.accountIds.set(kind + account, id)
  else assume(new MusterError('failed', `${kind} ${account} does not exist on this host.`))
  return id ?? FUTURE_ID
}

type Owner = { user?: string; group?: string; owner?: string }

export async function wantedAttributes(
  args: Owner,
  mode: number | undefined,
  context: StateContext,
): Promise<Attributes> {
  const [user, group] = [args.user || args.owner, args.group]
  return { user, group, mode, uid: await idOf('User', user, context), gid: await idOf('Group', group, context) }
}

/** A copy or a link is the agent's unless it is given a user, and without a group gets that user's own. */
export async function withPrimaryGroup(args: Owner, { session }: StateContext): Promise<Owner> {
  const user = args.user || args.owner
  if (!user) return { user: process.geteuid?.().toString(), group: args.group || process.getegid?.().toString() }
  return { user, group: args.group || (await findUser(user, session.host))?.gid.toString() }
}

/** The attributes that differ, as a state's changes. For a path that does not exist yet, all that are wanted. */
export function drift(stats: Stats | null, { user, group, uid, gid, mode }: Attributes): Record<string, string> {
  const hasMode = mode === undefined || (stats && (stats.isSymbolicLink() || (stats.mode & 0o7777) === mode))
  return {
    ...(user && uid !== stats?.uid && { user }),
    ...(group && gid !== stats?.gid && { group }),
    ...(!hasMode && { mode: mode.toString(8).padStart(4, '0') }),
  }
}

/** Notes that a file loses its set-uid or set-gid bit, as it does with a new owner and no given mode. */
export function noteLostSetId(path: string, stats: Stats, wanted: Ownership, { note }: StateContext): void {
  if (wanted.mode === undefined && modeUnder(stats, wanted) !== (stats.mode & 0o7777))
    note(`${readable(path)} loses its set-uid or set-gid bit, which would give it the rights of its new owner`)
}

/** Follows no link. If `real` is itself a link, it gets the owner and no mode. */
export function setAttributes(real: string, wanted: Attributes): Promise<void> {
  return atEntry(real, (directory, name) => directory.setOwnership(name, wanted))
}

/** Makes a directory with its missing parents. Follows no link. */
export async function makeDirectory(real: string, wanted: Attributes): Promise<void> {
  if (!(await look(dirname(real)))) await makeDirectory(dirname(real), wanted)
  await atEntry(real, async (directory, name) => {
    try {
      await mkdir(directory.at(name), { mode: wanted.mode })
    } catch (error) {
      // Another process may have made it just now.
      if (codeOf(error) !== 'EEXIST' || !(await directory.look(name))?.isDirectory()) throw error
    }
    await directory.setOwnership(name, wanted)
  })
}

/** Gives the missing directories above `path` these attributes. Without `makedirs`, a missing one is an error. */
export async function ensureParent(path: string, makedirs: boolean, wanted: Attributes): Promise<void> {
  if (existsSync(dirname(path))) return
  if (!makedirs) throw new MusterError('failed', `The directory ${dirname(path)} is not present. Add makedirs: True.`)
  await makeDirectory(await realPath(dirname(path)), wanted)
}

/** The directory mode for a file mode: whoever has any right to the file may enter the directory. */
export function searchable(mode: number | undefined): number | undefined {
  return mode && [0o700, 0o70, 0o7].reduce((all, bits) => (mode & bits ? all | (bits & 0o111) : all), mode & 0o777)
}
