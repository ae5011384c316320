// One job of an orchestration, with every target accounted for.

import { append } from '../../../base/batches.ts'
import { MusterError } from '../../../base/errors.ts'
import { limits } from '../../../base/limits.ts'
import { plural } from '../../../base/plural.ts'
import type { Arguments } from '../../../functions/declare.ts'
import { flag, integer, listOf, seconds, text, withHelp } from '../../../functions/params.ts'
import type { FunctionContext } from '../../../modules/context.ts'
import { targetParam, targetType } from '../../../modules/shared/ask-fleet.ts'
import { parseAmount } from '../../../protocol/amount.ts'
import { withLargeReturns } from '../../../protocol/control/large-returns.ts'
import type { TargetView } from '../../../protocol/control/views.ts'
import type { Call, Rollout, Submission } from '../../../protocol/job.ts'
import { isFinal } from '../../../protocol/outcome.ts'
import { returnOrPlaceholder } from '../../../protocol/returns.ts'
import type { StateContext } from '../../../states/declare.ts'
import { compareText } from '../../../value/python-order.ts'
import type { Value } from '../../../value/value.ts'

export const fleetParams = {
  name: text(),
  tgt: targetParam(),
  tgt_type: targetType,
  batch: withHelp(text().optional(), 'How many hosts run at once: a number, or a share such as 10%.'),
  batch_wait: seconds().default(0),
  batch_per_site: withHelp(text().optional(), 'The same for each site.'),
  canary: withHelp(integer().default(0), 'So many hosts go first, and must succeed.'),
  max_fail: withHelp(text().optional(), 'Stop the rollout after more failures than this.'),
  lost_wait: seconds().optional(),
  subset: withHelp(integer().optional(), 'Run on only so many of the targets.'),
  timeout: seconds().optional(),
  expect_minions: withHelp(flag().default(true), 'False lets targets be offline.'),
  fail_minions: withHelp(listOf(text()).default([]), 'Hosts whose failure does not count.'),
  allow_fail: withHelp(integer().default(0), 'How many hosts may fail before the step does.'),
  failhard: flag().optional(),
  ret: withHelp(listOf(text()).default([]), 'Returners.'),
}

type FleetArguments = Arguments<typeof fleetParams>

/** How a step judges the return of a target that is `ok`. */
interface ReturnPolicy {
  keeps(value: Value): boolean
  /** Has the master count a return of False as a failure of the rollout, which `objection` cannot do. */
  falseFails?: boolean
  /** Why the return is a failure even so, or null. */
  objection?(value: Value): Promise<string | null>
}

/** The result of one step. Its lists of ids are sorted. */
export interface FleetStep {
  jid: string
  hasFailed: boolean
  succeeded: string[]
  /** Leaves out the targets that `fail_minions` or `expect_minions` excuse. */
  failed: string[]
  /** A line for each outcome and reason of the targets that are not `ok`, with their ids. */
  causes: string[]
  returns: Map<string, Value>
}

interface Verdict {
  /** Null for a success. */
  cause: string | null
  isExcused: boolean
  /** The rollout stopped before this target's turn. No option excuses that. */
  isSkipped: boolean
  kept: Value | undefined
}

/** Null if the target matches no host. */
export async function runOnFleet(
  args: FleetArguments,
  call: Call,
  { chunk, session: { host } }: StateContext,
  policy: ReturnPolicy,
): Promise<FleetStep | null> {
  const submission = submissionOf(args, call, rolloutOf(args, policy, host))
  // `fail_function` must judge the real return, and not a masked one.
  const whole = chunk.args.has('fail_function')
  const request = { type: 'exec', submission, user: host.user, detach: false, stream: false, whole } as const
  const verdicts = new Map<string, Verdict>()
  let jid = ''
  for await (const reply of withLargeReturns(host.askMaster, host.askMaster(request))) {
    if (reply.type === 'notice') host.output(`${reply.text}\n`)
    if (reply.type === 'job') {
      jid = reply.job.jid
      host.output(
        `${'started'.padEnd(12)} ${call.fun} ${chunk.id}: job ${jid}, ${plural(reply.job.targetCount, 'target')}\n`,
      )
    }
    if (reply.type !== 'targets') continue
    for (const target of reply.targets) {
      if (isFinal(target.outcome) || target.outcome === 'lost')
        verdicts.set(target.id, await judge(target, args, policy))
    }
  }
  host.signal.throwIfAborted()
  return jid ? { jid, ...summarise(verdicts, args.allow_fail) } : null
}

function rolloutOf(args: FleetArguments, { falseFails }: ReturnPolicy, { settings }: FunctionContext): Rollout | null {
  const { canary, max_fail, allow_fail, fail_minions, lost_wait, failhard = settings.states.failhard } = args
  for (const name of ['canary', 'allow_fail'] as const)
    if (args[name] < 0) throw new MusterError('usage', `${name} must be 0 or more.`)
  const size = (name: 'batch' | 'batch_per_site') => (args[name] === undefined ? null : parseAmount(args[name], name))
  const hardLimit = failhard ? { size: allow_fail, percent: false } : null
  const rollout = {
    window: size('batch'),
    siteWindow: size('batch_per_site'),
    waitMs: Math.round(args.batch_wait * 1000),
    canary,
    maxFail: max_fail === undefined ? hardLimit : parseAmount(max_fail, 'max_fail', 0),
    lostWaitMs: lost_wait === undefined ? limits.lostWaitMs : Math.round(lost_wait * 1000),
    ...(fail_minions.length > 0 && { mayFail: fail_minions }),
    ...(falseFails && { falseFails }),
  }
  if (rollout.window || rollout.siteWindow || canary > 0) return rollout
  if (max_fail === undefined) return null
  throw new MusterError('usage', 'max_fail can stop only a rollout. Give batch too, or every target starts at once.')
}

function submissionOf(args: FleetArguments, call: Call, rollout: Rollout | null): Submission {
  const { tgt, tgt_type, subset = null, timeout } = args
  if (subset !== null && subset < 1) throw new MusterError('usage', 'subset must be 1 or more.')
  return {
    target: { type: tgt_type, expression: tgt, delimiter: ':', site: null },
    calls: [call],
    timeoutMs: timeout ? Math.ceil(timeout * 1000) : null,
    deliverWithinMs: null,
    rollout,
    subset,
    safeLimit: null,
    safeWindow: null,
    ...(args.ret.length > 0 && { returners: args.ret }),
  }
}

/** Only what the step reports is kept, since thousands of whole highstates would not fit in memory. */
async function judge(target: TargetView, args: FleetArguments, policy: ReturnPolicy): Promise<Verdict> {
  const { id, outcome, reason } = target
  const value = returnOrPlaceholder(target)
  const objection = outcome === 'ok' ? await policy.objection?.(value) : null
  const cause = outcome !== 'ok' ? `${outcome}: ${reason}` : objection ? `failed: ${objection}` : null
  const isUnexpected = outcome === 'offline' && !args.expect_minions
  const isKept = cause === null ? policy.keeps(value) : !isUnexpected
  const isSkipped = outcome === 'skipped'
  const isExcused = isUnexpected || (!isSkipped && args.fail_minions.includes(id))
  return { cause, isExcused, isSkipped, kept: isKept ? value : undefined }
}

function summarise(verdicts: Map<string, Verdict>, allowedFailures: number): Omit<FleetStep, 'jid'> {
  const [succeeded, failed]: [string[], string[]] = [[], []]
  const byCause = new Map<string, string[]>()
  const returns = new Map<string, Value>()
  for (const [id, { cause, isExcused, kept }] of [...verdicts].sort(([a], [b]) => compareText(a, b))) {
    if (kept !== undefined) returns.set(id, kept)
    if (cause === null) succeeded.push(id)
    else append(byCause, cause, id)
    if (cause !== null && !isExcused) failed.push(id)
  }
  const causes = [...byCause].map(([cause, ids]) => `${ids.join(', ')}: ${cause}`)
  const wasStopped = [...verdicts.values()].some(({ isSkipped }) => isSkipped)
  return { hasFailed: wasStopped || failed.length > allowedFailures, succeeded, failed, causes, returns }
}
