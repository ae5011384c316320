// The master capability: its own parts, and the order in which they start.

import { enrolmentOptions } from '../features/enrolment/options.ts'
import type { Side } from '../features/feature.ts'
import type { Part } from '../functions/parts.ts'
import { Grains } from '../inventory/grains.ts'
import { PresenceTracker } from '../inventory/presence-tracker.ts'
import type { MasterContext } from '../jobs/master/context.ts'
import { shareHistory } from '../jobs/master/feed.ts'
import { MasterHooks } from '../jobs/master/hooks.ts'
import { Issuer } from '../jobs/master/issuer.ts'
import { JobControl } from '../jobs/master/job-control.ts'
import { JobSender } from '../jobs/master/job-sender.ts'
import { JobStore } from '../jobs/master/job-store.ts'
import { MarkExchange } from '../jobs/master/mark-exchange.ts'
import { repairHistory } from '../jobs/master/repair-history.ts'
import { Replica } from '../jobs/master/replica.ts'
import { ReportReceiver } from '../jobs/master/report-receiver.ts'
import { Restoration } from '../jobs/master/restoration.ts'
import { Retention } from '../jobs/master/retention.ts'
import { Retries } from '../jobs/master/retries.ts'
import { Selection } from '../jobs/master/selection.ts'
import type { AgentContext } from '../net/agent-context.ts'
import type { Hub } from '../net/hub/hub.ts'
import { Mesh } from '../net/replication/mesh.ts'
import { RpcServer } from '../net/rpc/server.ts'
import type { Dispatcher } from './dispatcher.ts'

const AUTO_ACCEPT_WARNING = 'auto_accept is on: any host that can reach this fleet can join it as a minion'

export interface Master extends MasterContext {
  /** Reads the master's state back, and that of the features' parts. It must be done before any link opens. */
  load(): Promise<void>
  /** The features' parts on a master. */
  ownParts: Part[]
}

export function openMaster(host: AgentContext, hub: Hub, dispatcher: Dispatcher, sides: Side<MasterContext>[]): Master {
  const { router } = hub
  const { membership, settings, parts } = host
  const hooks = new MasterHooks()
  const jobStore = new JobStore(host, hooks)
  const presenceTracker = new PresenceTracker(host, router)
  const grains = new Grains(host, hub, presenceTracker)
  const selection = new Selection(host, grains, presenceTracker, hooks)
  const jobSender = new JobSender(host, router, presenceTracker.presence, {
    fence: (keys) => presenceTracker.tenancyArbiter.fence(keys),
    mark: () => restoration.mark(),
  })
  const issuer: Issuer = new Issuer(host, jobStore, presenceTracker, jobSender)
  const restoration: Restoration = new Restoration({ ...host, jobStore, issuer, hooks })
  const mesh = new Mesh(host, hub)
  const master: Master = {
    ...host,
    ...{ hub, hooks, jobStore, presenceTracker, grains, selection, jobSender, issuer, restoration },
    reportReceiver: new ReportReceiver(host, router, jobStore, issuer, jobSender, presenceTracker, restoration, hooks),
    jobControl: new JobControl(host, router, jobStore, issuer, jobSender, presenceTracker),
    retention: new Retention(host, jobStore, issuer, hooks),
    retries: new Retries(host),
    ownParts: [],
    serve: (request, signal, caller) => dispatcher.serve(request, signal, caller),

    async load() {
      repairHistory(host)
      await restoration.load()
      await jobStore.load(restoration.serialFloor)
      for (const part of [presenceTracker, grains, ...master.ownParts]) await part.load?.()
      await restoration.settle()
      for (const part of [master.jobControl, issuer]) await part.load()
      void master.retention.run()
      if (enrolmentOptions.of(settings).autoAccept) host.log.warn({}, AUTO_ACCEPT_WARNING)
    },

    warnings: () => [
      ...membership.roster.conflicts().map(([id, keys]) => conflictOver(id, keys)),
      ...selection.minions().flatMap(({ key }) => presenceTracker.explainer.clone(key) ?? []),
      ...[master.retention, restoration, mesh, ...master.ownParts].flatMap((part) => part.warnings?.() ?? []),
      ...(host.bulk?.revisions?.warnings() ?? []),
      ...(enrolmentOptions.of(settings).autoAccept ? [AUTO_ACCEPT_WARNING] : []),
    ],
  }
  shareHistory(host, hub, jobStore, new Replica(host, jobStore, issuer), new MarkExchange(master))
  new RpcServer(host, router, (...asked) => dispatcher.understand(...asked))
  for (const side of sides) master.ownParts.push(...parts.add(side.open(master)))
  return master
}

function conflictOver(id: string, keys: unknown[]): string {
  return `${keys.length} keys hold the id ${id}, and this master keeps to the first. Delete the wrong one by its fingerprint: muster key -f ${id}`
}
