// The command line's end of the control socket.
import type { Socket } from 'node:net'
import { userInfo } from 'node:os'
import path from 'node:path'
import type { Ending, Reply, Request } from '../core/control.ts'
import { codeOf, MusterError, messageOf } from '../core/errors.ts'
import { resolveConfigDir } from '../node/config/directories.ts'
import { connectToAgent, findDataDir } from '../node/control-address.ts'
import { frame, readFrames } from '../node/control-frames.ts'
import type { OptionValues } from './command.ts'
import { notice } from './terminal.ts'

const group = 'General:'

export const directoryOptions = {
  'config-dir': { group, type: 'string', alias: 'c', describe: 'The config directory; also MUSTER_DIR' },
  'data-dir': { group, type: 'string', describe: "The agent's data directory" },
} as const

const LEVELS = ['quiet', 'critical', 'error', 'warning', 'warn', 'info', 'profile', 'debug', 'trace', 'garbage', 'all']

export const logOptions = {
  'log-level': {
    group,
    type: 'string',
    alias: 'l',
    choices: LEVELS,
    describe: 'quiet, error, warning, info, debug or trace',
  },
} as const

export const clientOptions = { ...directoryOptions, ...logOptions }

export type ClientOptions = OptionValues<typeof clientOptions>

export type ReplyOf<Type extends Reply['type']> = Extract<Reply, { type: Type }>

/** The connection ended before the agent had finished its answer. */
export class AgentGone extends MusterError {
  constructor() {
    super('unavailable', 'the agent went away before it had answered. Its log may say why.')
  }
}

/** Sends one request and yields its replies. Once the signal fires, they end quietly. */
export async function* ask(options: ClientOptions, request: Request, signal?: AbortSignal): AsyncGenerator<Reply> {
  const socket = await connect(options, request)
  signal?.addEventListener('abort', () => socket.destroy())
  try {
    if (signal?.aborted) return
    socket.write(frame(request))
    for await (const message of readFrames(socket)) {
      if (signal?.aborted) return
      if (!isFromAgent(message)) break
      if (message.type === 'end') return
      if (message.type === 'error') throw new MusterError(message.kind, message.message)
      yield message
    }
  } catch (error) {
    if (codeOf(error) === undefined) throw error
  } finally {
    socket.destroy()
  }
  if (!signal?.aborted) throw new AgentGone()
}

/** Every reply of one type. Notices are shown as they come. */
export async function askFor<Type extends Reply['type']>(
  options: ClientOptions,
  request: Request,
  type: Type,
): Promise<ReplyOf<Type>[]> {
  const isWanted = (reply: Reply): reply is ReplyOf<Type> => reply.type === type
  const replies: ReplyOf<Type>[] = []
  for await (const reply of ask(options, request)) {
    if (isWanted(reply)) replies.push(reply)
    else if (reply.type === 'notice') notice(reply.text)
  }
  return replies
}

export async function askForOne<Type extends Reply['type']>(
  options: ClientOptions,
  request: Request,
  type: Type,
): Promise<ReplyOf<Type>> {
  const [reply] = await askFor(options, request, type)
  if (reply) return reply
  throw new MusterError('failed', `the agent gave no ${type}. If muster was upgraded, restart the agent.`)
}

/** The agent is this user's own, so its replies are trusted to follow the protocol. */
function isFromAgent(message: unknown): message is Reply | Ending {
  return typeof message === 'object' && message !== null && 'type' in message
}

async function connect(options: ClientOptions, request: Request): Promise<Socket> {
  const configDir = resolveConfigDir(options['config-dir'])
  const dataDir = options['data-dir'] ? path.resolve(options['data-dir']) : await findDataDir(configDir)
  if (/^(debug|trace|garbage|all)$/.test(options['log-level'] ?? '')) {
    notice(`sending '${request.type}' to the agent in ${dataDir} (config directory ${configDir})`)
  }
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

/** How a command line for the same agent begins, for hints that can be pasted. */
export function musterFor(options: ClientOptions): string {
  const flag = (name: string, value: string | undefined) => (value ? ` ${name} ${shellWord(value)}` : '')
  return `muster${flag('-c', options['config-dir'])}${flag('--data-dir', options['data-dir'])}`
}

export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`
}
