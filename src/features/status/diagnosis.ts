// A master's answer to `muster why ID`.

import { formatAgo, formatDuration } from '../../base/duration.ts'
import { MusterError } from '../../base/errors.ts'
import { nearest } from '../../base/nearest.ts'
import { plural } from '../../base/plural.ts'
import { governs, isHub } from '../../fleet/authority.ts'
import { fingerprint } from '../../fleet/keys.ts'
import type { Absence } from '../../fleet/presence.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { bareCall } from '../../protocol/calls.ts'
import { ALL_PERMISSIONS, type Permissions } from '../../protocol/control/caller.ts'
import type { KeyView } from '../../protocol/control/views.ts'
import type { Key } from '../../protocol/names.ts'
import type { Grant } from '../../protocol/records.ts'
import { Registrar } from '../enrolment/index.ts'
import { describeHold, HeldGrains } from '../pillar/index.ts'
import { jobsOf } from './hosts.ts'
import type { Diagnosis } from './protocol.ts'

type Services = Pick<
  MasterContext,
  | 'clock'
  | 'hub'
  | 'jobControl'
  | 'jobStore'
  | 'membership'
  | 'parts'
  | 'presenceTracker'
  | 'retries'
  | 'startedMs'
  | 'tables'
>

type Line = Diagnosis['lines'][number]

const JOBS_SHOWN = 3
/** Minions that go quiet this close together most likely share a cause. */
const TOGETHER_MS = 20_000
const UPGRADE = 'upgrade the older of the two, one release at a time'
const line = (label: string, text: string): Line => ({ label, text })

/** Explains a host's state, without naming any other host that the caller may not see. */
export async function diagnose(master: Services, id: string, permissions: Permissions): Promise<Diagnosis> {
  const visible: Permissions['visible'] = (ids) => permissions.visible(ids)
  const { membership } = master
  const grant = membership.roster.holder(id)
  const keys = master.parts.get(Registrar).keys()
  const others = keys.filter((view) => view.id === id && view.key !== grant?.key)
  if (!grant) {
    const known = visible(keys.map((view) => view.id))
    return { type: 'story', id, healthy: false, lines: unenrolled(master, id, others, known) }
  }
  if (!governs(membership.self, grant.site) && !isHub(grant)) {
    throw new MusterError(
      'unavailable',
      `${id} is in site ${grant.site}, which this site master does not watch. Ask a master of the whole fleet.`,
    )
  }

  const { healthy, lines, next } = isHub(grant) ? nodeState(master, grant) : minionState(master, grant, visible)
  const clone = master.presenceTracker.explainer.clone(grant.key)
  const conflict = others.some(({ state }) => state === 'accepted')
    ? 'masters may differ on which host this is. Delete the wrong key: muster key -d FINGERPRINT'
    : null
  const hold = await master.parts.get(HeldGrains).holdOn(grant)
  const held = hold && describeHold(id, hold, permissions.mayRun(bareCall('grains.items'), id))
  const isWaiting = hold?.refused === false
  const skewMs = master.presenceTracker.skewsMs.get(grant.key)
  const findings = [
    line('key', `accepted as ${grant.roles.join(', ')} in site ${grant.site}; fingerprint ${fingerprint(grant.key)}`),
    ...others.map((other) => line('key', `another key claims this id, and is ${other.state}: ${other.fingerprint}`)),
    ...lines,
    ...(held ? [line('grains', held.text)] : []),
    ...(clone ? [line('clone', clone)] : []),
    line(
      'clock',
      skewMs === undefined ? 'not compared since this master started' : master.presenceTracker.explainer.skew(skewMs),
    ),
    ...(await lastJobs(master, grant)),
    line(
      'next',
      clone
        ? 'give one of the two an empty data directory, its own id and a token'
        : (conflict ?? ((healthy && held?.next) || next)),
    ),
  ]
  return { type: 'story', id, healthy: healthy && !clone && !conflict && !isWaiting, lines: findings }
}

function unenrolled({ membership }: Services, id: string, claims: KeyView[], known: string[]): Line[] {
  const [claim] = claims
  if (claim) {
    const next =
      claim.state === 'rejected'
        ? `to let it ask again: muster key -d ${id}`
        : `compare the fingerprint with "muster why" on the host, then: muster key -a ${id}`
    return [
      ...claims.map(({ state, fingerprint }) => line('key', `${state}; fingerprint ${fingerprint}`)),
      line('next', next),
    ]
  }
  if (membership.roster.revocations().some((revocation) => revocation.id === id)) {
    return [
      line('key', 'deleted, and it has not asked to come back'),
      line('next', `start its agent, then: muster key -a ${id}`),
    ]
  }
  const meant = nearest(id, known, 3)
  const hint = meant ? `; the nearest id is ${meant}` : ''
  return [
    line('key', `no key has claimed this id${hint}`),
    line('next', 'run "muster why" on the host, to see whether it can reach the fleet'),
  ]
}

interface State {
  healthy: boolean
  lines: Line[]
  next: string
}

function pathTo({ membership, hub, presenceTracker }: Services, node: Key): string {
  const { routes } = hub.router
  const cutOff: Key[] = []
  let above: Key | null | undefined = node
  for (; above && !routes.has(above) && !cutOff.includes(above); above = presenceTracker.outages.get(above)?.parent)
    cutOff.unshift(above)
  const path = [...((above && routes.get(above)?.path) || [membership.key]), ...cutOff]
  return path.map((key) => presenceTracker.explainer.name(key)).join(' > ')
}

function nodeState(master: Services, { key, id }: Grant): State {
  if (master.hub.router.routes.has(key))
    return {
      healthy: true,
      lines: [line('path', pathTo(master, key)), line('link', 'up')],
      next: 'nothing: it is linked',
    }
  const lines = [line('link', master.presenceTracker.explainer.unreachable([key]))]
  const incompatibilityOf = master.hub.incompatibilityOf(key)
  if (incompatibilityOf) return { healthy: false, lines: [...lines, line('release', incompatibilityOf)], next: UPGRADE }
  return { healthy: false, lines, next: `check that the agent runs on ${id}, and run "muster why" there` }
}

function minionState(master: Services, { key, id }: Grant, visible: Permissions['visible']): State {
  const { presenceTracker, hub, clock, membership } = master
  const link = presenceTracker.tenancyArbiter.linkOf(key)
  if (link) {
    const lines = [
      line('path', `${pathTo(master, link.node)} > ${id}`),
      line(
        'link',
        `up from ${link.address}, for at least ${formatDuration(clock.now() - link.sinceMs)}; muster ${link.version}`,
      ),
    ]
    return {
      healthy: true,
      lines,
      next: `nothing: it is linked. If a job is lost there, see whether the agent on ${id} is frozen or starved.`,
    }
  }
  const absence = presenceTracker.absence(key)
  if (!absence?.node)
    return {
      healthy: false,
      lines: [line('link', presenceTracker.explain(key))],
      next: `check that the agent runs on ${id}, and run "muster why" there`,
    }

  const behindOutage = absence.how === null && !hub.router.routes.has(absence.node)
  const company = quietWith(master, key, absence)
  const named = visible(company).slice(0, 5)
  const names = named.length > 0 ? `: ${named.join(', ')}${company.length > named.length ? ', ...' : ''}` : ''
  const lines = [
    line('path', `last ${pathTo(master, absence.node)} > ${id}${absence.address ? `, from ${absence.address}` : ''}`),
    line('heard', heardLast(master, absence)),
    line('link', `down: ${presenceTracker.explain(key)}`),
    line(
      'with it',
      company.length === 0
        ? 'no other minion went quiet then'
        : `${plural(company.length, 'other minion')} went quiet then${names}`,
    ),
  ]
  const relay = membership.idOf(absence.node)
  if (behindOutage) return { healthy: false, lines, next: `the fault is above this host: muster why ${relay}` }
  if (absence.how?.includes(' muster ')) return { healthy: false, lines, next: UPGRADE }
  if (absence.how?.includes('silent'))
    return {
      healthy: false,
      lines,
      next: `check that ${id} is powered and not frozen, and the network between it and ${relay}`,
    }
  return { healthy: false, lines, next: `check that the agent runs on ${id}, read its log, and run "muster why" there` }
}

function heardLast({ clock, startedMs }: Services, { heardMs }: Absence): string {
  const ago = formatAgo(clock.now() - (heardMs ?? startedMs), clock.wall())
  return heardMs === null ? `not since this master started, ${ago}` : `last ${ago}`
}

function quietWith({ presenceTracker, membership }: Services, key: Key, { sinceMs }: Absence): string[] {
  const together = [...presenceTracker.presence.absences()].filter(
    ([other, absence]) => other !== key && absence.node !== null && Math.abs(absence.sinceMs - sinceMs) <= TOGETHER_MS,
  )
  return together.map(([other]) => membership.idOf(other)).sort()
}

async function lastJobs(master: Services, grant: Grant): Promise<Line[]> {
  const lines = (await jobsOf(master, grant, JOBS_SHOWN, ALL_PERMISSIONS)).map(({ job, outcome, reason }) =>
    line('job', `${job.jid} ${job.calls.map(({ fun }) => fun).join()}: ${outcome}${reason ? ` (${reason})` : ''}`),
  )
  return lines.length > 0 ? lines : [line('job', 'none lately')]
}
