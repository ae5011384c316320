// A master's large results: a folder for each job, and in it a file for each minion.
import { readdir, rm, stat, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { every } from '../../base/clock.ts'
import { MusterError, messageOf } from '../../base/errors.ts'
import { governs } from '../../fleet/authority.ts'
import { readStatement } from '../../fleet/signing.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { ResultStore } from '../../net/bulk/bulk.ts'
import type { Transfers } from '../../net/bulk/transfers.ts'
import { DRAFT_PREFIX, writeDurably } from '../../os/files/content.ts'
import { makeDirectories } from '../../os/files/directories.ts'
import type { Row } from '../../protocol/history.ts'
import { masterNumberOf } from '../../protocol/jid.ts'
import type { Content, Key } from '../../protocol/names.ts'
import { rowKey } from '../../store/tables.ts'

type Services = Pick<AgentContext, 'clock' | 'links' | 'log' | 'membership' | 'settings' | 'tables'>

interface Result {
  jid: string
  minion: Key
  content: Content
}

/** An empty file with this ending marks a result that another master has and this one lacks. */
const WANTED = '.wanted'
const CATCH_UP_EVERY_MS = 10_000

function resultOf(jid: string, { report }: Row): Result | undefined {
  const content = report && readStatement('report', report).spooled
  return report && content ? { jid, minion: report.by, content } : undefined
}

export class DiskResults implements ResultStore {
  readonly #host: Services
  readonly #transfers: Transfers
  readonly #dir: string
  readonly #stopped: AbortSignal
  readonly #bytesByJob = new Map<string, number>()
  /** The results that this master lacks, by the path that each will have. */
  readonly #wanted = new Map<string, Result>()
  readonly #flights = new Map<string, Promise<void>>()
  /** `jid minion` of each report whose result is being pulled. */
  readonly #collecting = new Set<string>()
  #catchingUp = false

  constructor(host: Services, transfers: Transfers, stopped: AbortSignal) {
    this.#host = host
    this.#transfers = transfers
    this.#dir = join(host.settings.dataDir, 'results')
    this.#stopped = stopped
    every(host.clock, CATCH_UP_EVERY_MS, () => void this.#catchUp())
  }

  get bytes(): number {
    return [...this.#bytesByJob.values()].reduce((sum, bytes) => sum + bytes, 0)
  }

  async load(): Promise<void> {
    for (const jid of await readdir(this.#dir).catch(() => [])) {
      if (!(await this.#host.tables.jobs.get(jid))) await this.delete(jid)
      for (const name of await readdir(join(this.#dir, jid)).catch(() => [])) {
        const [minion = '', hash = '', size] = name.split('.')
        const result = { jid, minion, content: { hash, size: Number(size) } }
        if (name.startsWith(DRAFT_PREFIX)) await rm(join(this.#dir, jid, name))
        else if (name.endsWith(WANTED)) this.#wanted.set(this.#pathOf(result), result)
        else this.#count(result)
      }
    }
  }

  async find(result: Result): Promise<string | null> {
    const path = this.#pathOf(result)
    return (await stat(path).catch(() => null))?.size === result.content.size ? path : null
  }

  /** The file that holds a target's return. If it is not here yet, it is fetched from another master. */
  async open(jid: string, id: string): Promise<{ path: string; content: Content }> {
    const row = await this.#host.tables.rows.get(rowKey(jid, id))
    const result = row && resultOf(jid, row)
    if (!result)
      throw new MusterError('failed', `job ${jid} has no large return of ${id}. It may be past its retention.`)
    if (await this.#fromMasters(result)) return { path: this.#pathOf(result), content: result.content }
    throw new MusterError('failed', 'it is not on this master, nor on one in reach')
  }

  async collect(jid: string, minion: Key, content: Content, path: Key[]): Promise<boolean> {
    const { tables, membership, log } = this.#host
    const name = `${jid} ${minion}`
    if (this.#collecting.has(name)) return false
    this.#collecting.add(name)
    try {
      const row = await tables.rows.get(rowKey(jid, membership.idOf(minion)))
      const wanted = row?.key === minion && (row.open || resultOf(jid, row)?.content.hash === content.hash)
      if (wanted) await this.#pull({ jid, minion, content }, minion, path.toReversed())
      // With no row, the minion is told to try again: another master's job may not have been replicated here yet.
      return row !== undefined || this.#isOrphan(jid)
    } catch (error) {
      log.warn({ jid, id: membership.idOf(minion), cause: messageOf(error) }, 'cannot take a large result yet')
      return false
    } finally {
      this.#collecting.delete(name)
    }
  }

  collectScheduled(jid: string, minion: Key, content: Content, path: Key[]): Promise<boolean> {
    const { membership, log } = this.#host
    return this.#pull({ jid, minion, content }, minion, path.toReversed()).then(
      () => true,
      (error) => {
        log.warn({ jid, id: membership.idOf(minion), cause: messageOf(error) }, 'cannot take a large result yet')
        return false
      },
    )
  }

  async replicate(jid: string, rows: Row[]): Promise<void> {
    for (const result of rows.flatMap((row) => resultOf(jid, row) ?? [])) {
      if (await this.find(result)) continue
      const path = this.#pathOf(result)
      await makeDirectories(dirname(path), 0o700)
      await writeFile(path + WANTED, '')
      this.#wanted.set(path, result)
    }
    void this.#catchUp()
  }

  async delete(jid: string): Promise<void> {
    for (const [path, result] of this.#wanted) if (result.jid === jid) this.#wanted.delete(path)
    await rm(join(this.#dir, jid), { recursive: true, force: true })
    this.#bytesByJob.delete(jid)
  }

  /** Whether no row of the job can arrive any more: this master issued it, or its issuer is revoked. */
  #isOrphan(jid: string): boolean {
    const { roster, self } = this.#host.membership
    const number = masterNumberOf(jid)
    const live = roster.masters().some(({ master }) => master?.number === number)
    return number === self?.master?.number || (roster.masterNumbers().has(number) && !live)
  }

  async #catchUp(): Promise<void> {
    if (this.#catchingUp) return
    this.#catchingUp = true
    for (const [path, result] of this.#wanted) {
      if (!(await this.#fromMasters(result))) continue
      this.#wanted.delete(path)
      await rm(path + WANTED, { force: true }).catch(() => {})
    }
    this.#catchingUp = false
  }

  async #fromMasters(result: Result): Promise<boolean> {
    const { links, membership, log } = this.#host
    const site = membership.grant(result.minion)?.site ?? null
    for (const { kind, remote } of links.all()) {
      if (kind !== 'master' || !governs(membership.grant(remote), site)) continue
      await this.#pull(result, remote, [membership.key]).catch((error) =>
        log.debug({ jid: result.jid, peer: membership.idOf(remote), cause: messageOf(error) }, 'cannot copy a result'),
      )
    }
    return (await this.find(result)) !== null
  }

  async #pull(result: Result, holder: Key, way: Key[]): Promise<void> {
    if (await this.find(result)) return
    const { jid, minion, content } = result
    const path = this.#pathOf(result)
    const land = async (): Promise<void> => {
      const source = { type: 'result', jid, minion } as const
      await writeDurably(path, this.#transfers.pull({ holder, content, source }, way, this.#stopped))
      this.#count(result)
    }
    const flight = this.#flights.get(path) ?? land().finally(() => this.#flights.delete(path))
    this.#flights.set(path, flight)
    await flight
  }

  #count({ jid, content }: Result): void {
    this.#bytesByJob.set(jid, (this.#bytesByJob.get(jid) ?? 0) + content.size)
  }

  /** Safe as a path: each part has passed a schema that allows only letters, digits, `_` and `-`. */
  #pathOf({ jid, minion, content }: Result): string {
    return join(this.#dir, jid, `${minion}.${content.hash}.${content.size}`)
  }
}
