// Once nothing fails any more: every outcome settles, the masters agree, and nothing is left on the minions.
import type { TargetView } from '../../../src/protocol/control/views.ts'
import { isFinal } from '../../../src/protocol/outcome.ts'
import { checkAwareness, checkRevocations } from './copy-checks.ts'
import type { Fleet } from './fleet.ts'
import { governs, isFleetMaster, stranded } from './layout.ts'
import type { JobRecord, TargetRecord } from './ledger.ts'
import type { Machine } from './machine.ts'
import type { Operator } from './operator.ts'
import { isSameOutcome, isUnaware } from './run-checks.ts'
import type { SharedData } from './shared-data.ts'
import { Violation } from './stage.ts'
import { describeOutcome } from './transcript.ts'

/** Room for a rollout of long jobs one at a time, and for several of the longest back-off. */
const SETTLE_MAX_MS = 15 * 60_000
const LOOK_EVERY_MS = 3000
/** A link that died silently as the faults ended is found by then, and the fleet has linked up again. */
const RELINK_MAX_MS = 60_000

export class Settlement {
  readonly #fleet: Fleet
  readonly #operator: Operator
  readonly #data: SharedData

  constructor(fleet: Fleet, operator: Operator, data: SharedData) {
    this.#data = data
    this.#fleet = fleet
    this.#operator = operator
  }

  /** Throws a `Violation` if the fleet does not come to rest. */
  async await(): Promise<void> {
    const { stage, transfers } = this.#fleet
    await this.#until(SETTLE_MAX_MS, async () => this.#unrest() ?? (await this.#disagreement()))
    await this.#until(SETTLE_MAX_MS, async () => transfers.unfinished() ?? this.#data.disagreement(this.#members()))
    const master = stage.dice.pick(this.#masters())
    await this.#until(RELINK_MAX_MS, () => this.#silence(master))
    if (!stage.dice.chance(0.1)) return
    const fetchFile = () => transfers.start(master, this.#members()).then((failure) => ({ failure }))
    await this.#until(RELINK_MAX_MS, async () => (await this.#answer(fetchFile()))?.failure ?? transfers.unfinished())
  }

  async #until(maxMs: number, look: () => Promise<string | undefined>): Promise<void> {
    const { stage } = this.#fleet
    for (const endMs = stage.nowMs + maxMs; ; await stage.timeline.run(LOOK_EVERY_MS)) {
      const problem = await look()
      if (problem === undefined) return
      if (stage.nowMs >= endMs) throw new Violation(`${problem}, ${maxMs / 1000} s after the faults ended`)
    }
  }

  #members(): Machine[] {
    return this.#fleet.machines.filter((machine) => !this.#fleet.isRevoked(machine))
  }

  #masters(): Machine[] {
    return this.#members().filter(({ plan }) => plan.roles.includes('master'))
  }

  /** What can be seen without asking anyone. It also does an operator's part in ending the trouble. */
  #unrest(): string | undefined {
    const { ledger, clients } = this.#fleet
    const members = this.#members()
    // A `key -d` that a crash cut short may have reached only the host itself, or left it behind a revoked relay.
    const behind = stranded(members.map(({ plan }) => plan))
    for (const host of members.filter(({ plan }) => plan.doomed)) {
      if (behind.includes(host.plan) || (host.node && !host.node.membership.self)) this.#operator.revoke(host)
    }
    const jobs = [...ledger.jobs.values()].filter(({ issuer }) => members.includes(issuer))
    for (const job of jobs) {
      const paused = job.issuer.node?.master?.issuer.dispatchOf(job.jid)?.progress.paused
      if (paused) this.#operator.steer(job.issuer, job, 'resume')
    }
    const open = jobs.flatMap(({ targets }) => [...targets.values()]).find(({ job, row }) => row.open && !job.forgotten)
    if (open) return `${open.name} is still ${describeOutcome(open.row)}`
    for (const { id, node, disk } of members) {
      if (!node) return `${id} has not started`
      if (node.minion?.outbox.size) return `${id} still has a report in its outbox`
      for (const key of disk.current.keys()) if (/^(inbox|output|cancel)\//.test(key)) return `${id} still holds ${key}`
    }
    for (const master of this.#masters()) {
      const problem = checkAwareness(master, members) ?? checkRevocations(master, members)
      if (problem) return problem
    }
    const request = clients.unanswered()
    return request ? `${request} has not ended` : ledger.isIdle ? undefined : 'a job still runs'
  }

  async #disagreement(): Promise<string | undefined> {
    for (const job of this.#fleet.ledger.jobs.values()) {
      const accounts = new Map<Machine, TargetView[]>()
      for (const master of this.#masters()) {
        const replies = await this.#answer(this.#fleet.clients.ask(master, { type: 'job-show', jid: job.jid }))
        accounts.set(master, replies?.flatMap((reply) => (reply.type === 'targets' ? reply.targets : [])) ?? [])
      }
      for (const target of job.targets.values()) {
        const problem = this.#checkAccounts(job, target, accounts)
        if (problem) return `${target.name} ${problem}`
      }
    }
    return undefined
  }

  #checkAccounts(job: JobRecord, target: TargetRecord, accounts: Map<Machine, TargetView[]>): string | undefined {
    const fleet = this.#fleet
    const orphaned = fleet.isRevoked(job.issuer)
    const minion = fleet.machines.find(({ id }) => id === target.id)
    const unknowable = minion?.mayForget || fleet.masters.some(({ hasStepped }) => hasStepped) || job.issuer.wentBack
    const unheard = orphaned || unknowable || (minion && fleet.isRevoked(minion))
    let first: [Machine, TargetView | undefined] | undefined
    for (const [master, views] of accounts) {
      const own = views.filter(({ id }) => id === target.id)
      const [view] = own
      if (master !== job.issuer && !governs(master.plan, target.row.site)) continue
      // A revoked issuer may have told no one of its job, or only a site master, which cannot hand it up.
      if (own.length > 1 || (!view && !orphaned && !job.forgotten)) return `has ${own.length} outcomes on ${master.id}`
      if (view && !isUnaware(job) && !isFinal(view.outcome) && !(view.outcome === 'lost' && unheard)) {
        return `is still ${describeOutcome(view)} on ${master.id}`
      }
      if (job.forgotten || (orphaned && !isFleetMaster(master.plan))) continue
      first ??= [master, view]
      const [other, theirs] = first
      if (view && theirs ? isSameOutcome(view, theirs) : view === theirs) continue
      const [here, there] = [view, theirs].map((seen) => (seen ? describeOutcome(seen) : 'unknown'))
      return `is ${here} on ${master.id}, but ${there} on ${other.id}`
    }
    return undefined
  }

  /** A healed fleet works: a master can run a job on each of its minions. */
  async #silence(master: Machine): Promise<string | undefined> {
    const replies = await this.#answer(this.#operator.ping(master))
    if (!replies) return `${master.id} takes no job`
    const views = replies.flatMap((reply) => (reply.type === 'targets' ? reply.targets : []))
    const silent = [...new Map(views.map((view) => [view.id, view])).values()].find(({ outcome }) => outcome !== 'ok')
    return silent && `a ping of ${silent.id} from ${master.id} is ${describeOutcome(silent)}`
  }

  /** Lets time pass until a request is answered. */
  async #answer<T>(request: Promise<T>): Promise<T | undefined> {
    let answer: { value: T } | undefined
    void request.then((value) => {
      answer = { value }
    })
    for (let stepMs = 2; !answer && stepMs < RELINK_MAX_MS; stepMs *= 2) await this.#fleet.stage.timeline.run(stepMs)
    return answer?.value
  }
}
