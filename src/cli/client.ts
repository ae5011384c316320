// The command line's end of the control socket.

import { MusterError } from '../base/errors.ts'
import { shellWord } from '../base/shell-word.ts'
import type { Reply, ReplyOf, Request } from '../features/control.ts'
import { askAgent } from '../net/control/client.ts'
import type { OptionValues } from './command.ts'
import { notice } from './terminal.ts'

export { AgentGone, currentUser } from '../net/control/client.ts'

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

/** Sends one request and yields its replies. Once the signal fires, they end quietly. */
export function ask(options: ClientOptions, request: Request, signal?: AbortSignal): AsyncGenerator<Reply> {
  const found = (dataDir: string, configDir: string): void => {
    if (/^(debug|trace|garbage|all)$/.test(options['log-level'] ?? ''))
      notice(`sending '${request.type}' to the agent in ${dataDir} (config directory ${configDir})`)
  }
  return askAgent({ configDir: options['config-dir'], dataDir: options['data-dir'], found }, chained(request), signal)
}

/** Passes on `MUSTER_DEPTH`, so that the requests of a script that a reaction runs count towards the loop limit. */
function chained(request: Request): Request {
  const depth = process.env.MUSTER_DEPTH ?? ''
  const counts = request.type === 'exec' || request.type === 'run' || request.type === 'call'
  return counts && /^\d{1,3}$/.test(depth) ? { ...request, depth: Number(depth) } : request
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

/** How a command line for the same agent begins, for hints that can be pasted. */
export function musterFor(options: ClientOptions): string {
  const flag = (name: string, value: string | undefined) => (value ? ` ${name} ${shellWord(value)}` : '')
  return `muster${flag('-c', options['config-dir'])}${flag('--data-dir', options['data-dir'])}`
}
