// How a local user who does not own the agent finds its shared socket, and shows who they are.
//
// Node.js cannot ask a socket for its peer's uid. So the agent sends a random name, the client makes a private folder
// of that name beside the socket, and the agent reads the folder's owner, which only the kernel can set.
import { once } from 'node:events'
import { chmodSync, existsSync, mkdirSync } from 'node:fs'
import net from 'node:net'
import path from 'node:path'
import { MusterError, messageOf } from '../../base/errors.ts'
import { defaultDataDir, resolveConfigDir } from '../../config/directories.ts'
import { SOCKET_NAME, withSocketPath } from './address.ts'
import { readFrames } from './frames.ts'

export const PROOFS_NAME = 'proofs'

const SYSTEM_DIR = '/var/run/muster'

/** The data directory will not do: only the agent's user may enter it. */
export function guestDir(configDir: string): string {
  return configDir.startsWith('/etc/') ? SYSTEM_DIR : path.join(configDir, 'guests')
}

/** A user who names no config directory, and has never had an agent of their own, means the system's agent. */
function guestDirFor(given: string | undefined): string {
  const configDir = resolveConfigDir(given)
  const isMeant = given || process.env.MUSTER_DIR || existsSync(configDir) || existsSync(defaultDataDir(configDir))
  return isMeant ? guestDir(configDir) : SYSTEM_DIR
}

/** Null if no agent shares a socket there. `given` is the `-c` option. */
export async function connectAsGuest(given: string | undefined): Promise<net.Socket | null> {
  const dir = guestDirFor(given)
  if (!existsSync(path.join(dir, SOCKET_NAME))) return null
  const socket = await withSocketPath(dir, SOCKET_NAME, async (file) => {
    const dialled = net.connect({ path: file })
    return once(dialled, 'connect').then(
      () => dialled,
      () => null,
    )
  })
  try {
    if (socket) await prove(socket, dir)
    return socket
  } catch (error) {
    socket?.destroy()
    throw new MusterError('unavailable', `cannot use the agent's shared socket in ${dir}: ${messageOf(error)}`)
  }
}

async function prove(socket: net.Socket, dir: string): Promise<void> {
  for await (const name of readFrames(socket.iterator({ destroyOnReturn: false }))) {
    if (typeof name !== 'string' || !/^[0-9a-f]{32}$/.test(name)) break
    const proof = path.join(dir, PROOFS_NAME, name)
    mkdirSync(proof, { mode: 0o700 })
    // The umask may have taken bits away.
    return chmodSync(proof, 0o700)
  }
  throw new Error('the agent hung up. It may be serving too many commands; try again.')
}
