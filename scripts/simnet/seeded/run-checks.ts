// Promises 2 to 4: what runs, and what clients are told of it. Each check returns what is wrong, if anything is.

import { limits } from '../../../src/base/limits.ts'
import type { TargetView } from '../../../src/protocol/control/views.ts'
import { isFinal } from '../../../src/protocol/outcome.ts'
import { decodeValue } from '../../../src/value/codec.ts'
import type { JobRecord, TargetRecord } from './ledger.ts'
import type { Life } from './life.ts'
import type { Machine } from './machine.ts'
import { describeOutcome } from './transcript.ts'

/** Whether its issuer has gone back, and has not found that out. */
export function isUnaware({ forgotten, issuer, jid }: JobRecord): boolean {
  return forgotten === true && !issuer.node?.master?.restoration.predates(jid)
}

/** For a run that begins now. */
export function checkStart(target: TargetRecord, machine: Machine, life: Life, nowMs: number): string | undefined {
  const { job, runs, final, waiting } = target
  if (target.sentMs === undefined) return 'ran before its issuer had synced that it was sent'
  if (job.readOnly) return undefined
  // A master's own minion forgets with it, so nothing stops these two until a peer has told them.
  const isForked = job.forked || isUnaware(job)
  if (isForked && machine === job.issuer) return undefined
  if (runs.length > 0) return 'ran twice'
  if (isForked) return undefined
  if (final) return `ran after it was shown as ${describeOutcome(final)}`
  const takenOnMs = waiting?.life === life ? waiting.sinceMs : nowMs
  const deadlineMs = deadlineOf(target, target.sentMs, takenOnMs)
  // Between the judgement and the start lie the sync of "started", a write ahead of it, and any pause of the host.
  const slackMs = 2 * machine.disk.latencyMaxMs + life.pausedMs(deadlineMs)
  return takenOnMs > deadlineMs + slackMs ? `started ${takenOnMs - deadlineMs} ms after its deadline` : undefined
}

/** A job's age stops while its issuer is down, so a restart can grant the time again until the row is stored as lost. */
function deadlineOf({ job, lostMs }: TargetRecord, sentMs: number, atMs: number): number {
  const { rollout, deliverWithinMs, timeoutMs } = job.submission
  const turnMs = rollout || deliverWithinMs !== null ? sentMs : job.atMs
  const restarts = job.issuer.lives.filter(({ bornMs }) => bornMs <= Math.min(atMs, lostMs ?? atMs))
  const last = restarts.at(-1)
  const resumedMs =
    last && last.bornMs > job.atMs
      ? last.bornMs + LOAD_MAX_MS + last.pausedMs(0) + (last.isAfterReboot ? limits.peersWordMaxMs : 0)
      : 0
  return Math.max(turnMs, resumedMs) + (timeoutMs ?? limits.startDeadlineMs)
}

/** How long a master takes to read its open jobs back from a simulated disk. */
const LOAD_MAX_MS = 100

export function isSameOutcome(a: TargetView, b: Pick<TargetView, 'outcome' | 'reason' | 'value' | 'retcode'>): boolean {
  const none = new Uint8Array()
  const sameValue = Buffer.compare(a.value ?? none, b.value ?? none) === 0
  return a.outcome === b.outcome && a.reason === b.reason && a.retcode === b.retcode && sameValue
}

/** For what a client is shown now. `before` is what the same master had shown by the time that the client asked. */
export function checkShown(
  target: TargetRecord,
  view: TargetView,
  before: TargetView | undefined,
  minion: Machine | undefined,
): string | undefined {
  const { final, synced, job } = target
  if (job.forked)
    return view.outcome === 'refused' && minion !== job.issuer ? checkTruth(target, view, minion) : undefined
  const earlier = isFinal(view.outcome) ? final : before && isFinal(before.outcome) ? before : undefined
  if (earlier && !isSameOutcome(earlier, view)) return `after it was shown as ${describeOutcome(earlier)}`
  if (view.outcome !== 'ok' && (isFinal(view.outcome) || view.outcome === 'lost') && !view.reason)
    return 'with no reason'
  if (!isFinal(view.outcome)) return undefined
  if (synced && !isSameOutcome(view, synced)) return `but its minion synced ${describeOutcome(synced)}`
  return checkTruth(target, view, minion)
}

function checkTruth({ job, runs, sentMs }: TargetRecord, view: TargetView, minion?: Machine): string | undefined {
  const { outcome, value } = view
  if (outcome === 'ok' || outcome === 'failed') {
    const returned = value && decodeValue(value)
    return runs.some((run) => run.end === outcome && run.value === returned) ? undefined : 'but no run ended so'
  }
  if ((outcome === 'offline' || outcome === 'skipped') && sentMs !== undefined) return 'but it was sent there'
  if (outcome === 'cancelled' && !job.cancelAsked) return 'but no one cancelled it'
  if (outcome === 'skipped' && !job.cancelAsked && !job.submission.rollout) return 'but nothing stopped the job'
  if (job.readOnly) return undefined
  const last = runs.at(-1)
  if (last?.end === null) return 'but it still runs'
  if (outcome === 'interrupted') {
    const restarted = [...(minion?.lives ?? []), ...(minion?.twin?.lives ?? [])].some(
      ({ bornMs }) => bornMs >= job.atMs,
    )
    return restarted || last?.end === 'stopped' ? undefined : 'but its agent never stopped'
  }
  if (outcome === 'cancelled' && view.durationMs !== null) return last ? undefined : 'mid-job, but it never ran'
  return last ? 'but it ran' : undefined
}
