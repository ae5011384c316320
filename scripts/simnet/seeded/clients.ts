import { setMaxListeners } from 'node:events'
import { MusterError } from '../../../src/base/errors.ts'
import type { Reply, Request } from '../../../src/features/control.ts'
import type { TargetView } from '../../../src/protocol/control/views.ts'
import { isFinal } from '../../../src/protocol/outcome.ts'
import type { JobRecord, Ledger } from './ledger.ts'
import type { Life } from './life.ts'
import type { Machine } from './machine.ts'
import { checkShown } from './run-checks.ts'
import type { Stage } from './stage.ts'
import { describeOutcome } from './transcript.ts'

/** Makes control requests, and holds every reply against the ledger. */
export class Clients {
  readonly #stage: Stage
  readonly #ledger: Ledger
  readonly #machines: Machine[]
  readonly #neverAborted = new AbortController().signal
  readonly #waiting = new Set<{ life: Life; text: string }>()

  constructor(stage: Stage, ledger: Ledger, machines: Machine[]) {
    this.#stage = stage
    this.#ledger = ledger
    this.#machines = machines
    setMaxListeners(0, this.#neverAborted)
  }

  /** A request that a running agent has yet to finish. */
  unanswered(): string | undefined {
    return [...this.#waiting].find(({ life }) => life.alive)?.text
  }

  /** Resolves to the replies, or to null if the master is down or declines. It never does if the master dies. */
  async ask(master: Machine, request: Request): Promise<Reply[] | null> {
    const { node, life } = master
    if (!node || !life) return null
    let job = 'jid' in request ? this.#ledger.jobs.get(request.jid) : undefined
    const before = new Map([...(job?.targets.values() ?? [])].map(({ id, shown }) => [id, shown.get(master)]))
    const waiting = { life, text: `${request.type} ${job?.jid ?? ''} on ${master.id}` }
    const replies: Reply[] = []
    this.#waiting.add(waiting)
    try {
      for await (const reply of node.control<Reply>(request, this.#neverAborted)) {
        replies.push(reply)
        if (reply.type === 'job') job = this.#named(reply.job.jid)
        if (reply.type !== 'targets' || !job) continue
        for (const view of reply.targets) {
          this.#shown(master, job, view, before.get(view.id))
          before.set(view.id, view)
        }
      }
      if (request.type === 'exec' && !request.detach && job && before.size < job.targets.size) {
        this.#stage.violate(`exec of ${job.jid} ended, and had shown only ${[...before.keys()].join()}`)
      }
      return replies
    } catch (error) {
      if (error instanceof MusterError) this.#stage.say?.(master.id, `declines ${request.type}: ${error.message}`)
      else this.#stage.timeline.fail(error)
      return null
    } finally {
      this.#waiting.delete(waiting)
    }
  }

  #named(jid: string): JobRecord | undefined {
    const job = this.#ledger.jobs.get(jid)
    if (!job) this.#stage.violate(`${jid} was shown before it was on its issuer's disk`)
    return job
  }

  #shown(master: Machine, job: JobRecord, view: TargetView, before: TargetView | undefined): void {
    const target = job.targets.get(view.id)
    const text = (): string => `${job.jid} on ${view.id} as ${describeOutcome(view)}`
    const minion = this.#machines.find(({ id }) => id === view.id)
    const problem = target ? checkShown(target, view, before, minion) : 'but it is no target'
    if (problem) this.#stage.violate(`${master.id} showed ${text()}, ${problem}`)
    if (!target) return
    const last = target.shown.get(master)
    if (last?.outcome !== view.outcome) this.#stage.say?.(master.id, `shows ${text()}`)
    if (last?.outcome !== view.outcome && !target.final) this.#stage.tally.count(view.outcome)
    if (!last || !isFinal(last.outcome)) target.shown.set(master, view)
    if (isFinal(view.outcome)) target.final ??= view
  }
}
