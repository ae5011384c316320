// What operators do in a history: submit jobs, look at them, steer them, and revoke hosts.
import type { Reply } from '../../../src/features/control.ts'
import type { Amount, Rollout, Submission, Target } from '../../../src/protocol/job.ts'
import type { Dice } from './dice.ts'
import { FUNCTIONS, READ_ONLY } from './executor.ts'
import type { Fleet } from './fleet.ts'
import { governs, isFleetMaster, isHub } from './layout.ts'
import type { JobRecord } from './ledger.ts'
import type { Machine } from './machine.ts'
import { ARGUMENT } from './secrecy.ts'

const EVERYONE: Target = { type: 'glob', expression: '*', delimiter: ':', site: null }
const PLAIN = { timeoutMs: null, deliverWithinMs: null, rollout: null, subset: null, safeLimit: null, safeWindow: null }

export class Operator {
  readonly #fleet: Fleet
  readonly #dice: Dice
  #orders = 0

  constructor(fleet: Fleet) {
    this.#fleet = fleet
    this.#dice = fleet.stage.dice
  }

  /** Submits a random job on a random master, and later comes back to it. */
  submit(): void {
    const dice = this.#dice
    const { masters, stage } = this.#fleet
    const master = dice.pick(masters)
    const call = { fun: dice.pick(FUNCTIONS), words: dice.chance(0.3) ? [ARGUMENT] : [], unparsed: [], typed: null }
    const submission: Submission = {
      ...PLAIN,
      target: this.#drawTarget(master),
      calls: [call],
      timeoutMs: dice.chance(0.5) ? null : dice.spanMs(200, 15_000),
      deliverWithinMs: dice.chance(0.2) ? dice.spanMs(2000, 40_000) : null,
      rollout: dice.chance(0.4) ? drawRollout(dice) : null,
      subset: dice.chance(0.1) ? dice.between(1, 3) : null,
    }
    master.life?.after(0, () => void this.#exec(master, submission, dice.chance(0.3)))
    for (let visits = dice.between(0, 4); visits > 0; visits--) {
      stage.timeline.after(dice.spanMs(20, 30_000), () => {
        const job = [...this.#fleet.ledger.jobs.values()].find((job) => job.submission === submission)
        const at = dice.pick(masters)
        if (job && stage.stormy) at.life?.after(0, () => this.#visit(at, job))
      })
    }
  }

  ping(master: Machine): Promise<Reply[] | null> {
    const calls = [{ fun: READ_ONLY, words: [], unparsed: [], typed: null }]
    return this.#exec(master, { ...PLAIN, target: EVERYONE, calls }, false)
  }

  steer(master: Machine, job: JobRecord, action: 'cancel' | 'pause' | 'resume'): void {
    this.#fleet.stage.say?.(master.id, `$ job ${action} ${job.jid}`)
    job.cancelAsked ||= action === 'cancel'
    void this.#fleet.clients.ask(master, { type: 'job-steer', jid: job.jid, action, user: 'operator' })
  }

  revoke(machine: Machine): void {
    const { masters, clients, stage } = this.#fleet
    const { roles, site } = machine.plan
    const entitled = masters.filter(
      ({ plan }) => !plan.doomed && (isFleetMaster(plan) || (governs(plan, site) && !isHub(machine.plan))),
    )
    const master = this.#dice.pick(entitled)
    master.life?.after(0, () => {
      if (!master.node) return
      stage.say?.(master.id, `$ key -d ${machine.id}`)
      stage.tally.count(`${roles[0] ?? 'minion'} revoked`)
      void clients.ask(master, { type: 'key-change', action: 'delete', keys: [machine.key] })
    })
  }

  #visit(master: Machine, job: JobRecord): void {
    const { clients, stage } = this.#fleet
    const { jid } = job
    const steers = job.submission.rollout ? (['cancel', 'pause', 'pause', 'resume'] as const) : (['cancel'] as const)
    const action = this.#dice.pick(['show', 'show', 'watch', ...steers] as const)
    if (action === 'show') void clients.ask(master, { type: 'job-show', jid })
    else if (action === 'watch') void clients.ask(master, { type: 'job-watch', jid, stream: this.#dice.chance(0.3) })
    else this.steer(master, job, action)
    if (action === 'cancel') stage.tally.count(master === job.issuer ? 'cancel' : 'cancel on another master')
    if (action === 'pause') stage.tally.count('rollout paused')
  }

  async #exec(master: Machine, submission: Submission, detach: boolean): Promise<Reply[] | null> {
    const { clients, ledger, stage } = this.#fleet
    if (!master.node) return null
    const user = `operator${++this.#orders}`
    const readOnly = submission.calls[0]?.fun === READ_ONLY
    const matches = this.#matches(master, submission)
    ledger.orders.set(user, { issuer: master, submission, atMs: stage.nowMs, readOnly, matches })
    stage.say?.(master.id, `$ exec ${JSON.stringify(submission, (_, value) => value ?? undefined)}`)
    stage.tally.count('job')
    if (submission.rollout) stage.tally.count('rollout')
    if (submission.deliverWithinMs) stage.tally.count('held job')
    if (master.plan.scoped) stage.tally.count('job of a site master')
    return clients.ask(master, { type: 'exec', submission, user, detach, stream: this.#dice.chance(0.1) })
  }

  #matches(master: Machine, { target, subset }: Submission): string[] {
    const ids = this.#fleet.machines
      .filter(({ plan }) => plan.roles.includes('minion') && governs(master.plan, plan.site))
      .filter(({ key, plan }) => master.node?.membership.grant(key) && (target.site ?? plan.site) === plan.site)
      .map(({ id }) => id)
    if (target.type !== 'list') return ids
    // A listed id is a target even if it cannot be sent to, but a subset is drawn only from those that can.
    return target.expression.split(',').filter((id) => subset === null || ids.includes(id))
  }

  #drawTarget(master: Machine): Target {
    const dice = this.#dice
    const { machines } = this.#fleet
    if (dice.chance(0.6)) return EVERYONE
    if (dice.chance(0.3)) return { ...EVERYONE, site: (master.plan.scoped ? master : dice.pick(machines)).plan.site }
    const ids = machines.filter(({ plan }) => plan.roles.includes('minion')).map(({ id }) => id)
    return { ...EVERYONE, type: 'list', expression: dice.some([...ids, ...ids, 'stranger'], 4).join() }
  }
}

function drawRollout(dice: Dice): Rollout {
  const amount = (least: number): Amount =>
    dice.chance(0.3) ? { size: dice.between(1, 70), percent: true } : { size: dice.between(least, 2), percent: false }
  return {
    window: dice.chance(0.8) ? amount(1) : null,
    siteWindow: dice.chance(0.3) ? amount(1) : null,
    waitMs: dice.chance(0.25) ? dice.spanMs(10, 3000) : 0,
    canary: dice.chance(0.3) ? dice.between(1, 2) : 0,
    maxFail: dice.chance(0.4) ? amount(0) : null,
    lostWaitMs: dice.chance(0.5) ? dice.spanMs(500, 10_000) : 300_000,
  }
}
