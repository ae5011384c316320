// What any host says of itself, and passes on to a master.
import type { Guard } from '../../core/access.ts'
import { formatAddress } from '../../core/address.ts'
import { bareCall } from '../../core/calls.ts'
import { encodeValue } from '../../core/codec.ts'
import type { JobView, Reply, Request, StatusView } from '../../core/control.ts'
import { MusterError } from '../../core/errors.ts'
import { NO_JOB } from '../../core/executor.ts'
import type { RecentJob } from '../../core/inbox-entry.ts'
import { plural } from '../../core/plural.ts'
import { VERSION } from '../../core/version.ts'
import { fingerprint } from '../../fleet/keys.ts'
import { filesFor } from '../bulk/bulk.ts'
import type { Node } from '../node.ts'
import type { Story } from './story.ts'

/** A master that does not answer must not keep an operator from stopping a job on the host itself. */
const CANCEL_PATIENCE_MS = 4000
const RUNNER_ADVICE = "For a runner that a master's peer_run rules allow this host: muster call saltutil.runner NAME"

export async function* serve(node: Node, request: Request, signal: AbortSignal, guard?: Guard): AsyncIterable<Reply> {
  const { master, asker, host } = node
  if (request.type === 'status')
    return yield {
      type: 'status',
      status: { ...status(node), ...(master && { returners: await master.master.returners.lag() }) },
    }
  if (request.type === 'call') return yield await call(node, request, signal)
  if (request.type === 'why' && (request.id === null || request.id === ownId(node))) return yield ownStory(node)
  if (master) return yield* master.serve(request, signal, guard)
  switch (request.type) {
    case 'exec':
      return yield* asker.ask(request, 0, signal)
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
      const refusal = `this command needs a master, and this host is a ${host.settings.roles.join(' and ')}`
      throw new MusterError('unavailable', request.type === 'run' ? `${refusal}. ${RUNNER_ADVICE}` : refusal)
    }
  }
}

/** A job that runs here is cancelled everywhere if this host asked for it, and otherwise only here. */
async function* steer(
  { asker, channel, host, minion }: Node,
  request: Extract<Request, { type: 'job-steer' }>,
  signal: AbortSignal,
): AsyncIterable<Reply> {
  const { jid, action, user } = request
  if (action !== 'cancel' || !minion?.runs.list().some((run) => run.jid === jid))
    return yield* asker.ask(request, 0, signal)

  const patience = new AbortController()
  const stopWaiting = host.clock.after(channel.reach(true).size > 0 ? CANCEL_PATIENCE_MS : 0, () => patience.abort())
  try {
    for await (const reply of asker.ask(request, 0, patience.signal)) return yield reply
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

function ownId({ host }: Node): string {
  return host.membership.self?.id ?? host.settings.id
}

function status(node: Node): StatusView {
  const { host, hub, master, minion } = node
  const { membership, journal, settings } = host
  const fleet =
    membership.self && master ? master.status() : { tree: [], minions: null, openJobs: minion?.runs.list().length ?? 0 }
  const warnings = [
    ...(journal.failure ? [`this host cannot write to its disk: ${journal.failure}`] : []),
    ...node.configWarnings,
    ...(hub?.warnings() ?? []),
    ...node.routines.warnings(),
    ...(membership.self && master ? master.master.warnings() : []),
  ]
  const uplinks = node.uplinks().flatMap((uplink) => uplink.view())
  return {
    id: ownId(node),
    roles: settings.roles,
    site: membership.self?.site ?? null,
    fleet: membership.fleet,
    version: VERSION,
    uplinks,
    ...fleet,
    warnings,
  }
}

/** What to check, by what the last dial came to. */
const ADVICE: [RegExp, string][] = [
  [/cannot resolve/, 'the name: check DNS, and the spelling in --join'],
  [/no protocol|distant release/, 'the releases: upgrade the older of the two'],
  [/another fleet/, 'the fleet identity: check that --join names the right fleet'],
  [/pending|holds the id/, 'the key: it needs an operator on a master, as said above'],
  [/clone|rejected|revoked|deleted|token/, 'the key, as said above'],
  [/./, 'the connection: check that the agent there runs and listens on that port, and any firewall between'],
]

function isRevoked({ host: { membership } }: Node): boolean {
  return membership.fleet !== null && !membership.self && membership.roster.revocation(membership.key) !== undefined
}

/** What a host hears when its key is not in the roster. A minion is never sent its own revocation, only this. */
const NOT_ACCEPTED = /^(its key (is pending|was rejected|was deleted|has been revoked)|another key holds the id)/

function keyStanding(node: Node, uplinks: StatusView['uplinks']): string {
  const { self } = node.host.membership
  if (!self) return isRevoked(node) ? 'its key was revoked' : 'it has no grant'
  const grant = `as ${self.roles.join(', ')} in site ${self.site}`
  const turnedAway = !uplinks.some(({ linked }) => linked) && uplinks.some(({ detail }) => NOT_ACCEPTED.test(detail))
  return turnedAway ? `no longer accepted; it was enrolled ${grant}` : `granted ${grant}`
}

/** What to check next, or null if nothing is wrong. */
function adviceFor(node: Node, uplinks: StatusView['uplinks']): string | null {
  const { host, channel, master, minion } = node
  if (host.journal.failure) return 'free some room in the data directory'
  if (master && isRevoked(node))
    return 'this master was retired: stop it, or enrol it afresh with an empty data directory and a new token'
  if (channel.reach().size > 0) {
    return minion && channel.reach(true).size === 0
      ? "direct_returns holds its results, as no master can be dialled: check the masters' --advertise, and any firewall between"
      : null
  }
  if (uplinks.some(({ linked }) => linked))
    return 'this host is linked, but what it is linked to reaches no master: run "muster why" there'
  const problem = uplinks.map(({ detail }) => detail).join('\n')
  return ADVICE.find(([sign]) => sign.test(problem))?.[1] ?? 'give it --join'
}

function ownStory(node: Node): Story {
  const { host, channel, minion } = node
  const { membership, settings } = host
  const { uplinks, warnings } = status(node)
  const masters = [...channel.reach().keys()].map((key) => membership.idOf(key))
  const held = minion?.outbox.size ?? 0
  const joined = settings.join.map(formatAddress)
  const isForReturns = (address: string): boolean => settings.directReturns && !node.master && !joined.includes(address)
  const advice = adviceFor(
    node,
    uplinks.filter(({ address }) => !isForReturns(address)),
  )
  const lines = [
    ['key', `${keyStanding(node, uplinks)}; fingerprint ${fingerprint(membership.key)}`],
    ['fleet', membership.fleet ?? 'none joined yet'],
    ...uplinks.map(({ address, linked, detail }) => [
      isForReturns(address) ? 'returns' : 'link',
      `${address}: ${linked ? 'linked to ' : ''}${detail}`,
    ]),
    ['masters', masters.length > 0 ? masters.join(', ') : 'none in reach'],
    ...(held > 0 ? [['results', `${plural(held, 'result')} not yet acknowledged by the issuer`]] : []),
    ...(minion?.events.size ? [['events', `${plural(minion.events.size, 'event')} not yet taken by a master`]] : []),
    ...warnings.map((warning) => ['warning', warning]),
    ...(minion?.recent.list() ?? [])
      .slice(0, 3)
      .map(({ functions, report }) => ['job', `${report.jid} ${functions.join()}: ${report.outcome}`]),
    ['next', advice ?? 'nothing: this host reaches the fleet'],
  ]
  const healthy = advice === null
  return { type: 'story', id: ownId(node), healthy, lines: lines.map(([label = '', text = '']) => ({ label, text })) }
}

function recentView(node: Node, { issuer, functions, user, atMs, report }: RecentJob): JobView {
  return {
    jid: report.jid,
    target: { type: 'list', expression: ownId(node), delimiter: ':', site: null },
    calls: functions.map(bareCall),
    user,
    issuer: node.host.membership.idOf(issuer),
    origin: null,
    submittedAtMs: atMs,
    targetCount: 1,
    rollout: null,
    state: report.outcome === 'running' ? 'active' : 'done',
    counts: { [report.outcome]: 1 },
  }
}

async function* showRecent(node: Node, jid: string, wait: boolean, signal: AbortSignal): AsyncIterable<Reply> {
  const job = node.minion?.recent.list().find(({ report }) => report.jid === jid)
  if (!job) throw new MusterError('unavailable', `this host has no record of job ${jid}. Ask on a master.`)
  yield { type: 'job', job: recentView(node, job) }
  if (wait)
    await node.minion?.progressed.until(() => job.report.outcome !== 'running', Number.POSITIVE_INFINITY, signal)
  const { outcome, reason, retcode, value, durationMs } = job.report
  const site = node.host.membership.self?.site ?? null
  yield {
    type: 'targets',
    targets: [{ id: ownId(node), site, outcome, reason, held: false, retcode, value, durationMs, via: [] }],
  }
}

async function call(
  node: Node,
  { calls, user, depth = 0 }: Extract<Request, { type: 'call' }>,
  signal: AbortSignal,
): Promise<Reply> {
  const { master, asker, minion, host } = node
  const executor = node.executor()
  // A minion has told the executor its site already; any other host has not.
  if (!minion) await executor.grains(host.membership.self?.site ?? host.settings.site ?? 'default')
  const { value, retcode, failure } = await executor.execute(calls, {
    ...NO_JOB,
    user,
    signal,
    depth,
    emit: minion
      ? (tag, data) => minion.events.put(tag, data, { jid: null, depth })
      : master && ((tag, data) => master.master.events.relay(tag, data, depth)),
    // Whoever can open a master's socket needs no rule.
    askMaster: (request) => (master ? serve(node, request, signal) : asker.ask(request, 0, signal)),
    files: filesFor(host, null, signal),
    routines: node.routines,
    running: () => minion?.runs.list() ?? [],
    cancel: (jid) => minion?.runs.cancel(jid, `cancelled by ${user} on the host itself`) ?? false,
  })
  return { type: 'value', value: encodeValue(value), retcode: failure === null ? 0 : retcode || 1 }
}
