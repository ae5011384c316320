import { batches } from '../../base/batches.ts'
import { every } from '../../base/clock.ts'
import { limits } from '../../base/limits.ts'
import { RECORD_EXTRA_BYTES, type VerifiedRecord } from '../../fleet/roster.ts'
import { differingBuckets, inBuckets, summarise } from '../../fleet/roster-summary.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Link } from '../links/link.ts'
import type { Router } from './router.ts'

type Services = Pick<AgentContext, 'clock' | 'links' | 'membership'>

/** A periodic comparison catches what flooding missed, such as a record that came before its signer's grant. */
const COMPARE_EVERY_MS = 60_000
/** Each record costs its receiver a signature check, and it must keep up its heartbeats meanwhile. */
const RECORDS_BYTES = limits.frameMaxBytes / 32

export function sendRecords(link: Link, records: VerifiedRecord[]): void {
  for (const some of batches(records, RECORDS_BYTES, ({ signed }) => signed.body.length + RECORD_EXTRA_BYTES)) {
    link.send({ type: 'records', records: some.map(({ signed }) => signed) })
  }
}

/** Keeps the roster the same on every master and relay: new records are flooded, and peers compare what they hold. */
export class RosterExchange {
  readonly #host: Services
  readonly #introduced = new WeakSet<Link>()
  #summary: Uint8Array | undefined

  /** `introduced` is called once for each link, after the peer has been sent the records that it lacked. */
  constructor(host: Services, router: Router, introduced: (link: Link) => void) {
    this.#host = host
    const { links, membership, clock } = host
    membership.onChange((added, source) => {
      this.#summary = undefined
      for (const link of router.peers.values()) if (link.remote !== source) sendRecords(link, added)
    })
    links.on('roster-digests', ({ digests }, link) => {
      const buckets = differingBuckets(this.#digests(), digests)
      const held = inBuckets(membership.roster.records(), buckets)
      link.send({ type: 'roster-holds', buckets, digests: held.map(({ digest }) => digest) })
    })
    links.on('roster-holds', ({ buckets, digests }, link) => {
      const held = new Set(digests)
      sendRecords(
        link,
        inBuckets(membership.roster.records(), buckets).filter(({ digest }) => !held.has(digest)),
      )
      if (this.#introduced.has(link)) return
      this.#introduced.add(link)
      // Only with those records can the peer check the adverts' signatures.
      router.sendAdverts(link)
      introduced(link)
    })
    every(clock, COMPARE_EVERY_MS, () => {
      for (const link of router.peers.values()) this.compare(link)
    })
  }

  compare(link: Link): void {
    link.send({ type: 'roster-digests', digests: this.#digests() })
  }

  #digests(): Uint8Array {
    this.#summary ??= summarise(this.#host.membership.roster.records())
    return this.#summary
  }
}
