import { limits } from '../../base/limits.ts'
import type { Envelope } from '../../protocol/statements.ts'
import type { Write } from '../../store/disk.ts'
import type { Tables } from '../../store/tables.ts'

/**
 * Masters that are cut off from each other, or are asked at the same moment, can each retry one job. Only the host
 * hears of both, so it takes a retry only from a master that knew of the last one that it took.
 */
export class RetryGuard {
  readonly #table: Tables['retried']
  /** By the jid of a family's first job: the last retry that was taken. The oldest family is first. */
  #taken = new Map<string, string>()
  #forgotten: string[] = []

  constructor(tables: Tables) {
    this.#table = tables.retried
  }

  async load(): Promise<void> {
    // No master knows of this replacement jid, so only a retry with `again` gets past it.
    this.#table.repairWith(() => '(its record is damaged)')
    this.#taken = await this.#table.all()
  }

  /** Takes a job, or says why it may not run. */
  take({ jid, retry }: Envelope): string | null {
    if (!retry) return null
    const last = this.#taken.get(retry.first) ?? jid
    if (last !== jid && !retry.again && !retry.after.includes(last))
      return `retry ${last} of the same job came first, and this one's master did not know of it`
    this.#taken.set(retry.first, jid)
    for (const first of this.#taken.keys()) {
      if (this.#taken.size <= limits.retriedJobsMax) break
      if (first === retry.first) continue
      this.#taken.delete(first)
      this.#forgotten.push(first)
    }
    return null
  }

  /** What must be on the disk before this job starts. */
  writes(jid: string): Write[] {
    const stale = this.#forgotten.splice(0).map((first) => this.#table.delete(first))
    for (const [first, last] of this.#taken) if (last === jid) return [...stale, this.#table.put(first, jid)]
    return stale
  }
}
