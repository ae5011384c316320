// Ties a request to what its operator was shown. Await nothing between one of these checks and the action.
import { createHash } from 'node:crypto'
import { MusterError } from '../../base/errors.ts'
import type { Progress } from '../../protocol/history.ts'
import type { Key } from '../../protocol/names.ts'

/** A digest that does not depend on the order of the facts. */
export function digestOf(facts: unknown[]): string {
  const lines = facts.map((fact) => JSON.stringify(fact)).sort()
  return createHash('sha256').update(lines.join('\n')).digest('base64url')
}

/** An id that has passed to another key is another host. An id with no key is sent nothing, and does not count. */
export function hostsDigest(hosts: { id: string; key: Key | null }[]): string {
  return digestOf(hosts.flatMap(({ id, key }) => (key === null ? [] : [[id, key]])))
}

export function requireSameHosts(shown: string, hosts: { id: string; key: Key | null }[]): void {
  if (shown !== hostsDigest(hosts))
    throw new MusterError(
      'unavailable',
      'nothing was run: the hosts, or their keys, have changed since they were shown. Look at them again.',
    )
}

/** How often a job has been paused, resumed or cancelled. */
export function steersOf({ steers, cancels }: Progress): number {
  return steers + cancels.length
}

export function requireUnsteered(shown: number, jid: string, now: Progress): void {
  if (now.open && steersOf(now) === shown) return
  const state = now.cancels.length > 0 ? 'cancelled' : now.paused ? 'paused' : 'resumed'
  const news = now.open ? `has been ${state}` : 'has ended'
  throw new MusterError('unavailable', `nothing was done: job ${jid} ${news} since it was shown. Look at it again.`)
}
