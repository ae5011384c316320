// Reads an agent for its metrics and its readiness.

import { groupBy } from '../../base/batches.ts'
import type { NodeContext } from '../../features/context.ts'
import { Registrar } from '../../features/enrolment/registrar.ts'
import { Returners } from '../../features/returners/master.ts'
import { readStatement } from '../../fleet/signing.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { isFinal, OUTCOMES } from '../../protocol/outcome.ts'
import type { Instruments, MasterReadings, Sample, Tally } from './readings.ts'

type NodeServices = Pick<
  NodeContext,
  'channel' | 'hub' | 'journal' | 'links' | 'master' | 'membership' | 'minion' | 'settings'
>

type MasterServices = Pick<
  MasterContext,
  'hub' | 'issuer' | 'jobStore' | 'membership' | 'parts' | 'presenceTracker' | 'selection' | 'tables'
>

const LINK_KINDS = ['parent', 'minion', 'returns', 'peer', 'master', 'stranger', 'dialled']

export function instrumentsOf(node: NodeServices): Instruments {
  const { membership, settings, journal, hub, minion, channel } = node
  const master = node.master
  return {
    roles: settings.roles,
    async read() {
      const links = node.links.all()
      return {
        id: settings.id,
        roles: settings.roles,
        site: membership.self?.site ?? null,
        storeWritable: journal.failure === null,
        warnings: (hub?.warnings().length ?? 0) + (master?.warnings().length ?? 0),
        mastersInReach: channel.reach().size,
        links: LINK_KINDS.map((kind) => [{ kind }, links.filter((link) => link.kind === kind).length]),
        linkBacklogBytes: links.reduce((sum, link) => sum + link.wire.backlogBytes, 0),
        hub: hub && { attachedMinions: hub.attachments.size },
        master: master && (await readMaster(master)),
        minion: minion && {
          runningJobs: minion.runs.list().length,
          waitingJobs: minion.waiting,
          outboxResults: minion.outbox.size,
          outboxBytes: minion.outbox.bytes,
        },
      }
    },
    unready() {
      if (node.links.closed) return 'the agent is stopping'
      if (!membership.self) return 'this host is not enrolled'
      if (journal.failure) return 'this host cannot write to its disk'
      return master || channel.reach().size > 0 ? null : 'no master is in reach'
    },
    report(tally) {
      if (master) reportJobs(master, tally)
      if (minion) minion.onRan = ({ outcome, durationMs }) => tally.ran(outcome, durationMs)
    },
  }
}

/** Only a job's issuer counts it, so that a sum over the masters counts it once. */
function reportJobs({ jobStore, membership }: MasterServices, tally: Tally): void {
  jobStore.onStored = ({ job, isNew, progress, rows }) => {
    if (job.issuer !== membership.key) return
    if (isNew) tally.submitted()
    // A rollout or a held job makes its targets wait on purpose, which is not latency.
    const prompt = job.rollout === null && job.deliverWithinMs === null
    for (const { open, outcome, report } of rows) {
      if (open) continue
      tally.settled(outcome)
      if (prompt && report && progress) tally.answered(progress.ageMs, readStatement('report', report).durationMs ?? 0)
    }
  }
}

async function readMaster(master: MasterServices): Promise<MasterReadings> {
  const { membership, tables, hub, presenceTracker, selection, issuer, jobStore } = master
  const registrar = master.parts.get(Registrar)
  const hubs = membership.watchedHubs()
  const ownOpen = [...(await tables.open.all()).keys()].filter((jid) => issuer.dispatchOf(jid))
  const progresses = await tables.progress.getMany(ownOpen)
  return {
    minions: presence(
      selection
        .minions()
        .map(({ key, site }) => ({ labels: { site }, up: presenceTracker.absence(key) === undefined })),
    ),
    hubs: presence(
      hubs.map(({ key, site, master }) => ({
        labels: { site, role: master ? 'master' : 'relay' },
        up: hub.router.routes.has(key),
      })),
    ),
    pendingKeys: registrar.pendingCount,
    openJobs: issuer.openCount,
    openTargets: OUTCOMES.filter((outcome) => !isFinal(outcome)).map((outcome) => [
      { outcome },
      progresses.reduce((sum, progress) => sum + (progress?.counts[outcome] ?? 0), 0),
    ]),
    writeBacklogBytes: issuer.unwrittenBytes,
    historyBytes: jobStore.bytes,
    returners: (await master.parts.find(Returners)?.lag()) ?? [],
  }
}

/** Gives both `up` and `down` for each set of labels, so that a ratio has a value while nothing is down. */
function presence(hosts: { labels: Sample[0]; up: boolean }[]): Sample[] {
  return [...groupBy(hosts, ({ labels }) => Object.values(labels).join(' ')).values()].flatMap((group): Sample[] => {
    const labels = group[0]?.labels
    const up = group.filter((host) => host.up).length
    return [
      [{ ...labels, presence: 'up' }, up],
      [{ ...labels, presence: 'down' }, group.length - up],
    ]
  })
}
