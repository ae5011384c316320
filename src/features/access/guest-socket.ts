// The agent's end of the socket that it shares with local users, under `publisher_acl`. See guest-address.ts.

import { execFile } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { chmod, lstat, rmdir } from 'node:fs/promises'
import path from 'node:path'
import { promisify } from 'node:util'
import { MusterError, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Log } from '../../base/log.ts'
import type { Settings } from '../../config/settings.ts'
import { Connections } from '../../net/connections.ts'
import { frame } from '../../net/control/frames.ts'
import { guestDir, PROOFS_NAME } from '../../net/control/guest-address.ts'
import { type Listener, listenForClients, serveClient } from '../../net/control/socket.ts'
import { makeDirectories } from '../../os/files/directories.ts'
import type { Transport } from '../../protocol/control/rpc.ts'
import { accessOptions } from './options.ts'
import type { Identity, Policy } from './policy.ts'

export async function serveGuests(settings: Settings, policy: Policy, log: Log): Promise<Listener> {
  if (process.platform === 'win32') throw new MusterError('usage', 'publisher_acl needs Unix. Use the API instead.')
  const dir = guestDir(settings.configDir)
  const proofs = path.join(dir, PROOFS_NAME)
  const needsGroups = accessOptions.of(settings).publisherAcl.some(({ who }) => who.endsWith('%'))
  try {
    await makeOwnFolder(dir, 0o755)
    // Mode 1733: anyone may add an entry, and no one may list the folder or move another's entry.
    await makeOwnFolder(proofs, 0o1733)
    const connections = new Connections(limits.guestConnectionsMax)
    return await listenForClients(dir, 0o666, log, (socket) => {
      if (!connections.add(socket)) return
      const name = randomBytes(16).toString('hex')
      const proof = path.join(proofs, name)
      socket.once('close', () => void rmdir(proof).catch(() => {}))
      socket.write(frame(name))
      const control: Transport = async function* (request, signal) {
        connections.keep(socket, () => true)
        yield* policy.local(await identify(await ownerOf(proof), needsGroups)).control(request, signal)
      }
      void serveClient(socket, control, log, limits.apiBodyMaxBytes)
    })
  } catch (error) {
    throw new MusterError('unavailable', `cannot open the socket for publisher_acl in ${dir}: ${messageOf(error)}`)
  }
}

async function makeOwnFolder(folder: string, mode: number): Promise<void> {
  await makeDirectories(folder, 0o700)
  const found = await lstat(folder)
  if (!found.isDirectory() || found.uid !== process.getuid?.())
    throw new Error(`${folder} is not the agent's own folder`)
  await chmod(folder, mode)
}

/**
 * The uid behind a proof folder. Only its owner can have put a private folder there: a folder cannot be hard-linked,
 * and moving one needs write permission on it. A mounted file system could claim any owner, so mounts are refused.
 */
async function ownerOf(proof: string): Promise<number> {
  const [found, parent] = await Promise.all([lstat(proof).catch(() => null), lstat(path.dirname(proof))])
  if (found?.isDirectory() && (found.mode & 0o777) === 0o700 && found.dev === parent.dev) return found.uid
  throw new MusterError('unavailable', 'the command did not show which user runs it. Use the muster of this agent.')
}

async function identify(uid: number, needsGroups: boolean): Promise<Identity> {
  const id = async (flags: string): Promise<string> => {
    try {
      return (await promisify(execFile)('id', [flags, String(uid)], { timeout: limits.passwordCommandMaxMs })).stdout
    } catch {
      throw new MusterError('unavailable', `publisher_acl cannot name the user with uid ${uid}: 'id ${flags}' fails.`)
    }
  }
  // A group's name may have spaces, so `-z` has the names separated by NUL.
  return { user: (await id('-un')).trim(), groups: needsGroups ? (await id('-Gnz')).split('\0').filter(Boolean) : [] }
}
