import type { Address } from '../../base/address.ts'
import { formatAddress } from '../../base/address.ts'
import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { PROTOCOLS, VERSION } from '../../base/version.ts'
import { isHub, serves } from '../../fleet/authority.ts'
import { fleetFingerprint } from '../../fleet/fleet-fingerprint.ts'
import { newcomerPass, passOf } from '../../fleet/passes.ts'
import { digestOf, NO_FLEET, signStatement } from '../../fleet/signing.ts'
import { parseToken } from '../../fleet/token.ts'
import type { MessageOf, Verdict } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import type { Signed } from '../../protocol/statements.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Wire } from '../world.ts'
import { FleetCheck } from './fleet-check.ts'
import type { Link } from './link.ts'

type Services = Pick<
  AgentContext,
  'boot' | 'clock' | 'identity' | 'links' | 'log' | 'membership' | 'network' | 'settings' | 'signatures'
>

export type Purpose = MessageOf<'hello'>['purpose']

export interface Greeting {
  address: Address
  purpose: Purpose
  /** Takes the link on its welcome, before any message that follows. */
  welcomed(link: Link): void
  /** Hears why the key must wait. Returning false gives up. */
  waiting(verdict: Verdict): boolean
  /** An existing link to that key, which makes the new one needless. */
  existing?(key: Key): Link | undefined
}

export type Attempt = { link: Link } | { problem: string; fatal: boolean }

interface Pending {
  greeting: Greeting
  settle(attempt: Attempt): void
  answered: boolean
}

/** The dialler's half of the handshake. */
export class ClientHandshake {
  /** The serial of the grains that this minion holds. */
  grainsSerial: () => number = () => 0
  /** The digests of the revocations that this minion keeps beside its roster. */
  copies: () => string[] = () => []
  readonly fleetCheck: FleetCheck
  readonly #host: Services
  readonly #pending = new Map<Link, Pending>()
  readonly #claim: Signed
  readonly #proof: Signed | null

  constructor(host: Services) {
    this.#host = host
    const { id, site, roles } = host.settings
    const claim = { key: host.identity.key, id, site, roles }
    const token = host.settings.token === null ? null : parseToken(host.settings.token)
    this.#claim = signStatement(host.identity, NO_FLEET, 'claim', claim)
    this.#proof = token && signStatement(host.signatures.signer(token.seed), NO_FLEET, 'claim', claim)
    this.fleetCheck = new FleetCheck(host, token?.fleet ?? null)

    host.links.on('welcome', (welcome, link) => this.#welcome(welcome, link))
    host.links.on('retired', ({ records }, link) => {
      if (host.membership.fleet) host.membership.learn(records, link.remote)
    })
    host.links.on('wait', ({ verdict }, link) => {
      const pending = this.#pending.get(link)
      if (!pending) return
      pending.answered = true
      if (verdict.state !== 'fatal' && pending.greeting.waiting(verdict)) return
      pending.settle({ problem: verdict.text, fatal: verdict.state === 'fatal' })
      link.close('moved', 'was left for another')
    })
  }

  /** Resolves on a welcome or a failure. While the key waits for an operator, so does this. */
  async attempt(greeting: Greeting): Promise<Attempt> {
    const { membership, network } = this.#host
    const grant = membership.fleet === null ? undefined : membership.roster.heldGrant(membership.key)
    let wire: Wire
    try {
      wire = await network.dial(greeting.address, grant ? passOf(grant) : newcomerPass(this.#proof?.by ?? null))
    } catch (error) {
      return { problem: messageOf(error), fatal: false }
    }
    const existing = greeting.existing?.(wire.remote)
    if (existing) {
      wire.close()
      return { link: existing }
    }
    const link = this.#host.links.open(wire, true)
    return new Promise((settle) =>
      this.fleetCheck.before(link, () => this.#greet(link, { greeting, settle, answered: false }), settle),
    )
  }

  #greet(link: Link, pending: Pending): void {
    const { clock, membership, settings, boot } = this.#host
    this.#pending.set(link, pending)
    const cancel = clock.after(limits.helloTimeoutMs, () => {
      if (!pending.answered) link.close('stalled', 'was never answered')
    })
    link.onEnd(({ how, goodbye }) => {
      cancel()
      this.#pending.delete(link)
      const explained = goodbye?.code === 'refused' || goodbye?.code === 'fatal'
      pending.settle({ problem: explained ? goodbye.text : `the link ${how}`, fatal: goodbye?.code === 'fatal' })
    })

    const held = membership.fleet ? [...membership.roster.recordsForMinions()] : []
    const own = membership.fleet ? membership.roster.heldGrant(membership.key) : undefined
    link.send({
      type: 'hello',
      fleet: membership.fleet ?? this.fleetCheck.pinned,
      version: VERSION,
      protocols: PROTOCOLS,
      boot,
      roles: settings.roles,
      purpose: pending.greeting.purpose,
      grants: own ? this.#chainOf(own.signed) : [],
      holds: [...held.slice(0, 1000).map(({ digest }) => digest), ...this.copies()],
      claim: this.#claim,
      proof: this.#proof,
      grainsSerial: this.grainsSerial(),
    })
  }

  /** A grant, after those of the masters that lead to it from the founder. */
  #chainOf(grant: Signed): Signed[] {
    const chain = [grant]
    const { roster } = this.#host.membership
    for (let by = roster.heldGrant(grant.by); by && chain.length < 16; by = roster.heldGrant(by.signed.by)) {
      if (by.digest === roster.founding.digest || chain.includes(by.signed)) break
      chain.unshift(by.signed)
    }
    return chain
  }

  #welcome(welcome: MessageOf<'welcome'>, link: Link): void {
    const pending = this.#pending.get(link)
    if (!pending) return
    const isFirst = this.#host.membership.fleet === null
    const problem = this.#check(welcome, link)
    if (problem) {
      pending.settle({ problem, fatal: false })
      link.close('refused', 'was refused', `${formatAddress(pending.greeting.address)} is not trusted: ${problem}`)
      return
    }
    if (isFirst)
      this.#host.log.info({ fleet_fingerprint: fleetFingerprint(digestOf(welcome.founding)) }, 'joined a fleet')
    pending.answered = true
    link.id = welcome.link
    link.boot = welcome.boot
    pending.settle({ link })
    pending.greeting.welcomed(link)
  }

  #check({ founding, records }: MessageOf<'welcome'>, link: Link): string | undefined {
    const { membership, settings } = this.#host
    const fleet = membership.fleet ?? this.fleetCheck.pinned
    if (fleet !== null && digestOf(founding) !== fleet) return 'it belongs to another fleet'
    if (membership.fleet === null && !membership.join(founding)) return 'its founding record is not genuine'
    membership.learn(records, link.remote)
    const { self } = membership
    const listener = membership.grant(link.remote)
    if (!self || !settings.roles.every((role) => self.roles.includes(role))) return 'it showed no grant for this host'
    if (listener && (isHub(settings) ? isHub(listener) : serves(listener, self.site))) return undefined
    return "it is no master or relay of this host's site, or has been revoked"
  }
}
