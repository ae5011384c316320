// A client's end of the control socket.

import type { Socket } from 'node:net'
import { userInfo } from 'node:os'
import path from 'node:path'
import { codeOf, MusterError, messageOf } from '../../base/errors.ts'
import { resolveConfigDir } from '../../config/directories.ts'
import type { FleetReply } from '../../protocol/control/fleet-requests.ts'
import { joiner } from '../../protocol/control/large-returns.ts'
import type { Ending, Tagged } from '../../protocol/control/rpc.ts'
import { connectToAgent, findDataDir } from './address.ts'
import { frame, readFrames } from './frames.ts'
import { connectAsGuest } from './guest-address.ts'

export interface AgentPlace {
  configDir?: string | undefined
  dataDir?: string | undefined
  /** Called with the directories in which the agent is looked for. */
  found?(dataDir: string, configDir: string): void
}

/** The connection ended before the agent had finished its answer. */
export class AgentGone extends MusterError {
  constructor() {
    super('unavailable', 'the agent went away before it had answered. Its log may say why.')
  }
}

/** Sends one request and yields its replies. Once the signal fires, they end quietly. */
export function askAgent<Reply extends Tagged>(
  place: AgentPlace,
  request: Tagged,
  signal?: AbortSignal,
): AsyncGenerator<Reply>
export async function* askAgent(place: AgentPlace, request: Tagged, signal?: AbortSignal): AsyncGenerator<Tagged> {
  const socket = await connect(place)
  const hangUp = (): void => void socket.destroy()
  signal?.addEventListener('abort', hangUp)
  try {
    if (signal?.aborted) return
    socket.write(frame(request))
    const join = joiner()
    for await (const message of readFrames(socket)) {
      if (signal?.aborted) return
      if (!isFromAgent(message)) break
      if (message.type === 'end') return
      if (message.type === 'error') throw new MusterError(message.kind, message.message)
      yield* join(message)
    }
  } catch (error) {
    if (codeOf(error) === undefined) throw error
  } finally {
    signal?.removeEventListener('abort', hangUp)
    socket.destroy()
  }
  if (!signal?.aborted) throw new AgentGone()
}

/** The agent is this user's own or an administrator's, so its replies are trusted to follow the protocol. */
function isFromAgent(message: unknown): message is FleetReply | Ending {
  return typeof message === 'object' && message !== null && 'type' in message
}

/** A user who cannot reach the agent as its owner may be one that `publisher_acl` names. */
async function connect(place: AgentPlace): Promise<Socket> {
  try {
    return await connectAsOwner(place)
  } catch (error) {
    const socket = place.dataDir ? null : await connectAsGuest(place.configDir)
    if (socket) return socket
    throw error
  }
}

async function connectAsOwner(place: AgentPlace): Promise<Socket> {
  const configDir = resolveConfigDir(place.configDir)
  const dataDir = place.dataDir ? path.resolve(place.dataDir) : await findDataDir(configDir)
  place.found?.(dataDir, configDir)
  try {
    return await connectToAgent(dataDir)
  } catch (error) {
    throw new MusterError('unavailable', whyUnreachable(error, dataDir))
  }
}

function whyUnreachable(error: unknown, dataDir: string): string {
  switch (codeOf(error)) {
    case 'ENOENT':
    case 'ECONNREFUSED':
      return `no agent is running in ${dataDir}. Start one with 'muster agent', or name its config directory with -c.`
    case 'EACCES':
    case 'EPERM':
      return `this user may not use the agent in ${dataDir}. Run muster as the agent's user, such as with sudo.`
    default:
      return `cannot reach the agent in ${dataDir}: ${messageOf(error)}`
  }
}

/** Who asks, as Salt writes it. */
export function currentUser(): string {
  if (process.env.SUDO_USER) return `sudo_${process.env.SUDO_USER}`
  try {
    return userInfo().username
  } catch {
    // A container may run as a user that has no entry in /etc/passwd.
    return `uid_${process.getuid?.()}`
  }
}
