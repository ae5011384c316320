import { formatDuration } from '../base/duration.ts'
import { codeOf, messageOf } from '../base/errors.ts'
import { limits } from '../base/limits.ts'

export interface DialFailure {
  /** What went wrong, in words for an operator. */
  problem: string
  /**
   * More time for the next dial. A crowd that all gives up on a slow listener just before it finishes their
   * handshakes, and starts again, never gets in.
   */
  nextTimeoutMs?: number
}

export function readDialFailure(error: unknown, timeoutMs: number): DialFailure {
  const text = `${error instanceof Error ? error.name : ''} ${codeOf(error)} ${messageOf(error)}`
  if (/ECONNREFUSED/.test(text)) return { problem: 'connection refused: nothing listens there' }
  if (/EHOSTUNREACH|ENETUNREACH/.test(text)) return { problem: 'no connection: there is no route to that host' }
  if (/dial self/i.test(text)) return { problem: 'that address is this agent itself, or a clone of it' }
  if (/UnsupportedProtocol/.test(text)) return { problem: 'it is no master or relay, or is of a distant release' }
  // Silence may as well be a dead path, where a long wait would only delay the next address.
  if (/abort|timeout|timed out/i.test(text)) {
    return {
      problem: `no connection: it did not answer within ${formatDuration(timeoutMs)}`,
      nextTimeoutMs: 2 * limits.dialTimeoutMs,
    }
  }
  return {
    problem: 'the connection ended during the handshake: what listens there is busy, or is not muster',
    nextTimeoutMs: limits.handshakeMaxMs,
  }
}
