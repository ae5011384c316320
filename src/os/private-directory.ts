// Windows takes no notice of a mode, and what lies under %ProgramData% is open to every user.
import { execFile } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { readdir, readFile, rm } from 'node:fs/promises'
import { userInfo } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'

/** These two accounts can take over any file, as root can, so there is no use in barring them. */
const SYSTEM = 'S-1-5-18'
const ADMINISTRATORS = 'S-1-5-32-544'
/** SDDL's abbreviations for well-known accounts. */
const SHORT_NAMES: Record<string, string> = { SY: SYSTEM, BA: ADMINISTRATORS, LS: 'S-1-5-19', NS: 'S-1-5-20' }

async function tool(name: string, args: string[]): Promise<string> {
  const path = join(process.env.SystemRoot ?? 'C:\\Windows', 'System32', `${name}.exe`)
  return (await promisify(execFile)(path, args, { windowsHide: true })).stdout
}

/** Gives a directory, and all in it, to the agent's user alone. Throws if that cannot be done. */
export async function makePrivate(directory: string): Promise<void> {
  const [sid] = /S-1-[\d-]+(?="\s*$)/.exec(await tool('whoami', ['/user', '/fo', 'csv', '/nh'])) ?? []
  const user = sid ? `*${sid}` : userInfo().username
  const icacls = (path: string, ...args: string[]) => tool('icacls', [path, ...args, '/Q'])
  const readAccess = async () => {
    const file = join(directory, `${randomUUID()}.acl`)
    try {
      await icacls(directory, '/save', file)
      return accessIn(await readFile(file, 'utf16le').catch(() => ''), sid)
    } finally {
      await rm(file, { force: true })
    }
  }
  // The directory's creator could otherwise open it up again, as its owner.
  await icacls(directory, '/setowner', user)
  const before = await readAccess()
  if (before.isProtected && before.strangers.length === 0) return

  const owners = [...new Set([user, `*${SYSTEM}`, `*${ADMINISTRATORS}`])]
  await icacls(directory, '/inheritance:r', '/grant:r', ...owners.map((owner) => `${owner}:(OI)(CI)F`))
  for (const stranger of (await readAccess()).strangers) await icacls(directory, '/remove', `*${stranger}`)
  if ((await readdir(directory)).length > 0) {
    // With /L a link is changed, and not what it points to.
    await icacls(join(directory, '*'), '/setowner', user, '/T', '/L')
    await icacls(join(directory, '*'), '/reset', '/T', '/L')
  }
  const { strangers } = await readAccess()
  if (strangers.length > 0) throw new Error(`it stays open to ${strangers.join(', ')}`)
}

/** Parses what `icacls /save` writes: a name, then a line of SDDL. */
export function accessIn(saved: string, user: string | undefined): { isProtected: boolean; strangers: string[] } {
  const [, flags = '', entries = ''] = /^D:(\w*)(.*)$/m.exec(saved) ?? []
  const allowed = [...entries.matchAll(/\(A;[^;]*;[^;]*;[^;]*;[^;]*;([^;)]+)\)/g)].map(([, who = '']) => who)
  // The built-in administrator's own id is shortened too, and is one of the administrators.
  const known = [user, SYSTEM, ADMINISTRATORS, 'LA']
  return {
    isProtected: flags.startsWith('P'),
    strangers: [...new Set(allowed.filter((who) => !known.includes(SHORT_NAMES[who] ?? who)))],
  }
}
