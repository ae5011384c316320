// One history: a fleet enrols, works through a storm of faults, and settles.
import { setImmediate } from 'node:timers/promises'
import { copyHost } from './copies.ts'
import { strike, strikeLink } from './faults.ts'
import { Fleet } from './fleet.ts'
import type { Machine } from './machine.ts'
import { Operator } from './operator.ts'
import { Settlement } from './settlement.ts'
import { SharedData } from './shared-data.ts'
import { Stage } from './stage.ts'
import type { Tally } from './tally.ts'

/** Resolves to what went wrong, or to null. With `print`, it writes a transcript. */
export async function playHistory(seed: number, tally: Tally, print?: (line: string) => void): Promise<Error | null> {
  const stage = new Stage(seed, tally, print)
  const fail = (error: unknown): void => stage.timeline.fail(error)
  process.on('unhandledRejection', fail).on('uncaughtException', fail)
  try {
    const fleet = new Fleet(stage)
    const operator = new Operator(fleet)
    const data = new SharedData(fleet)
    await fleet.enrol()
    await storm(fleet, operator, data)
    stage.say?.('network', 'the faults have ended')
    await new Settlement(fleet, operator, data).await()
  } catch (error) {
    fail(error)
  }
  // Node.js tells of an unhandled rejection only once it gets back to its event loop.
  await setImmediate()
  process.off('unhandledRejection', fail).off('uncaughtException', fail)
  return stage.timeline.failure
}

async function storm(fleet: Fleet, operator: Operator, data: SharedData): Promise<void> {
  const { stage } = fleet
  const { dice, timeline } = stage
  const lengthMs = dice.spanMs(1000, 20_000)
  const jobTimes = Array.from({ length: dice.between(2, 4) }, () => dice.between(0, lengthMs))
  let endMs = stage.nowMs + lengthMs
  // Most faults fall just after a submission, while there is something to break.
  const moment = (): number =>
    dice.chance(0.7) ? dice.pick(jobTimes) + dice.spanMs(1, 3000) : dice.between(0, lengthMs)
  const schedule = (delayMs: number, action: () => void): void => {
    endMs = Math.max(endMs, stage.nowMs + delayMs)
    timeline.after(delayMs, action)
  }
  for (const delayMs of jobTimes) schedule(delayMs, () => operator.submit())
  for (let writes = dice.between(0, 5); writes > 0; writes--) schedule(moment(), () => data.write())
  if (dice.chance(0.5))
    schedule(moment(), () => {
      void fleet.transfers.start(dice.pick(fleet.masters), fleet.machines)
      // By chance alone, few faults would fall within a transfer.
      if (dice.chance(0.4)) schedule(dice.spanMs(20, 1000), () => strikeLink(fleet, dice.pick(fleet.machines)))
    })
  for (const machine of fleet.machines) if (machine.plan.doomed) schedule(moment(), () => operator.revoke(machine))
  const fault = (delayMs: number, victims: Machine[]): void =>
    schedule(delayMs, () => schedule(strike(fleet, victims), () => {}))
  for (let faults = dice.between(0, 6); faults > 0; faults--) fault(moment(), fleet.machines)
  if (dice.chance(0.4))
    schedule(dice.chance(0.5) ? moment() : dice.between(0, Math.min(...jobTimes)), () => copyHost(fleet, schedule))
  let ambushes = dice.between(0, 4)
  fleet.ledger.onRun = ({ id, job }) => {
    if (!stage.stormy || !dice.chance(0.25) || ambushes-- <= 0) return
    const minion = fleet.machines.filter((machine) => machine.id === id)
    for (let faults = dice.between(1, 3); faults > 0; faults--) {
      fault(dice.spanMs(1, 1000) - 1, dice.chance(0.65) ? minion : [job.issuer])
    }
  }
  stage.stormy = true
  while (stage.nowMs < endMs) await timeline.run(endMs - stage.nowMs)
  stage.stormy = false
}
