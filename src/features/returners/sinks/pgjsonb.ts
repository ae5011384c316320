// Salt's tables in PostgreSQL. They have no unique key, so writers take a lock and look for duplicates first.
import type pg from 'pg'
import { formatAddress } from '../../../base/address.ts'
import { formatDuration } from '../../../base/duration.ts'
import { codeOf, messageOf } from '../../../base/errors.ts'
import { limits } from '../../../base/limits.ts'
import type { PostgresSettings } from '../options.ts'
import { marked, storable, toJson } from '../reduce.ts'
import { type Item, Rejection, type Sink } from '../sink.ts'
import { connectPostgres, disconnect } from './postgres-client.ts'

type Of<Kind extends Item['kind']> = Extract<Item, { kind: Kind }>

/** The advisory lock that every master takes: "muster" in ASCII. */
const LOCK = 0x6d7573746572
const FUN_MAX_CHARS = 50
const TAG_MAX_CHARS = 255
/** The key of an event's id within its data, where Salt's index on that column covers it. */
const EVENT_ID = 'muster_id'

/** The SQLSTATE classes for bad data, and for an exceeded limit. */
const DATA_FAULT = /^(22|54)/
/** Matched by message, since its code, XX000, also covers server faults, for which no result may be dropped. */
const TOO_LARGE = /^invalid memory alloc request size/
const ADVICE: Record<string, string> = {
  '28P01': 'Check returner.pgjsonb.user and returner.pgjsonb.pass.',
  '3D000': 'Check returner.pgjsonb.db.',
  '42P01': 'Make the tables with the SQL in docs/integrations.md.',
}

export class Pgjsonb implements Sink {
  readonly address: string
  readonly itemMaxBytes = limits.postgresItemMaxBytes
  readonly #settings: PostgresSettings
  #client: pg.Client | undefined

  constructor(settings: PostgresSettings) {
    this.#settings = settings
    this.address = `${formatAddress(settings)}/${settings.database}`
  }

  async write(items: Item[], timeoutMs: number): Promise<void> {
    let timedOut = false
    let hasSentData = false
    const timer = setTimeout(() => {
      timedOut = true
      this.close()
    }, timeoutMs)
    try {
      const client = await this.#connected()
      await client.query(opening(timeoutMs))
      hasSentData = true
      await insertJobs(
        client,
        items.filter((item) => item.kind === 'job'),
      )
      await insertResults(
        client,
        items.filter((item) => item.kind === 'result'),
      )
      await insertEvents(
        client,
        items.filter((item) => item.kind === 'event'),
      )
      await client.query('COMMIT')
    } catch (error) {
      this.close()
      throw timedOut ? new Error(`no answer within ${formatDuration(timeoutMs)}`) : explained(error, hasSentData)
    } finally {
      clearTimeout(timer)
    }
  }

  close(): void {
    if (this.#client) disconnect(this.#client)
    this.#client = undefined
  }

  async #connected(): Promise<pg.Client> {
    if (this.#client && !this.#client.connection.stream.destroyed) return this.#client
    return connectPostgres(this.#settings, (client) => {
      this.#client = client
    })
  }
}

/**
 * Begins a write. READ COMMITTED lets each statement see what the lock's last holder committed. The timeouts take the
 * lock from a frozen master. Sequential scans are off, so that stale statistics cannot cause one.
 */
function opening(timeoutMs: number): string {
  return `BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL statement_timeout = ${timeoutMs}; SET LOCAL idle_in_transaction_session_timeout = ${timeoutMs};
    SET LOCAL enable_seqscan = off; SET LOCAL jit = off;
    SELECT pg_advisory_xact_lock(${LOCK})`
}

/** A data fault is reported by its code alone, since the server's message may quote the data. */
function explained(error: unknown, hasSentData: boolean): Error {
  const code = codeOf(error) ?? ''
  if (hasSentData && (DATA_FAULT.test(code) || TOO_LARGE.test(messageOf(error))))
    return new Rejection(`PostgreSQL refused it with error ${code}`)
  return new Error([messageOf(error) || code, ...(ADVICE[code] ? [ADVICE[code]] : [])].join('. '))
}

async function insertJobs(client: pg.Client, jobs: Of<'job'>[]): Promise<void> {
  if (jobs.length === 0) return
  await client.query(
    `INSERT INTO jids (jid, load) SELECT job->>'jid', job FROM jsonb_array_elements($1::jsonb) AS job
     ON CONFLICT DO NOTHING`,
    [toJson(jobs.map(({ data }) => storable(data, 'replaced')))],
  )
}

async function insertResults(client: pg.Client, results: Of<'result'>[]): Promise<void> {
  if (results.length === 0) return
  // Looked up by jid alone: the rows of one job are bounded, while those of one minion grow with the history.
  const stored = await client.query<{ id: string }>(
    "SELECT jid || '/' || id AS id FROM salt_returns WHERE jid = ANY($1::varchar[])",
    [[...new Set(results.map(({ jid }) => jid))]],
  )
  const ids = new Set(stored.rows.map(({ id }) => id))
  const rows = results
    .filter(({ jid, minion }) => !ids.has(`${jid}/${minion}`))
    .map(({ fun, atMs, data }) => rowOf(fun, FUN_MAX_CHARS, 'fun', atMs, data))
  if (rows.length === 0) return
  await client.query(
    `INSERT INTO salt_returns (fun, jid, return, id, success, full_ret, alter_time)
     SELECT name, data->>'jid', data->'return', data->>'id', data->>'success', data, at FROM ${ROWS}`,
    [toJson(rows)],
  )
}

async function insertEvents(client: pg.Client, events: Of<'event'>[]): Promise<void> {
  const fresh = events.slice(await storedCount(client, events))
  const [first] = fresh
  if (!first) return
  const rows = fresh.map(({ id, tag, atMs, data }) =>
    rowOf(tag, TAG_MAX_CHARS, 'tag', atMs, new Map(data).set(EVENT_ID, id)),
  )
  await client.query(
    `INSERT INTO salt_events (tag, data, alter_time, master_id) SELECT name, data, at, $2 FROM ${ROWS}`,
    [toJson(rows), first.master],
  )
}

/** How many events are stored already, usually none. One master writes them in order, so those are a prefix. */
async function storedCount(client: pg.Client, events: Of<'event'>[]): Promise<number> {
  let [low, high] = [0, events.length]
  for (let at = 0; low < high; at = Math.floor((low + high) / 2)) {
    const mark = JSON.stringify({ [EVENT_ID]: events[at]?.id })
    const { rowCount } = await client.query('SELECT 1 FROM salt_events WHERE data @> $1::jsonb', [mark])
    if (rowCount) low = at + 1
    else high = at
  }
  return low
}

const ROWS = 'jsonb_to_recordset($1::jsonb) AS batch (name text, at timestamptz, data jsonb)'

/** A row for `ROWS`. `name` is cut to the width of its column. */
function rowOf(name: string, maxChars: number, column: string, atMs: number, data: Item['data']): Item['data'] {
  const chars = [...name]
  const cut = chars.length > maxChars ? [`the ${column} column holds only the start of ${name}`] : []
  const row = storable(new Map([['name', chars.slice(0, maxChars).join('')]]), 'replaced')
  return row.set('at', new Date(atMs).toISOString()).set('data', storable(marked(data, ...cut), 'replaced'))
}
