import { limits } from '../../base/limits.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { RecentJob } from '../../protocol/inbox-entry.ts'
import type { Key } from '../../protocol/names.ts'
import type { Envelope, Report } from '../../protocol/statements.ts'
import type { Write } from '../../store/disk.ts'
import { encodeValue } from '../../value/codec.ts'
import { makeReport } from '../reports.ts'

type Services = Pick<AgentContext, 'clock' | 'tables'>

const VALUE_MAX_BYTES = 4096
const ABRIDGED = encodeValue('[a long result: see it on a master]')

export function isAbridged({ value }: Report): boolean {
  return value !== null && Buffer.compare(value, ABRIDGED) === 0
}

/** The last jobs that came to this minion, for an operator who is logged in on it. */
export class RecentJobs {
  readonly #host: Services
  #jobs = new Map<string, RecentJob>()
  #unsaved = new Set<string>()

  constructor(host: Services) {
    this.#host = host
  }

  list(): RecentJob[] {
    return [...this.#jobs.values()].reverse()
  }

  async load(): Promise<void> {
    this.#jobs = await this.#host.tables.recent.all()
  }

  offered({ jid, calls, user }: Envelope, issuer: Key): void {
    if (this.#jobs.has(jid) || calls.length === 0) return
    const atMs = Math.max(0, Math.floor(this.#host.clock.wall()))
    this.#jobs.set(jid, {
      issuer,
      functions: calls.map(({ fun }) => fun),
      user,
      atMs,
      report: makeReport(jid, 'running'),
    })
    this.#unsaved.add(jid)
    for (const old of this.#jobs.keys()) {
      if (this.#jobs.size <= limits.recentJobsMax) break
      this.#jobs.delete(old)
      this.#unsaved.add(old)
    }
  }

  /** A job's first final report stands: a later one only answers a replay. */
  reported({ whole: _, ...report }: Report): void {
    const job = this.#jobs.get(report.jid)
    if (job?.report.outcome !== 'running') return
    const long = report.value !== null && report.value.length > VALUE_MAX_BYTES
    job.report = long ? { ...report, value: ABRIDGED } : report
    this.#unsaved.add(report.jid)
  }

  /** The unsaved changes, to go with a write that is made anyway. */
  writes(): Write[] {
    const table = this.#host.tables.recent
    const jids = [...this.#unsaved]
    this.#unsaved = new Set()
    return jids.map((jid) => {
      const job = this.#jobs.get(jid)
      return job ? table.put(jid, job) : table.delete(jid)
    })
  }
}
