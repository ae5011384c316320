import { append, batches, groupBy } from '../../base/batches.ts'
import { Alarm } from '../../base/clock.ts'
import { limits } from '../../base/limits.ts'
import { shortNames } from '../../fleet/keys.ts'
import type { Presence } from '../../fleet/presence.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Router } from '../../net/hub/router.ts'
import { sealToEach, sealToSite } from '../../net/sealing/envelopes.ts'
import { Probes } from '../../net/sealing/probes.ts'
import { SiteKeys } from '../../net/sealing/site-keys.ts'
import type { Job } from '../../protocol/history.ts'
import type { Key } from '../../protocol/names.ts'
import type { Envelope } from '../../protocol/statements.ts'
import type { Mark } from '../../protocol/tenancy.ts'
import { hasArguments } from '../../secrets/arguments.ts'
import { encode } from '../../value/codec.ts'
import type { Offer } from '../dispatch.ts'

type Services = Pick<
  AgentContext,
  'boot' | 'cipher' | 'clock' | 'gossip' | 'keyring' | 'membership' | 'nonce' | 'random'
>

/** A minion's final report that is on the disk, and the way that it came. */
export interface Receipt {
  jid: string
  key: Key
  path: Key[]
}

/** How many minions share one signed message on links. Each of them receives the names of all. */
const NAMES_PER_MESSAGE = 128
/** A link this new may not be on the gossip topic yet. */
const FRESH_LINK_MS = 2000
/** Acknowledgements wait for a lull, so that they do not compete with the answers still to come. */
const ACK_LULL_MS = 100
/** Well under the time after which a minion sends its report again. */
const ACK_MAX_DELAY_MS = 6000

/** What a master adds to its messages, against clones and rollbacks. */
interface CopyGuards {
  /** The fields that make only one agent of each of these keys run an envelope. */
  fence(keys: Key[]): Partial<Envelope>
  /** The mark that goes into an acknowledgement. */
  mark(): Mark | undefined
}

/** Seals and signs envelopes, signs acknowledgements, and sends each the cheapest way that keeps it private. */
export class JobSender {
  readonly #guards: CopyGuards
  readonly siteKeys: SiteKeys
  readonly probes: Probes
  readonly #host: Services
  readonly #router: Router
  readonly #presence: Presence
  readonly #flushAcks: Alarm
  #receipts: Receipt[] = []
  #firstReceiptMs = 0

  constructor(host: Services, router: Router, presence: Presence, guards: CopyGuards) {
    this.#guards = guards
    this.#host = host
    this.#router = router
    this.#presence = presence
    this.siteKeys = new SiteKeys(host)
    this.probes = new Probes(host)
    this.#flushAcks = new Alarm(host.clock, () => this.#sendAcks())
  }

  /** `atSubmission` says that the roster is still the one that the job's targets were chosen from. */
  offer(job: Job, offers: Offer[], stream: boolean, atSubmission: boolean): void {
    const alike = groupBy(offers, ({ site, first, startByMs, cancel }) => `${site} ${first} ${startByMs} ${cancel}`)
    for (const group of alike.values()) {
      const [offer] = group
      if (!offer) continue
      const plain = (keys: Key[]): Envelope => this.#envelope(job, offer, keys, stream)
      const isSecret = offer.cancel === null && job.calls.some(hasArguments)
      const { seemOld } = this.#host.keyring
      const all = group.map(({ key }) => key)
      const keys = isSecret ? all.filter((key) => !seemOld.has(key)) : all
      const missed = keys.filter((key) => this.#missesGossip(key))
      const forSite = (): Envelope =>
        isSecret ? sealToSite(this.#host, plain(keys), this.siteKeys.forSealing(offer.site)) : plain(keys)
      const gossiped =
        offer.first &&
        (atSubmission || missed.length < keys.length) &&
        this.#suitsGossip(job, offer.site, keys.length, atSubmission) &&
        this.#publish(offer.site, forSite())
      this.#handOver(gossiped ? missed : keys, isSecret ? (some) => sealToEach(this.#host, plain(some), some) : plain)
      if (keys.length === all.length) continue
      const old = all.filter((key) => seemOld.has(key))
      this.#handOver(
        old,
        this.probes.begin(old, (key) => this.#handOver([key], plain)),
      )
    }
  }

  /** `moreToCome` says that other targets of those jobs are about to answer, so that a silence is no lull. */
  acknowledge(receipts: Receipt[], moreToCome = false): void {
    if (receipts.length === 0) return
    const nowMs = this.#host.clock.now()
    if (this.#receipts.length === 0) this.#firstReceiptMs = nowMs
    for (const receipt of receipts) this.#receipts.push(receipt)
    const latestMs = this.#firstReceiptMs + ACK_MAX_DELAY_MS
    this.#flushAcks.clear()
    this.#flushAcks.at(Math.min(moreToCome ? latestMs : nowMs + ACK_LULL_MS, latestMs))
  }

  /** A whole site reads its topic. So gossip needs half of the site as targets, or all of it if there are arguments. */
  #suitsGossip(job: Job, site: string, count: number, atSubmission: boolean): boolean {
    const minions = this.#host.membership.roster.minionCount(site)
    const wholeSite = atSubmission && job.sites.some(([name, targets]) => name === site && targets === minions)
    return 2 * count >= minions && (wholeSite || !job.calls.some(hasArguments))
  }

  #publish(site: string, envelope: Envelope): boolean {
    const data = encode(this.#host.membership.sign('envelope', envelope))
    if (data.length > limits.gossipMaxBytes) return false
    this.#host.gossip.publish(site, data)
    return true
  }

  #missesGossip(key: Key): boolean {
    const { membership, clock } = this.#host
    const link = this.#presence.links(key).at(-1)
    return key === membership.key || (link !== undefined && clock.now() - link.sinceMs < FRESH_LINK_MS)
  }

  /** One message to each relay, which hands it to the minions named. */
  #handOver(keys: Key[], envelopeFor: (keys: Key[]) => Envelope): void {
    const byNode = new Map<Key, Key[]>()
    for (const key of keys) for (const { node } of this.#presence.links(key)) append(byNode, node, key)
    for (const [node, linked] of byNode) {
      for (const some of batches(linked, NAMES_PER_MESSAGE))
        this.#router.send(
          node,
          { type: 'offer', signed: this.#host.membership.sign('envelope', envelopeFor(some)) },
          some,
        )
    }
  }

  #envelope(job: Job, { startByMs, cancel }: Offer, keys: Key[], stream: boolean): Envelope {
    const { boot } = this.#host
    const { jid, user, depth, issuer } = job
    const windowMs = job.timeoutMs + (job.fanOutMs ?? 0)
    const work = cancel === null ? { calls: job.calls, cancel } : { calls: [], cancel: { issuer, reason: cancel } }
    return {
      jid,
      targets: shortNames(keys),
      boot,
      startByMs,
      windowMs,
      user,
      depth,
      stream,
      ...(job.git && { revision: job.git.id }),
      ...this.#guards.fence(keys),
      ...(job.retry && { retry: job.retry }),
      ...work,
    }
  }

  #sendAcks(): void {
    const { membership, boot, clock } = this.#host
    const mark = this.#guards.mark()
    const alike = groupBy(this.#receipts.splice(0), ({ jid, path }) => jid + path.join())
    for (const receipts of alike.values()) {
      for (const some of batches(receipts, NAMES_PER_MESSAGE)) {
        const [{ jid, path } = { jid: '', path: [] }] = some
        const keys = some.map(({ key }) => key)
        const signed = membership.sign('ack', {
          jid,
          targets: shortNames(keys),
          boot,
          nowMs: clock.now(),
          ...(mark && { mark }),
        })
        this.#router.sendAlong(path.toReversed(), { type: 'ack', signed }, keys)
      }
    }
  }
}
