// Masters copy each other's audit records, so that any of them answers for all, also for one that is gone.

import { Mutex } from 'async-mutex'
import { sleep } from '../../base/clock.ts'
import { mayServe } from '../../jobs/master/feed.ts'
import { ENTRY_MAX_BYTES } from '../../jobs/master/job-store.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Hub } from '../../net/hub/hub.ts'
import type { Link } from '../../net/links/link.ts'
import type { AuditRecord } from '../../protocol/audit.ts'
import type { MessageOf } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import { feedKey } from '../../store/tables.ts'
import { type Audit, recordBytes } from './trail.ts'

export class AuditExchange {
  readonly #host: AgentContext
  readonly #audit: Audit
  readonly #pulls = new WeakMap<Link, MessageOf<'audit-pull'>>()
  /** Two links may bring the same records, so one lot is stored at a time. */
  readonly #storing = new Mutex()

  constructor(host: AgentContext, hub: Hub, audit: Audit) {
    this.#host = host
    this.#audit = audit
    hub.onMasterLink((link) => this.#pull(link))
    host.links.on('audit-pull', (pull, link) => {
      this.#pulls.set(link, pull)
      this.#serve(pull, link).catch(() => link.close('refused', 'was ended as the store cannot be read'))
    })
    host.links.on('audit-records', (message, link) => {
      const stored = this.#storing.runExclusive(() => this.#store(message, link)).catch(() => {})
      // A pause gathers the next records into one message. It also paces the tries at those that were not taken.
      void stored.then(() => sleep(host.clock, PAUSE_MS)).then(() => this.#pull(link))
    })
  }

  #pull(link: Link): void {
    const serials = [...this.#audit.heads].map(([origin, { serial }]): [Key, number] => [origin, serial])
    if (!link.end) link.send({ type: 'audit-pull', serials })
  }

  /** Answers as soon as there is something to send. */
  async #serve(pull: MessageOf<'audit-pull'>, link: Link): Promise<void> {
    const { membership, journal } = this.#host
    const theirs = new Map(pull.serials)
    while (!link.end && this.#pulls.get(link) === pull) {
      const { self, roster } = membership
      const client = roster.grant(link.remote)
      if (!self || !client) return
      const ahead = [...this.#audit.heads].find(
        ([origin, { serial }]) =>
          serial > (theirs.get(origin) ?? 0) && origin !== client.key && mayServe(roster, self, client, origin),
      )
      if (!ahead) {
        await this.#audit.grown.wait(60_000)
        continue
      }
      const [origin, { serial }] = ahead
      // The head may be ahead of the disk, or stand for a record whose write failed.
      await journal.commit([], false).catch(() => {})
      const records = await this.#read(origin, theirs.get(origin) ?? 0)
      if (records.length > 0) return link.send({ type: 'audit-records', origin, records })
      theirs.set(origin, serial)
    }
  }

  async #read(origin: Key, after: number): Promise<AuditRecord[]> {
    const records: AuditRecord[] = []
    let bytes = 0
    for await (const [, record] of this.#host.tables.audit.entries({
      under: `${origin}/`,
      after: feedKey(origin, after),
    })) {
      records.push(record)
      bytes += recordBytes(record)
      if (bytes > ENTRY_MAX_BYTES) break
    }
    return records
  }

  async #store({ origin, records }: MessageOf<'audit-records'>, link: Link): Promise<void> {
    const { membership, tables, journal } = this.#host
    const { self, roster } = membership
    const server = roster.grant(link.remote)
    const author = roster.everMaster(origin)
    if (!self || !server || !author || origin === self.key || !mayServe(roster, server, self, origin)) return
    let head = this.#audit.heads.get(origin) ?? { serial: 0, totalBytes: 0 }
    // The master's name and the sizes are worked out here, so that no master can pose as another or pass the limit.
    const writes = records.flatMap((record) => {
      if (record.serial <= head.serial) return []
      head = { serial: record.serial, totalBytes: head.totalBytes + recordBytes(record) }
      return tables.audit.put(feedKey(origin, record.serial), { ...record, ...head, master: author.id })
    })
    if (writes.length === 0) return
    await journal.commit([...writes, tables.auditHeads.put(origin, head)], false)
    this.#audit.heads.set(origin, head)
    this.#audit.grown.notify()
  }
}

const PAUSE_MS = 250
