import { groupBy } from '../../../src/base/batches.ts'
import { messageOf } from '../../../src/base/errors.ts'
import { until } from '../until.ts'
import { brokenPromises } from './promises.ts'
import type { Stage } from './stage.ts'
import type { TrackedJob, Tracker } from './tracker.ts'

/** Ends every fault, lets every job settle, and gives a line for each promise that was broken. */
export async function judge(stage: Stage, tracker: Tracker): Promise<string[]> {
  const faults = [...jidsOutOfOrder([...tracker.jobs.values()])]
  for (const name of tracker.jobs.keys()) stage.ledger.release(name)
  try {
    await stage.mend()
    await until('every job to settle', () => tracker.open.length === 0, stage.patienceMs)
    // Whatever was still on its way to a minion is ahead of this ping, and has had its chance to start.
    const ping = async (): Promise<boolean> => (await stage.founder.host.run('-t', '30', '*', 'test.ping')).status !== 1
    await until('every minion to answer', ping, stage.patienceMs)
  } catch (error) {
    faults.push(`with every fault ended, ${messageOf(error)}`)
  }
  await tracker.finish()

  const members = [...stage.members.values()]
  const troubles = new Map(members.flatMap(({ ids, troubledAtMs }) => ids.map((id) => [id, troubledAtMs])))
  for (const { name, view, targets, retractions, submittedAtMs } of tracker.jobs.values()) {
    const broken = brokenPromises({
      name,
      rollout: view?.rollout ?? null,
      targets: [...targets.values()],
      runs: stage.ledger.runs(name),
      troubledAtMs: (id) => troubles.get(id)?.find((atMs) => atMs > submittedAtMs),
    })
    faults.push(...[...retractions, ...broken].map((fault) => `${name}: ${fault}`))
  }
  for (const name of stage.ledger.read().keys()) {
    if (!tracker.jobs.has(name)) faults.push(`${name}: it ran, and no master knows of it`)
  }
  return [...faults, ...members.filter(({ crashed }) => crashed).map(({ name }) => `the agent of ${name} crashed`)]
}

function* jidsOutOfOrder(jobs: TrackedJob[]): Iterable<string> {
  const inOrder = jobs.toSorted((a, b) => a.submittedAtMs - b.submittedAtMs)
  for (const own of groupBy(inOrder, ({ master }) => master).values()) {
    for (const [at, { name, jid }] of own.entries()) {
      const before = own[at - 1]
      if (before && before.jid >= jid)
        yield `${name}: its jid ${jid} is not after ${before.jid}, that of ${before.name}`
    }
  }
}
