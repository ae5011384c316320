import { Alarm } from '../../base/clock.ts'
import { FairPool, sourceOf } from '../../base/fair-pool.ts'
import { limits } from '../../base/limits.ts'
import { governs, isFleetMaster } from '../../fleet/authority.ts'
import type { MessageOf, Verdict } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Link } from '../links/link.ts'
import type { Router } from './router.ts'

type Services = Pick<AgentContext, 'clock' | 'membership'>

export interface EnrolmentCandidate {
  link: Link
  hello: MessageOf<'hello'>
}

/** The masters are asked again so that a deleted key shows up anew, and a change to `autosign_file` takes hold. */
const ASK_AGAIN_MS = 10_000
/** How long no master must be in reach before a candidate is told so. */
const PATIENCE_MS = 1000

/** Whether the hello names a valid token, which no stranger can guess. A master checks the proof. */
export function namesToken({ membership: { roster }, clock }: Services, { proof }: MessageOf<'hello'>): boolean {
  const token = proof && roster.token(proof.by)?.record
  return token ? token.expiresAtMs >= clock.wall() && !roster.isTokenRevoked(token.key) : false
}

/** The keys with no grant that wait at this node. All they can do is have it ask the masters for one. */
export class Candidates {
  readonly #host: Services
  readonly #router: Router
  readonly #waiting = new Map<Key, EnrolmentCandidate>()
  /** Two pools, so that keys which no one accepts cannot push out one that has a token. */
  readonly #tokenless = new FairPool<EnrolmentCandidate>()
  readonly #withToken = new FairPool<EnrolmentCandidate>()
  readonly #askAgain: Alarm
  #masters = ''

  constructor(host: Services, router: Router) {
    this.#host = host
    this.#router = router
    this.#askAgain = new Alarm(host.clock, () => this.#askAll())
    router.on('verdict', ({ key, verdict }) => this.#waiting.get(key)?.link.send({ type: 'wait', verdict }))
    router.onRoutes(() => {
      const masters = this.#mastersInReach()
        .map((key) => router.routes.get(key)?.epoch)
        .join()
      if (masters !== this.#masters) this.#askAgain.after(0)
      this.#masters = masters
    })
  }

  add(candidate: EnrolmentCandidate): void {
    const { link } = candidate
    this.#waiting.get(link.remote)?.link.close('duplicate', 'was replaced by a new one')
    const spare =
      this.#waiting.size >= limits.candidatesMax
        ? (this.#tokenless.firstToGo() ?? this.#withToken.firstToGo())
        : undefined
    spare?.link.close('refused', 'was turned out', 'too many keys wait to be enrolled there')
    this.#waiting.set(link.remote, candidate)
    const pool = namesToken(this.#host, candidate.hello) ? this.#withToken : this.#tokenless
    pool.add(candidate, sourceOf(link.wire.address))
    link.wire.park()
    link.onEnd(() => {
      if (this.#waiting.get(link.remote) === candidate) this.take(link.remote)
    })
    this.#ask(candidate)
  }

  /** Removes a candidate, and returns it. */
  take(key: Key): EnrolmentCandidate | undefined {
    const candidate = this.#waiting.get(key)
    this.#waiting.delete(key)
    if (candidate) for (const pool of [this.#tokenless, this.#withToken]) pool.delete(candidate)
    return candidate
  }

  #askAll(): void {
    for (const candidate of this.#waiting.values()) this.#ask(candidate)
  }

  #ask({ link, hello: { claim, proof } }: EnrolmentCandidate): void {
    const { membership, clock } = this.#host
    const masters = this.#mastersInReach()
    const maker = proof && membership.roster.token(proof.by)?.signed.by
    const lead =
      masters.find((key) => key === maker) ?? masters.find((key) => isFleetMaster(membership.grant(key))) ?? masters[0]
    for (const key of masters) {
      this.#router.send(key, { type: 'enrol', claim, proof, address: link.wire.address, lead: key === lead })
    }
    this.#askAgain.after(ASK_AGAIN_MS)
    if (lead) return
    const verdict: Verdict = { state: 'waiting', text: `${membership.self?.id} cannot reach a master to enrol it` }
    clock.after(PATIENCE_MS, () => {
      if (link.kind === 'stranger' && this.#mastersInReach().length === 0) link.send({ type: 'wait', verdict })
    })
  }

  #mastersInReach(): Key[] {
    const { membership } = this.#host
    return [...this.#router.routes.keys()].filter((key) =>
      governs(membership.grant(key), membership.self?.site ?? null),
    )
  }
}
