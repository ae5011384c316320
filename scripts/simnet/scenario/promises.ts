// Holds what a master says of a job against what the ledger says was run.
import { groupBy } from '../../../src/base/batches.ts'
import { plural } from '../../../src/base/plural.ts'
import type { JobView, TargetView } from '../../../src/protocol/control/views.ts'
import type { Amount } from '../../../src/protocol/job.ts'
import { isFinal } from '../../../src/protocol/outcome.ts'
import { decodeValue } from '../../../src/value/codec.ts'
import { type Run, signature } from './ledger.ts'

/** A minion that is left in peace for this long after a run has ended has its result on disk. */
const STORE_WITHIN_MS = 5000

export interface Evidence {
  name: string
  rollout: JobView['rollout']
  targets: TargetView[]
  runs: Run[]
  /** When a minion's agent was first stopped, killed or hampered after the job was submitted. */
  troubledAtMs(id: string): number | undefined
}

/** Each promise that the job broke, as a line. It is for a job that has had every chance to settle. */
export function brokenPromises(evidence: Evidence): string[] {
  const runsById = groupBy(evidence.runs, ({ id }) => id)
  const ids = new Set(evidence.targets.map(({ id }) => id))
  const strangers = [...runsById.keys()].filter((id) => !ids.has(id))
  return [
    ...strangers.map((id) => `${id} ran it, and has no outcome`),
    ...evidence.targets.flatMap((target) => {
      const fault = faultOf(target, runsById.get(target.id) ?? [], evidence)
      return fault ? [`${target.id} is ${target.outcome}${target.reason ? ` (${target.reason})` : ''}, ${fault}`] : []
    }),
    ...windowFaults(evidence),
  ]
}

function faultOf(target: TargetView, runs: Run[], { name, troubledAtMs }: Evidence): string | false {
  const { id, outcome, reason, value, retcode, durationMs } = target
  const [run] = runs
  if (runs.length > 1) return `and ran it ${runs.length} times`
  if (!isFinal(outcome)) return 'and never settled'
  if (outcome !== 'ok' && !reason) return 'with no reason'
  if (durationMs !== null && durationMs < 0) return 'with a negative duration'
  switch (outcome) {
    case 'ok':
    case 'failed':
      if (!run?.end) return run ? 'but its run has not ended' : 'but never ran it'
      if ((run.end.status === '0') !== (outcome === 'ok')) return `but its run ended with ${run.end.status}`
      if (run.end.status !== 'stopped' && run.end.status !== String(retcode)) return `with the wrong status, ${retcode}`
      return !outputOf(value).startsWith(signature(name, id)) && "but its result is not its run's output"
    case 'interrupted': {
      const atMs = troubledAtMs(id)
      if (atMs === undefined) return 'but nothing stopped its agent'
      return (run?.end?.seenAtMs ?? atMs) + STORE_WITHIN_MS < atMs && 'but had finished long before: its result is lost'
    }
    case 'cancelled':
      return run !== undefined && reason?.includes('before it started') === true && 'but ran it'
    default:
      return run !== undefined && 'but ran it'
  }
}

export function outputOf(value: Uint8Array | null): string {
  return value ? String(decodeValue(value)) : ''
}

function* windowFaults({ rollout, targets, runs }: Evidence): Iterable<string> {
  function* check(amount: Amount | null | undefined, among: TargetView[], where: string): Iterable<string> {
    if (!amount) return
    const size = Math.max(1, Math.floor(amount.percent ? (amount.size * among.length) / 100 : amount.size))
    const peak = peakOf(runs, among)
    if (peak > size) yield `${plural(peak, 'target')} ran it at once${where}, in a window of ${size}`
  }
  yield* check(rollout?.window, targets, '')
  for (const [site, own] of groupBy(targets, ({ site }) => site)) yield* check(rollout?.siteWindow, own, ` in ${site}`)
}

/** The most runs at one time. That of a killed agent is left out, since it can outlive its slot. */
export function peakOf(runs: Run[], targets: TargetView[]): number {
  const counted = new Set(targets.filter(({ outcome }) => outcome !== 'interrupted').map(({ id }) => id))
  const own = runs.filter(({ id }) => counted.has(id))
  const runningAt = (line: number): number =>
    own.filter(({ startLine, end }) => startLine <= line && (!end || end.line > line)).length
  return Math.max(0, ...own.map(({ startLine }) => runningAt(startLine)))
}
