import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { provenFleet } from '../../fleet/credentials.ts'
import { fleetFingerprint } from '../../fleet/fleet-fingerprint.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Link } from './link.ts'

type Services = Pick<AgentContext, 'clock' | 'links' | 'log' | 'membership' | 'settings' | 'signatures'>

export interface Objection {
  problem: string
  fatal: boolean
}

/** How the link ends, whichever end gives up first, when a listener ignores `credentials-wanted`. */
const UNANSWERED = /never said hello|never answered/
const UNSHOWN = 'it did not show its fleet, so fleet_fingerprint cannot be checked. If it is of muster 0.1, upgrade it.'

/** For a host that is in no fleet yet: finds out a listener's fleet, and checks that it is the expected one. */
export class FleetCheck {
  /** The only fleet that this host may join, by its token or by `fleet_fingerprint`. */
  readonly pinned: string | null
  /** The fleet that a listener last proved itself part of. */
  shown: string | null = null
  readonly #host: Services
  readonly #asked = new WeakMap<Link, (fleet: string | undefined) => void>()

  constructor(host: Services, tokenFleet: string | null) {
    const { links, signatures, settings } = host
    this.#host = host
    this.pinned = settings.fleet ?? tokenFleet
    if (settings.fleet !== null) refuseContradictions(host, settings.fleet, tokenFleet)
    links.on('credentials', (credentials, link) => {
      this.#asked.get(link)?.(provenFleet(signatures, credentials, link.remote))
      this.#asked.delete(link)
    })
  }

  /** Calls `greet` when the hello may go, which is at once unless a fingerprint must be checked first. */
  before(link: Link, greet: () => void, object: (objection: Objection) => void): void {
    const { membership, settings } = this.#host
    if (membership.fleet === null && settings.fleet !== null) {
      this.#insist(link, settings.fleet, greet, object)
      return
    }
    if (membership.fleet === null && this.pinned === null) this.#ask(link, (fleet) => fleet && this.#show(fleet))
    greet()
  }

  #insist(link: Link, wanted: string, greet: () => void, object: (objection: Objection) => void): void {
    let greeted = false
    const cancel = this.#host.clock.after(limits.helloTimeoutMs, () => link.close('stalled', 'was never answered'))
    link.onEnd(({ how, goodbye }) => {
      cancel()
      const why = goodbye?.text ?? `the link ${how}`
      if (!greeted) object({ problem: UNANSWERED.test(why) ? UNSHOWN : why, fatal: false })
    })
    this.#ask(link, (fleet) => {
      cancel()
      greeted = fleet === wanted
      if (greeted) return greet()
      const problem = fleet
        ? `it belongs to another fleet, whose fingerprint is ${fleetFingerprint(fleet)}, and fleet_fingerprint is ${fleetFingerprint(wanted)}. Check that, and --join.`
        : 'it cannot prove that it is a master or relay of any fleet. Check --join.'
      object({ problem, fatal: fleet !== undefined })
      link.close('moved', 'was left for another')
    })
  }

  #ask(link: Link, answered: (fleet: string | undefined) => void): void {
    this.#asked.set(link, answered)
    link.send({ type: 'credentials-wanted' })
  }

  #show(fleet: string): void {
    if (fleet === this.shown) return
    this.shown = fleet
    this.#host.log.warn(
      { fleet_fingerprint: fleetFingerprint(fleet) },
      "asking to join a fleet that nothing vouches for: compare its fingerprint with 'muster key --finger-fleet' on a master",
    )
  }
}

function refuseContradictions({ membership, settings }: Services, wanted: string, tokenFleet: string | null): void {
  const refuse = (text: string): never => {
    throw new MusterError('usage', `fleet_fingerprint is ${fleetFingerprint(wanted)}, but ${text}`)
  }
  if (membership.fleet !== null) {
    if (membership.fleet === wanted) return
    refuse(
      `this host is in the fleet ${fleetFingerprint(membership.fleet)}. Correct it, or enrol the host afresh with an empty data directory.`,
    )
  }
  if (tokenFleet !== null && tokenFleet !== wanted)
    refuse(`the token is for the fleet ${fleetFingerprint(tokenFleet)}.`)
  if (settings.join.length === 0) refuse('there is no --join. To found a new fleet, give no fingerprint.')
}
