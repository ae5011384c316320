// The hosts of the fleet that dial this node and cannot be understood, as after an upgrade that skipped a release.

import { PROTOCOLS, VERSION } from '../../base/version.ts'
import { isHub, serves } from '../../fleet/authority.ts'
import type { MessageOf } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Attachments } from './attachments.ts'

type Services = Pick<AgentContext, 'clock' | 'log' | 'membership'>

/** Such a host redials within seconds, so one that has not for this long is gone or upgraded. */
const MEMORY_MS = 30_000

/** Why this node cannot talk to the hello's sender. Undefined if the two share a protocol. */
export function mismatchOf({ version, protocols }: MessageOf<'hello'>): string | undefined {
  if (protocols[0] <= PROTOCOLS[1] && PROTOCOLS[0] <= protocols[1]) return undefined
  const older = protocols[1] < PROTOCOLS[0] ? 'the host' : 'what it joins'
  return `muster ${version.slice(0, 40)} shares no protocol with muster ${VERSION} (upgrade ${older})`
}

export class IncompatiblePeers {
  readonly #host: Services
  readonly #attachments: Attachments
  readonly #known = new Map<Key, { problem: string; forget(): void }>()

  constructor(host: Services, attachments: Attachments) {
    this.#host = host
    this.#attachments = attachments
  }

  /** A minion's problem reaches the masters as the reason for its absence. Keys with no grant are ignored. */
  note(key: Key, problem: string): void {
    const { clock, log, membership } = this.#host
    const grant = membership.grant(key)
    if (!grant || !membership.self || this.#attachments.get(key)) return
    const isNews = this.problemOf(key) !== problem
    this.forget(key)
    this.#known.set(key, { problem, forget: clock.after(MEMORY_MS, () => this.#known.delete(key)) })
    if (!isNews) return
    log.warn({ id: grant.id, problem }, 'turned away a host that cannot be understood')
    if (!isHub(grant) && serves(membership.self, grant.site))
      this.#attachments.detach(key, `was refused, as ${problem},`, false)
  }

  forget(key: Key): void {
    this.#known.get(key)?.forget()
    this.#known.delete(key)
  }

  problemOf(key: Key): string | undefined {
    return this.#known.get(key)?.problem
  }

  /** Minions are left out, since a master lists them among those that are down. */
  warnings(): string[] {
    return [...this.#known].flatMap(([key, { problem }]) => {
      const grant = this.#host.membership.grant(key)
      return grant && isHub(grant) ? [`${grant.id} is turned away, as ${problem}`] : []
    })
  }
}
