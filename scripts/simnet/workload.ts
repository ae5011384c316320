// Random jobs on a stage, each followed to its end.
import { randomInt } from 'node:crypto'
import { messageOf } from '../../src/base/errors.ts'
import { limits } from '../../src/base/limits.ts'
import { askForOne } from '../../src/cli/client.ts'
import { formatCounts } from '../../src/cli/tally.ts'
import type { Amount, Submission } from '../../src/protocol/job.ts'
import { countOutcomes } from '../../src/protocol/outcome.ts'
import { parseScenario } from './scenario/load.ts'
import type { Member } from './scenario/member.ts'
import { printVerdict, type RunOptions } from './scenario/run.ts'
import { clientOf, Stage } from './scenario/stage.ts'
import { Timeline } from './scenario/timeline.ts'
import { TrackedJob, Tracker } from './scenario/tracker.ts'
import { judge } from './scenario/verdict.ts'

export function pick<T>(items: readonly T[]): T {
  const item = items[randomInt(items.length)]
  if (item === undefined) throw new Error('there is nothing to pick from')
  return item
}

/** Something that puts a workload and faults on a stage. */
interface Trial {
  readonly workload: Workload
  /** Gives what went wrong. */
  run(): Promise<string[]>
}

/** Opens a stage for the hosts of `fleet`, a scenario's text. Prints progress and a verdict, and gives what went wrong. */
export async function runTrial(
  name: string,
  fleet: string,
  { level, print, keepIn }: RunOptions,
  trialOn: (stage: Stage, timeline: Timeline) => Trial,
): Promise<string[]> {
  print(`${name} (${level})`)
  const stage = await Stage.open(parseScenario(fleet, name).hosts, level)
  const trial = trialOn(stage, new Timeline(print))
  const faults = await trial.run().catch((error) => [messageOf(error)])
  await trial.workload.tracker.stop()
  await stage.close(keepIn)
  printVerdict(name, faults, print)
  return faults
}

export class Workload {
  readonly tracker = new Tracker()
  readonly #stage: Stage
  readonly #targets: string[]
  readonly #window: Amount
  /** By name: the jobs that were submitted to a master that died before it answered. */
  readonly #unanswered = new Map<string, { master: Member; submittedAtMs: number }>()
  #count = 0

  /** Each job is aimed at one of the globs in `targets`. Some are rollouts, with this window. */
  constructor(stage: Stage, targets: string[], window: Amount) {
    this.#stage = stage
    this.#targets = targets
    this.#window = window
  }

  /** False if the master did not answer. */
  async submit(master: Member): Promise<boolean> {
    this.#stage.ledger.read()
    const name = `job-${++this.#count}`
    const submittedAtMs = performance.now()
    const request = { type: 'exec', submission: this.#plan(name), user: name, detach: true, stream: false } as const
    const reply = await askForOne(clientOf(master), request, 'job').catch(() => undefined)
    if (reply) this.tracker.follow(new TrackedJob(name, reply.job.jid, master, submittedAtMs))
    else this.#unanswered.set(name, { master, submittedAtMs })
    return reply !== undefined
  }

  /** Ends every fault, lets every job settle, and gives the promises that were broken. */
  async settle(): Promise<string[]> {
    await this.#stage.mend()
    await this.#adoptUnanswered()
    return judge(this.#stage, this.tracker)
  }

  /** Such a job may be on its master's disk, and then the promises hold for it too. */
  async #adoptUnanswered(): Promise<void> {
    for (const asked of new Set([...this.#unanswered.values()].map(({ master }) => master))) {
      const { jobs } = await askForOne(clientOf(asked), { type: 'job-list', limit: 10 * this.#count }, 'jobs')
      for (const { user, jid } of jobs) {
        const job = this.#unanswered.get(user)
        if (job?.master === asked) this.tracker.follow(new TrackedJob(user, jid, asked, job.submittedAtMs))
      }
    }
  }

  summary(): string[] {
    const { jobs } = this.tracker
    const targets = [...jobs.values()].flatMap((job) => [...job.targets.values()])
    return [
      `${jobs.size} jobs, ${targets.length} outcomes: ${formatCounts(countOutcomes(targets))}`,
      `${[...this.#stage.ledger.read().values()].flat().length} runs in the ledger`,
    ]
  }

  #plan(name: string): Submission {
    const run = pick([':', ':', ':', 'sleep 0.1', 'sleep 0.5', 'sleep 1', 'exit 3'])
    const rollout = { window: this.#window, siteWindow: null, waitMs: 0, canary: 0, lostWaitMs: limits.lostWaitMs }
    return {
      target: { type: 'glob', expression: pick(this.#targets), delimiter: ':', site: null },
      calls: [{ fun: 'cmd.run', words: [this.#stage.ledger.command(name, run, false)], unparsed: [], typed: null }],
      timeoutMs: pick([null, null, 1000]),
      deliverWithinMs: randomInt(10) === 0 ? 60_000 : null,
      rollout: randomInt(5) === 0 ? { ...rollout, maxFail: pick([null, { size: 0, percent: false }]) } : null,
      subset: null,
      safeLimit: null,
      safeWindow: null,
    }
  }
}
