// The master capability: its parts, and the order in which they start.

import { AuditExchange } from '../../features/audit/exchange.ts'
import { Audit } from '../../features/audit/master.ts'
import { reapEphemeral } from '../../features/enrolment/ephemeral.ts'
import { Registrar } from '../../features/enrolment/registrar.ts'
import { Events } from '../../features/events/master.ts'
import { Mine } from '../../features/mine/master.ts'
import { HeldGrains } from '../../features/pillar/held-grains/held-grains.ts'
import { Returners } from '../../features/returners/master.ts'
import { ScheduledResults } from '../../features/schedule/master.ts'
import { Setups } from '../../features/status/setups.ts'
import { Grains } from '../../inventory/grains.ts'
import { PresenceTracker } from '../../inventory/presence-tracker.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Hub } from '../../net/hub/hub.ts'
import { Mesh } from '../../net/replication/mesh.ts'
import type { Reply, Request } from '../../protocol/control/control.ts'
import { Feed } from './feed.ts'
import { Issuer } from './issuer.ts'
import { JobControl } from './job-control.ts'
import { JobSender } from './job-sender.ts'
import { JobStore } from './job-store.ts'
import { MarkExchange } from './mark-exchange.ts'
import { Replica } from './replica.ts'
import { ReportReceiver } from './report-receiver.ts'
import { Restoration } from './restoration.ts'
import { Retention } from './retention.ts'
import { Retries } from './retries.ts'
import { Selection } from './selection.ts'
import { mendHistory } from './stand-ins.ts'

/** What a master answers. The rest a host answers by itself, whatever its roles. */
export type MasterRequest = Exclude<Request, { type: 'status' | 'call' }>

export class Master {
  readonly host: AgentContext
  readonly hub: Hub
  readonly events: Events
  readonly jobStore: JobStore
  readonly restoration: Restoration
  readonly audit: Audit
  readonly returners: Returners
  readonly presenceTracker: PresenceTracker
  readonly grains: Grains
  readonly heldGrains: HeldGrains
  readonly mine: Mine
  readonly selection: Selection
  readonly issuer: Issuer
  readonly reportReceiver: ReportReceiver
  readonly jobControl: JobControl
  readonly registrar: Registrar
  readonly retention: Retention
  readonly retries: Retries
  readonly mesh: Mesh
  readonly setups: Setups
  /** The runners and wheel functions that are under way, by jid. */
  readonly calls = new Map<string, string>()
  /** Asks this master as the owner of its control socket would. */
  readonly serve: (request: MasterRequest, signal: AbortSignal) => AsyncIterable<Reply>

  constructor(host: AgentContext, hub: Hub, serve: Master['serve']) {
    const { router } = hub
    this.host = host
    this.hub = hub
    this.serve = serve
    this.events = new Events(this)
    this.jobStore = new JobStore(host, this.events.log)
    this.restoration = new Restoration(this)
    this.audit = new Audit(host, this.jobStore)
    this.returners = new Returners(this)
    this.presenceTracker = new PresenceTracker(host, router)
    this.grains = new Grains(host, hub, this.presenceTracker)
    this.heldGrains = new HeldGrains(this)
    host.heldGrains = this.heldGrains
    this.mine = new Mine(host, hub, this.grains)
    this.selection = new Selection(host, this.grains, this.presenceTracker)
    const jobSender = new JobSender(host, router, this.presenceTracker.presence)
    jobSender.fence = (keys) => this.presenceTracker.tenancies.fence(keys)
    jobSender.mark = () => this.restoration.mark()
    this.issuer = new Issuer(host, this.jobStore, this.presenceTracker, jobSender)
    this.reportReceiver = new ReportReceiver(
      host,
      router,
      this.jobStore,
      this.issuer,
      jobSender,
      this.presenceTracker,
      this.restoration,
    )
    this.jobControl = new JobControl(host, router, this.jobStore, this.issuer, jobSender, this.presenceTracker)
    this.retention = new Retention(host, this.jobStore, this.issuer, this.returners, this.audit)
    this.retries = new Retries(host)
    this.registrar = new Registrar(host, router, this.audit, this.events)
    this.mesh = new Mesh(host, hub)
    this.setups = new Setups(host, router)
    new AuditExchange(host, hub, this.audit)
    new ScheduledResults(host, router, this.jobStore, this.issuer, jobSender)
    host.servePillarTemplate = (...asked) => this.#servePillarTemplate(...asked)
    new Feed(host, this.jobStore)
    new MarkExchange(this)
    new Replica(host, hub, this.jobStore, this.issuer)
  }

  /** Reads its state back. It must be done before any link opens. */
  async load(): Promise<void> {
    const { host } = this
    mendHistory(host)
    await this.restoration.load()
    await this.events.load()
    await this.audit.load()
    await this.jobStore.load(this.restoration.serialFloor)
    await this.restoration.settle()
    for (const part of [
      this.presenceTracker,
      this.grains,
      this.heldGrains,
      this.mine,
      this.registrar,
      this.jobControl,
      this.issuer,
    ])
      await part.load()
    await this.returners.load()
    await this.events.ownDuties.load()
    reapEphemeral(host, this.presenceTracker, this.registrar)
    void this.retention.run()
    if (host.settings.autoAccept) host.log.warn({}, AUTO_ACCEPT_WARNING)
  }

  async *#servePillarTemplate(request: Request, id: string, signal: AbortSignal): AsyncIterable<Reply> {
    yield* (await import('../../features/pillar/template-requests.ts')).serveTemplate(this, request, id, signal)
  }

  warnings(): string[] {
    const { membership, settings } = this.host
    const conflicts = membership.roster
      .conflicts()
      .map(
        ([id, keys]) =>
          `${keys.length} keys hold the id ${id}, and this master keeps to the first. Delete the wrong one by its fingerprint: muster key -f ${id}`,
      )
    const clones = this.selection.minions().flatMap(({ key }) => this.presenceTracker.explainer.clone(key) ?? [])
    return [
      ...conflicts,
      ...clones,
      ...this.retention.warnings(),
      ...this.restoration.warnings(),
      ...this.heldGrains.warnings(),
      ...this.mesh.warnings(),
      ...this.events.ownDuties.warnings(),
      ...(this.host.bulk?.revisions?.git.warnings() ?? []),
      ...(settings.autoAccept ? [AUTO_ACCEPT_WARNING] : []),
    ]
  }
}

const AUTO_ACCEPT_WARNING = 'auto_accept is on: any host that can reach this fleet can join it as a minion'
