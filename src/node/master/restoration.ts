// What a master that came from a backup does about all that it may have done since, and no longer knows.
import { messageOf } from '../../core/errors.ts'
import type { Row } from '../../core/history.ts'
import type { Key } from '../../core/names.ts'
import type { Report, Signed } from '../../core/statements.ts'
import { formatJid } from '../../jobs/jid.ts'
import type { Host } from '../host.ts'
import type { Archive } from './archive.ts'
import type { Issuer } from './issuer.ts'

const REASON = 'its master was restored from a backup; it may have run'

export class Restoration {
  /**
   * When it was last restored, or 0. Its serials go on from this number, which is past every one that it had
   * handed out, so those who follow its feed and its events miss nothing new.
   */
  atMs = 0
  readonly #host: Host
  readonly #archive: Archive

  constructor(host: Host, archive: Archive) {
    this.#host = host
    this.#archive = archive
  }

  async load(): Promise<void> {
    this.atMs = (await this.#host.tables.counters.get('restored')) ?? 0
  }

  /** At the first start after a restore, closes this master's open jobs before anything can send them. */
  async settle(): Promise<void> {
    const { tables, membership, journal, log } = this.#host
    if (!(await tables.counters.get('unsettled'))) return
    for (const jid of (await tables.open.all()).keys()) {
      const [job, before] = await Promise.all([tables.jobs.get(jid), tables.progress.get(jid)])
      if (job?.issuer !== membership.key || !before) continue
      const counts = { ...before.counts }
      const rows: Row[] = []
      // Even a queued target may have had its turn since the backup.
      for await (const page of this.#archive.rows(jid)) {
        for (const row of page.filter(({ open }) => open)) {
          counts[row.outcome] = (counts[row.outcome] ?? 0) - 1
          counts.lost = (counts.lost ?? 0) + 1
          rows.push({ ...row, outcome: 'lost', reason: REASON, open: false, revision: row.revision + 1 })
        }
      }
      const progress = { ...before, counts, open: false, revision: before.revision + 1 }
      await this.#archive.record([{ job, isNew: false, progress, rows }], 'commit')
    }
    await journal.commit([tables.counters.delete('unsettled')], true)
    log.warn({}, 'restored from a backup: open jobs are closed as lost, and later revocations must be repeated')
  }

  predates(jid: string): boolean {
    return this.atMs > 0 && jid < formatJid(this.atMs, 0)
  }

  /** A result that a minion still holds replaces `lost`, and only then is acknowledged. */
  takeLate(issuer: Issuer, signed: Signed, report: Report, via: string[], path: Key[]): void {
    const { tables, membership, log } = this.#host
    const amend = async (): Promise<void> => {
      const job = report.outcome !== 'running' && report.started ? await tables.jobs.get(report.jid) : undefined
      if (job) await issuer.hearTaken(job, membership.idOf(signed.by), signed, report, via)
      issuer.report(signed, report, via, path)
    }
    this.#archive
      .exclusively(amend)
      .catch((error) => log.warn({ cause: messageOf(error) }, 'cannot take a late result'))
  }
}
