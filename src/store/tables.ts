// The layout of the store: format 1.

import * as v from 'valibot'
import { Credential, User } from '../protocol/accounts.ts'
import { AuditHead, AuditRecord } from '../protocol/audit.ts'
import { AcceptedGrains, WaitingGrains } from '../protocol/held-grains.ts'
import { FeedEntry, Job, Progress, Row } from '../protocol/history.ts'
import { InboxEntry, RecentJob } from '../protocol/inbox-entry.ts'
import { LastSeen, PendingKey } from '../protocol/last-seen.ts'
import { Bytes, Count } from '../protocol/names.ts'
import { HeldRun } from '../protocol/scheduled-run.ts'
import { Report, Signed, STATEMENTS, type Statements } from '../protocol/statements.ts'
import { ClockOffset, Mark, OwnLineage, Tenant } from '../protocol/tenancy.ts'
import { decode, decodeValue } from '../value/codec.ts'
import { Damage } from './damage.ts'
import type { Disk } from './disk.ts'
import { EventTables } from './event-tables.ts'
import { ReturnerCursor } from './returner-cursor.ts'
import { Table } from './table.ts'

// These schemas also check a record's encoded parts, so that damage inside one is found.
const WholeRow = v.pipe(
  Row,
  v.check(({ report }) => holds(Report, report)),
)
const WholeRun = v.pipe(
  HeldRun,
  v.check(({ numbering }) => holds(STATEMENTS.numbering, numbering)),
)
const EncodedValue = v.pipe(
  Bytes,
  v.check((bytes) => decodeValue(bytes) !== undefined),
)

export class Tables {
  readonly damage: Damage | undefined
  /** By `sortable(order)`. The first is the founding record. */
  readonly roster: Table<Signed>
  /** A second copy of `roster`, for when one of the two is damaged */
  readonly rosterCopy: Table<Signed>
  /** By `sortable(order)`: the roster's records of kinds that this release does not know */
  readonly unknownRecords: Table<Signed>
  readonly events: EventTables
  /** By a master's key */
  readonly marks: Table<Mark>

  // On a minion
  /** By jid */
  readonly inbox: Table<InboxEntry>
  /** By jid: the output so far of a running job */
  readonly output: Table<string>
  /** By jid */
  readonly recent: Table<RecentJob>
  /** By a job's jid: the last retry of it, or of its retries, that started here */
  readonly retried: Table<string>
  /** Under `grains`: the serial and digest of the grains last sent to the masters */
  readonly told: Table<{ serial: number; digest: string }>
  /** Under `mine`, `schedule` and `pillar-schedule`: this host's own, encoded */
  readonly own: Table<Uint8Array>
  /** By the minion's own number for the run */
  readonly scheduled: Table<HeldRun>
  /** By `sortable(order)`: revocations that are no part of its roster, kept for a master that is restored */
  readonly revocationCopies: Table<Signed>
  /** Under `own` */
  readonly lineage: Table<OwnLineage>
  /** By a master's key */
  readonly clockOffsets: Table<ClockOffset>

  // On a master
  /** By jid */
  readonly jobs: Table<Job>
  /** By jid: the true arguments of this master's own jobs that are stored masked, encrypted */
  readonly arguments: Table<Uint8Array>
  /** By jid */
  readonly progress: Table<Progress>
  /** By `rowKey` */
  readonly rows: Table<Row>
  /** By jid: the jobs that have open targets */
  readonly open: Table<true>
  /** By `retryKey`: the jid of the job that it retries */
  readonly retries: Table<string>
  /** By `feedKey` */
  readonly feed: Table<FeedEntry>
  /** By a master's key: how much of its feed is here */
  readonly serials: Table<number>
  /** By jid: who cancelled another master's job here, until that master confirms */
  readonly cancels: Table<string>
  /**
   * Under `jid`: the time in the last jid issued. Under `restored`: when this master was restored or rolled back. Under
   * `void`: the time before which its jobs are given up. Under `unsettled`: 1 until that is done.
   */
  readonly counters: Table<number>
  /** By key */
  readonly grains: Table<Signed>
  /** By key */
  readonly mine: Table<Signed>
  /** By key, on a site master: what its site may read of another site's minion */
  readonly mineExtracts: Table<Statements['mine']>
  /** By key */
  readonly acceptedGrains: Table<AcceptedGrains>
  /** By key */
  readonly waitingGrains: Table<WaitingGrains>
  /** By key */
  readonly lastSeen: Table<LastSeen>
  /** By key */
  readonly tenants: Table<Tenant>
  /** By `sortable(life)`: the serial of its feed at which that life of this master ended */
  readonly lives: Table<number | null>
  /** By key */
  readonly pending: Table<PendingKey>
  /** By name */
  readonly users: Table<User>
  /** By the hash of a session's or a token's secret */
  readonly credentials: Table<Credential>
  /** By `feedKey` */
  readonly audit: Table<AuditRecord>
  /** By a master's key */
  readonly auditHeads: Table<AuditHead>
  /** By a returner's name */
  readonly returners: Table<ReturnerCursor>

  constructor(disk: Disk) {
    this.roster = new Table(disk, 'roster', Signed)
    this.rosterCopy = new Table(disk, 'roster-copy', Signed)
    this.unknownRecords = new Table(disk, 'unknown-record', Signed)
    this.damage = disk instanceof Damage ? disk : undefined
    this.events = new EventTables(disk)
    this.inbox = new Table(disk, 'inbox', InboxEntry)
    this.output = new Table(disk, 'output', v.string())
    this.recent = new Table(disk, 'recent', RecentJob)
    this.retried = new Table(disk, 'retried', v.string())
    this.told = new Table(disk, 'told', v.object({ serial: Count, digest: v.string() }))
    this.jobs = new Table(disk, 'job', Job)
    this.arguments = new Table(disk, 'arguments', Bytes)
    this.progress = new Table(disk, 'progress', Progress)
    this.rows = new Table(disk, 'row', WholeRow)
    this.open = new Table(disk, 'open', v.literal(true))
    this.retries = new Table(disk, 'retry', v.string())
    this.feed = new Table(disk, 'feed', FeedEntry)
    this.serials = new Table(disk, 'serial', Count)
    this.cancels = new Table(disk, 'cancel', v.string())
    this.counters = new Table(disk, 'counter', Count)
    this.grains = new Table(disk, 'grains', Signed)
    this.mine = new Table(disk, 'mine', Signed)
    this.own = new Table(disk, 'own', EncodedValue)
    this.scheduled = new Table(disk, 'scheduled', WholeRun)
    this.mineExtracts = new Table(disk, 'mine-extract', STATEMENTS.mine)
    this.acceptedGrains = new Table(disk, 'accepted-grains', AcceptedGrains)
    this.waitingGrains = new Table(disk, 'waiting-grains', WaitingGrains)
    this.revocationCopies = new Table(disk, 'revocation-copy', Signed)
    this.lastSeen = new Table(disk, 'sighting', LastSeen)
    this.tenants = new Table(disk, 'tenant', Tenant)
    this.lives = new Table(disk, 'life', v.nullable(Count))
    this.marks = new Table(disk, 'mark', Mark)
    this.lineage = new Table(disk, 'lineage', OwnLineage)
    this.clockOffsets = new Table(disk, 'lead', ClockOffset)
    this.pending = new Table(disk, 'pending', PendingKey)
    this.users = new Table(disk, 'user', User)
    this.credentials = new Table(disk, 'pass', Credential)
    this.audit = new Table(disk, 'audit', AuditRecord)
    this.auditHeads = new Table(disk, 'audit-head', AuditHead)
    this.returners = new Table(disk, 'returner', ReturnerCursor)
  }
}

/** Whether the signed statement fits the schema. Throws if it is not even CBOR. */
function holds(schema: v.GenericSchema, signed: Signed | null): boolean {
  return signed === null || v.is(schema, decode(signed.body))
}

export function sortable(count: number): string {
  return String(count).padStart(14, '0')
}

export function rowKey(jid: string, id: string): string {
  return `${jid}/${id}`
}

export function retryKey(first: string, jid: string): string {
  return `${first}/${jid}`
}

export function feedKey(origin: string, serial: number): string {
  return `${origin}/${sortable(serial)}`
}
