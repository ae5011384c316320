import { limits } from '../../base/limits.ts'
import { RateLimiter } from '../../base/rate-limiter.ts'
import { VERSION } from '../../base/version.ts'
import { describeNode, governs, isHub, serves } from '../../fleet/authority.ts'
import { credentialsOf } from '../../fleet/credentials.ts'
import type { MessageOf } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import type { Grant } from '../../protocol/records.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Goodbye, Link } from '../links/link.ts'
import { MALFORMED_FRAME, type Wire } from '../world.ts'
import type { Attachments } from './attachments.ts'
import { Candidates, type EnrolmentCandidate, namesToken } from './candidates.ts'
import { IncompatiblePeers, mismatchOf } from './incompatible-peers.ts'
import { askForLostRecords, tellIfRetired } from './revocation-keepers.ts'
import type { Router } from './router.ts'

type Services = Pick<AgentContext, 'boot' | 'clock' | 'links' | 'log' | 'membership' | 'nonce'>

type Hello = MessageOf<'hello'>

/** A clone redials within seconds, so one that has not for this long is gone. */
const CLONE_MEMORY_MS = 30_000

const NOT_ENROLLED = 'that node is not enrolled in a fleet itself'

/** The listener's half of the handshake: a key with a grant is let in, and any other can only ask for one. */
export class ServerHandshake {
  /** By key: the address of a second agent with that key, which was turned away. */
  readonly clones = new Map<Key, { address: string; forget(): void }>()
  readonly incompatiblePeers: IncompatiblePeers
  readonly #host: Services
  readonly #router: Router
  readonly #attachments: Attachments
  readonly #candidates: Candidates
  readonly #addPeer: (link: Link) => void
  readonly #greeted = new WeakSet<Link>()
  readonly #shown = new WeakSet<Link>()
  /** By key: its link, the boot id that this link displaced, and the boot id of a clone, which is barred. */
  readonly #holders = new Map<Key, { link: Link; displaced: string | null; barred: string | null }>()
  readonly #returns = new Map<Key, Link>()
  /** Limits keys that ask to enrol. Those with a token have their own rate, so a flood without any spares them. */
  readonly #enrolments = new RateLimiter(1000)

  constructor(host: Services, router: Router, attachments: Attachments, addPeer: (link: Link) => void) {
    this.#host = host
    this.#router = router
    this.#attachments = attachments
    this.#addPeer = addPeer
    this.incompatiblePeers = new IncompatiblePeers(host, attachments)
    this.#candidates = new Candidates(host, router)
    host.links.on('hello', (hello, link) => this.#hello(hello, link))
    host.links.on('credentials-wanted', (_, link) => this.#showCredentials(link))
  }

  accept(wire: Wire): void {
    const link = this.#host.links.open(wire, false)
    const cancel = this.#host.clock.after(limits.helloTimeoutMs, () => {
      if (!this.#greeted.has(link)) link.close('refused', 'never said hello')
    })
    link.onEnd(({ how }) => {
      cancel()
      if (!this.#greeted.has(link) && how.endsWith(MALFORMED_FRAME))
        this.incompatiblePeers.note(
          link.remote,
          `its hello cannot be read by muster ${VERSION} (it may be of a distant release)`,
        )
    })
  }

  granted(key: Key): void {
    const candidate = this.#candidates.take(key)
    if (candidate) this.#consider(candidate)
  }

  #showCredentials(link: Link): void {
    const { membership } = this.#host
    if (this.#shown.has(link)) link.close('refused', 'asked for credentials twice')
    else if (!membership.self) link.close('refused', 'was refused', NOT_ENROLLED)
    else link.send({ type: 'credentials', ...credentialsOf(membership.roster, membership.key) })
    this.#shown.add(link)
  }

  #hello(hello: Hello, link: Link): void {
    const refusal = this.#screen(hello, link)
    this.#greeted.add(link)
    if (refusal) {
      link.close(refusal.code, 'was refused', refusal.text)
      return
    }
    if (!this.#grantFor(hello, link)) this.#host.membership.learn(hello.grants, null)
    this.#consider({ hello, link })
  }

  /** The reasons to refuse a hello that need no signature check. */
  #screen(hello: Hello, link: Link): Goodbye | undefined {
    const { self, fleet } = this.#host.membership
    if (this.#greeted.has(link)) return { code: 'refused', text: 'it said hello twice' }
    if (!self) return { code: 'refused', text: NOT_ENROLLED }
    const mismatch = mismatchOf(hello)
    if (mismatch) {
      this.incompatiblePeers.note(link.remote, mismatch)
      return { code: 'refused', text: mismatch }
    }
    if (hello.fleet !== null && hello.fleet !== fleet) {
      const [whose, way] =
        hello.grants.length > 0
          ? ['this host is enrolled in', 'enrol it afresh with an empty data directory']
          : ['the token is for', "make a token on that fleet's master"]
      return {
        code: 'fatal',
        text: `${whose} another fleet (${hello.fleet}) than that node's (${fleet}). Check --join, or ${way}.`,
      }
    }
    if (this.#grantFor(hello, link)) return undefined
    const kind = namesToken(this.#host, hello) ? 'withToken' : 'tokenless'
    if (this.#enrolments.spend(kind, 1000 / limits.enrolmentsPerSecond, this.#host.clock.now())) return undefined
    return { code: 'refused', text: 'too many keys are enrolling there at once' }
  }

  #consider(candidate: EnrolmentCandidate): void {
    const { hello, link } = candidate
    const grant = this.#grantFor(hello, link)
    if (!grant) {
      tellIfRetired(this.#host, hello, link)
      if (hello.purpose === 'link' && hello.claim.by === link.remote) this.#candidates.add(candidate)
      else link.close('refused', 'was refused', 'its key has no grant')
      return
    }
    link.id = this.#host.nonce()
    link.boot = hello.boot
    const objection = this.#objection(hello, link, grant)
    if (objection) link.close('refused', 'was refused', objection)
    else if (isHub(hello) && hello.purpose === 'link' && !this.#router.prefers(link))
      link.close('duplicate', 'was not needed')
    else this.#admit(hello, link, grant)
  }

  #grantFor(hello: Hello, link: Link): Grant | undefined {
    const grant = this.#host.membership.grant(link.remote)
    return hello.roles.every((role) => grant?.roles.includes(role)) ? grant : undefined
  }

  #objection(hello: Hello, link: Link, grant: Grant): string | undefined {
    const { self } = this.#host.membership
    if (!self) return 'that node has been revoked'
    if (hello.purpose === 'returns')
      return governs(self, grant.site) ? undefined : `${self.id} is no master of its site`
    if (!isHub(hello) && !serves(self, grant.site)) {
      return `it is in site ${grant.site}, and ${describeNode(self)} serves site ${self.site}. Join a relay of its own site.`
    }
    if (hello.purpose === 'probe' && this.#attachments.mastersFor(grant.site).masters.length === 0) {
      return `${describeNode(self)} cannot reach a master`
    }
    // A restart never goes back to an earlier boot id. Two agents that take turns with one key do, and the first stays.
    const holder = this.#holders.get(link.remote)
    if (holder?.barred !== hello.boot) return undefined
    this.#noteClone(link.remote, link.wire.address)
    return `another agent, at ${holder.link.wire.address}, runs with the same key: this host is a clone. Give it an empty data directory, its own id and a token.`
  }

  #admit(hello: Hello, link: Link, grant: Grant): void {
    const { membership, boot } = this.#host
    const { roster } = membership
    const holds = new Set(hello.holds)
    const records = [...roster.recordsForMinions(), roster.heldGrant(membership.key), roster.heldGrant(link.remote)]
    this.incompatiblePeers.forget(link.remote)
    link.wire.trust()
    link.send({
      type: 'welcome',
      link: link.id,
      boot,
      founding: roster.founding.signed,
      records: records.flatMap((held) => (held && !holds.has(held.digest) ? [held.signed] : [])),
    })
    if (hello.purpose === 'returns') {
      link.kind = 'returns'
      this.#returns.get(link.remote)?.close('duplicate', 'was replaced by a new one')
      this.#returns.set(link.remote, link)
      link.onEnd(() => this.#returns.delete(link.remote))
      link.onEnd(this.#attachments.connect(link.remote, grant.site, link, 'returns'))
      return
    }

    const old = this.#holders.get(link.remote)
    old?.link.close('duplicate', 'was replaced by a new one')
    this.#holders.set(link.remote, {
      link,
      displaced: old && old.link.boot !== link.boot ? old.link.boot : (old?.displaced ?? null),
      barred: old?.displaced === link.boot ? old.link.boot : old?.link.boot === link.boot ? old.barred : null,
    })
    link.onEnd(() => this.#holders.delete(link.remote))
    if (isHub(hello)) this.#addPeer(link)
    else this.#attach(hello, link, grant)
    if (!isHub(hello)) askForLostRecords(this.#host, hello, link)
  }

  #attach({ boot, version, grainsSerial }: Hello, link: Link, { key, site }: Grant): void {
    link.kind = 'minion'
    link.wire.admit(site)
    link.onEnd(this.#attachments.connect(key, site, link, 'link'))
    const clone = this.clones.get(key)?.address ?? null
    this.#attachments.attach({ key, link: link.id, boot, address: link.wire.address, version, grainsSerial, clone })
    link.onEnd(({ how, goodbye }) => {
      const doubtful = this.#host.links.stalled || goodbye?.code === 'stalled' || goodbye?.code === 'moved'
      this.#attachments.detach(
        key,
        goodbye?.code === 'stopping' ? 'closed as the agent stopped' : how,
        doubtful,
        link.unheardMs,
      )
    })
  }

  #noteClone(key: Key, address: string): void {
    const { clock, log, membership } = this.#host
    const tell = (clone: string | null): void => {
      const attachment = this.#attachments.get(key)
      if (attachment && (attachment.clone === null) !== (clone === null))
        this.#attachments.attach({ ...attachment, clone })
    }
    if (!this.clones.has(key))
      log.error({ id: membership.idOf(key), address }, 'turned away a clone: two agents run on one key')
    this.clones.get(key)?.forget()
    const forget = clock.after(CLONE_MEMORY_MS, () => {
      this.clones.delete(key)
      tell(null)
    })
    this.clones.set(key, { address, forget })
    tell(address)
  }
}
