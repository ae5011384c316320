import { limits } from '../../base/limits.ts'
import type { Backlogs } from '../../inventory/backlogs.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Key } from '../../protocol/names.ts'
import type { Report, Signed } from '../../protocol/statements.ts'

type Services = Pick<AgentContext, 'clock' | 'links' | 'membership'>

interface Arrival {
  signed: Signed
  path: Key[]
  atMs: number
}

type Taker = (signed: Signed, report: Report, path: Key[]) => void

/** Signature checks share the thread pool with the store's writes, which wait behind this many. */
const CHECKS_AT_ONCE = 128
/** About what a waiting report takes besides its body. */
const ARRIVAL_BYTES = 700

/** Checks reports' signatures on other threads, and hands the genuine ones on in the order in which they came. */
export class ReportChecks {
  readonly #host: Services
  readonly #take: Taker
  readonly #backlogs: Backlogs
  readonly #waiting: Arrival[] = []
  #bytes = 0
  #checking = false

  constructor(host: Services, backlogs: Backlogs, take: Taker) {
    this.#backlogs = backlogs
    this.#host = host
    this.#take = take
  }

  /** A report for which there is no room stays with its minion, which sends it again. */
  add(signed: Signed, path: Key[]): void {
    const atMs = this.#host.clock.now()
    if (this.#bytes > limits.writeBacklogMaxBytes) {
      this.#backlogs.own.shedMs = atMs
      return
    }
    this.#bytes += ARRIVAL_BYTES + signed.body.length
    this.#waiting.push({ signed, path, atMs })
    if (!this.#checking) void this.#check()
  }

  async #check(): Promise<void> {
    const { membership, links } = this.#host
    this.#checking = true
    for (let batch = this.#begin(); batch.arrivals.length > 0; ) {
      const { arrivals } = batch
      this.#backlogs.own.oldestMs = arrivals[0]?.atMs ?? 0
      const reports = await batch.reports
      // The other threads go on to the next batch while this one is taken.
      batch = this.#begin()
      for (const [index, { signed, path }] of arrivals.entries()) {
        const report = reports[index]
        this.#bytes -= ARRIVAL_BYTES + signed.body.length
        if (report && !links.closed && membership.maySign('report', signed.by)) this.#take(signed, report, path)
      }
    }
    this.#backlogs.own.oldestMs = Number.POSITIVE_INFINITY
    this.#checking = false
  }

  #begin(): { arrivals: Arrival[]; reports: Promise<(Report | undefined)[]> } {
    const arrivals = this.#waiting.splice(0, CHECKS_AT_ONCE)
    const reports = Promise.all(arrivals.map(({ signed }) => this.#host.membership.openAside('report', signed)))
    return { arrivals, reports }
  }
}
