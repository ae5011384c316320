// Finds the jobs that explain a minion's changed grains. Only the master's history and files count, not the minion.

import { limits } from '../../../base/limits.ts'
import type { MasterContext } from '../../../jobs/master/context.ts'
import { trueCalls } from '../../../jobs/master/true-arguments.ts'
import type { AcceptedGrains } from '../../../protocol/held-grains.ts'
import type { Job } from '../../../protocol/history.ts'
import type { Grant } from '../../../protocol/records.ts'
import { rowKey } from '../../../store/tables.ts'
import { str } from '../../../value/python-text.ts'
import type { Dict } from '../../../value/value.ts'
import { type Change, decodeClaims, isSame } from './changes.ts'
import { STATE_RUN, stepsOf } from './job-steps.ts'
import { type Order, ordersOf } from './orders.ts'

type Services = Pick<
  MasterContext,
  'bulk' | 'identity' | 'log' | 'membership' | 'parts' | 'random' | 'serve' | 'settings' | 'tables'
>

const MAY_SET_GRAINS = /^(grains\.(set|del|append|remove)|(cmd|file|cp)\.|state\.(apply|sls|high|top|single))/
const NEVER_RAN = ['queued', 'offline', 'skipped', 'refused']

export class JobOrders {
  readonly #master: Services
  /** Cached by job and minion: a held minion asks for its pillar repeatedly, and a state run is costly to render. */
  readonly #known = new Map<string, Order[]>()

  constructor(master: Services) {
    this.#master = master
  }

  /** The changed grains that a job explains, each with the value that jobs gave it and the last of those jobs. */
  async behind(grant: Grant, record: AcceptedGrains, changes: Change[]): Promise<(Change & { job: Job })[]> {
    const accepted = decodeClaims(record.grains)
    const orders: [Job, Order][] = []
    for (const job of await this.#jobsOn(grant))
      for (const order of await this.#ordersOf(job, grant, accepted)) orders.push([job, order])

    const setAtMs = new Map(record.setAtMs)
    return changes.flatMap(({ name, value: claim }) => {
      let value = accepted.get(name)
      let last: Job | undefined
      // Replay every job in order, so that a minion cannot go back to the value that an earlier job gave it.
      for (const [job, order] of orders) {
        const made = job.submittedAtMs >= (setAtMs.get(str(name)) ?? 0) && order(str(name), value, claim)
        if (!made) continue
        value = made.value
        last = made.isDone ? job : undefined
      }
      return last && !isSame(value, accepted.get(name)) ? { name, value, job: last } : []
    })
  }

  /** The jobs that may have set a minion's grains, oldest first. Minions' own and scheduled jobs do not count. */
  async #jobsOn({ id, key }: Grant): Promise<Job[]> {
    const { tables } = this.#master
    const found: Job[] = []
    let [searched, stateRuns] = [0, 0]
    for await (const page of tables.jobs.pages({ reverse: true })) {
      const jobs = page
        .map(([, job]) => job)
        .filter((job) => job.origin === null && !job.scheduled && job.calls.some(({ fun }) => MAY_SET_GRAINS.test(fun)))
      const rows = await tables.rows.getMany(jobs.map(({ jid }) => rowKey(jid, id)))
      for (const [index, job] of jobs.entries()) {
        const row = rows[index]
        if (row?.key !== key || NEVER_RAN.includes(row.outcome)) continue
        const isStateRun = job.calls.some(({ fun }) => STATE_RUN.test(fun))
        if (!isStateRun || ++stateRuns <= limits.grainStateRunsRead) found.push(job)
      }
      searched += page.length
      if (searched >= limits.grainJobsSearched) break
    }
    return found.reverse()
  }

  async #ordersOf(job: Job, grant: Grant, accepted: Dict): Promise<Order[]> {
    const name = `${job.jid} ${grant.key}`
    const known = this.#known.get(name)
    if (known) return known
    const orders: Order[] = []
    const calls = (await trueCalls(this.#master, job)) ?? job.calls
    for (const call of calls.filter(({ fun }) => MAY_SET_GRAINS.test(fun))) {
      // A call that cannot be analysed explains nothing, so its change waits for an operator.
      const steps = await stepsOf(this.#master, job, call, grant, accepted).catch(() => [])
      orders.push(...steps.flatMap(ordersOf))
    }
    if (this.#known.size >= limits.grainJobsSearched) this.#known.clear()
    this.#known.set(name, orders)
    return orders
  }
}
