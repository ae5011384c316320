// What any host does for a request: it answers for itself, or passes the request on to a master.

import { MusterError } from '../base/errors.ts'
import type { Guard } from '../config/access-settings.ts'
import type { NodeContext } from '../features/context.ts'
import { ownDiagnosis, ownStatus } from '../features/status/own-status.ts'
import type { JobContext } from '../functions/executor.ts'
import { NO_JOB } from '../functions/executor.ts'
import { recentView, showRecent } from '../jobs/requests/recent-jobs.ts'
import { ownId } from '../net/agent-context.ts'
import { filesFor } from '../net/bulk/bulk.ts'
import type { Reply, Request, RequestOf, StatusView } from '../protocol/control/control.ts'
import { encodeValue } from '../value/codec.ts'

/** A master that does not answer must not keep an operator from stopping a job on the host itself. */
const CANCEL_PATIENCE_MS = 4000
const RUNNER_ADVICE = "For a runner that a master's peer_run rules allow this host: muster call saltutil.runner NAME"

export async function* serve(
  node: NodeContext,
  request: Request,
  signal: AbortSignal,
  guard?: Guard,
): AsyncIterable<Reply> {
  const { master, rpc, settings } = node
  if (request.type === 'status') return yield { type: 'status', status: await status(node) }
  if (request.type === 'call') return yield await call(node, request, signal)
  if (request.type === 'why' && (request.id === null || request.id === ownId(node))) return yield ownDiagnosis(node)
  if (master) return yield* (await import('./master-control.ts')).serveMaster(master, request, signal, guard)
  if (request.type === 'files' && request.query.type === 'result') return yield* rpc.ask(request, 0, signal)
  switch (request.type) {
    case 'exec':
      return yield* rpc.ask(request, 0, signal)
    case 'job-steer':
      return yield* steer(node, request, signal)
    case 'job-list':
      return yield {
        type: 'jobs',
        jobs: (node.minion?.recent.list() ?? []).slice(0, request.limit).map((job) => recentView(node, job)),
      }
    case 'job-show':
    case 'job-watch':
      return yield* showRecent(node, request.jid, request.type === 'job-watch', signal)
    case 'why':
      throw new MusterError(
        'unavailable',
        `only a master knows about other hosts. For this one, ${ownId(node)}: muster why`,
      )
    default: {
      const refusal = `this command needs a master, and this host is a ${settings.roles.join(' and ')}`
      throw new MusterError('unavailable', request.type === 'run' ? `${refusal}. ${RUNNER_ADVICE}` : refusal)
    }
  }
}

async function status(node: NodeContext): Promise<StatusView> {
  const own = ownStatus(node)
  return node.master ? (await import('../features/status/fleet-status.ts')).withFleet(own, node.master) : own
}

/** A job that runs here is cancelled everywhere if this host asked for it, and otherwise only here. */
async function* steer(
  { rpc, channel, clock, minion }: NodeContext,
  request: RequestOf<'job-steer'>,
  signal: AbortSignal,
): AsyncIterable<Reply> {
  const { jid, action, user } = request
  if (action !== 'cancel' || !minion?.runs.list().some((run) => run.jid === jid))
    return yield* rpc.ask(request, 0, signal)

  const patience = new AbortController()
  const stopWaiting = clock.after(channel.reach(true).size > 0 ? CANCEL_PATIENCE_MS : 0, () => patience.abort())
  try {
    for await (const reply of rpc.ask(request, 0, patience.signal)) return yield reply
  } catch (error) {
    if (!(error instanceof MusterError)) throw error
  } finally {
    stopWaiting()
  }
  minion.runs.cancel(jid, `cancelled by ${user} on the host itself`)
  yield {
    type: 'notice',
    text: `job ${jid} is being stopped on this host only. To stop all of it, cancel it on a master.`,
  }
}

async function call(
  node: NodeContext,
  { calls, user, depth = 0 }: RequestOf<'call'>,
  signal: AbortSignal,
): Promise<Reply> {
  const { master, rpc, minion, membership, settings, custody } = node
  const executor = node.executor()
  // A minion has told the executor its site already; any other host has not.
  if (!minion) await executor.grains(membership.self?.site ?? settings.site ?? 'default')
  const { value, retcode, failure } = await executor.execute(calls, {
    ...NO_JOB,
    user,
    signal,
    depth,
    emit: emitOf(node, depth),
    // Whoever can open a master's socket needs no rule.
    askMaster: (request) => (master ? serve(node, request, signal) : rpc.ask(request, 0, signal)),
    files: filesFor(node, null, signal),
    parts: node.parts,
    custody: custody,
    running: () => minion?.runs.list() ?? [],
    cancel: (jid) => minion?.runs.cancel(jid, `cancelled by ${user} on the host itself`) ?? false,
  })
  return { type: 'value', value: encodeValue(value), retcode: failure === null ? 0 : retcode || 1 }
}

function emitOf({ minion, master }: NodeContext, depth: number): JobContext['emit'] {
  const emit = master?.hooks.emit
  return minion ? minion.runs.emitFor(null, depth) : emit && ((tag, data) => emit(tag, data, depth))
}
