// One agent, put together from its capabilities, in whatever world it is given.

import { MusterError } from '../base/errors.ts'
import type { Settings } from '../config/settings.ts'
import { HostRoutines } from '../features/schedule/routines.ts'
import { governs, isFleetMaster, isHub } from '../fleet/authority.ts'
import type { Executor } from '../functions/executor.ts'
import { Minion } from '../jobs/minion/minion.ts'
import type { AgentContext } from '../net/agent-context.ts'
import type { Hub } from '../net/hub/hub.ts'
import { KeptMarks } from '../net/kept-marks.ts'
import { ClientHandshake } from '../net/links/client-handshake.ts'
import type { FleetCheck } from '../net/links/fleet-check.ts'
import { Links } from '../net/links/links.ts'
import type { Uplink } from '../net/links/uplink.ts'
import { Membership } from '../net/membership.ts'
import { RpcClient } from '../net/rpc/client.ts'
import { Keyring } from '../net/sealing/keyring.ts'
import { Channel } from '../net/upstream/channel.ts'
import { UpstreamConnector } from '../net/upstream/upstream-connector.ts'
import type { World } from '../net/world.ts'
import type { Control } from '../protocol/control/control.ts'
import { readChecked } from '../protocol/messages.ts'
import type { Grant } from '../protocol/records.ts'
import { Signed } from '../protocol/statements.ts'
import { Damage } from '../store/damage.ts'
import { Journal } from '../store/journal.ts'
import { Tables } from '../store/tables.ts'
import { serve } from './host-control.ts'
import type { MasterControl } from './master-control.ts'

/** The classes for the roles that an agent has. They are handed in, so that a minion need not load them. */
export interface Capabilities {
  Hub?: typeof Hub
  MasterControl?: typeof MasterControl
}

export class Node {
  readonly host: AgentContext
  readonly fleetCheck: FleetCheck
  readonly channel: Channel
  readonly rpc: RpcClient
  readonly hub: Hub | undefined
  readonly master: MasterControl | undefined
  readonly minion: Minion | undefined
  readonly routines: HostRoutines
  readonly control: Control = (request, signal) => serve(this, request, signal)
  /** What the last reload of the config left undone. */
  configWarnings: string[] = []
  readonly #upstream: UpstreamConnector
  #executor: Executor | undefined

  /** `fail` hears of a fault that the agent cannot outlive, such as an expired token. */
  static async open(
    world: World,
    asked: Settings,
    capabilities: Capabilities,
    fail: AgentContext['fail'],
  ): Promise<Node> {
    const { clock, log, disk } = world
    const journal = new Journal(disk, clock, log)
    const damage = new Damage(disk, journal, log, world.quarantine)
    await damage.load()
    const tables = new Tables(damage)
    const membership = new Membership(world, tables, journal)
    await membership.load()
    const marks = new KeptMarks(tables)
    await marks.load()
    const id = membership.self?.id ?? asked.id
    if (id !== asked.id) log.warn({ id, asked: asked.id }, 'this key was granted another id, and keeps it')
    const site = membership.self?.site
    if (site && asked.site && site !== asked.site)
      log.warn({ site, asked: asked.site }, 'this key was granted another site, and keeps it')
    const nonce = (): string => Buffer.from(world.random(9)).toString('base64url')
    const shared = {
      boot: nonce(),
      startedMs: clock.now(),
      tables,
      journal,
      membership,
      marks,
      keyring: new Keyring(world.identity.exchange, membership),
      links: new Links(clock, log),
      nonce,
      fail,
    }
    const node = new Node({ ...world, ...shared, settings: { ...asked, id } }, capabilities)
    await node.routines.load()
    await node.#upstream.copies.load()
    await node.minion?.load()
    await node.master?.master.load()
    return node
  }

  private constructor(host: AgentContext, { Hub, MasterControl }: Capabilities) {
    const { settings, links, membership, gossip } = host
    const handshake = new ClientHandshake(host)
    this.host = host
    this.fleetCheck = handshake.fleetCheck
    this.channel = new Channel(host)
    this.rpc = new RpcClient(host, this.channel)
    this.#upstream = new UpstreamConnector(host, handshake, this.channel)
    this.hub = Hub && isHub(settings) ? new Hub(host, handshake) : undefined
    this.master =
      MasterControl && this.hub && settings.roles.includes('master')
        ? new MasterControl(host, this.hub, (...asked) => serve(this, ...asked))
        : undefined
    this.minion = settings.roles.includes('minion')
      ? new Minion(host, this.channel, this.rpc, this.executor())
      : undefined
    this.routines = new HostRoutines(this)
    handshake.grainsSerial = () => this.minion?.grains.serial ?? 0
    links.on('records', ({ records }, link) => membership.learn(records, link.remote))
    gossip.receive((site, data) => {
      const signed = readChecked(Signed, data)
      const envelope =
        signed && governs(membership.grant(signed.by), site) ? membership.open('envelope', signed) : undefined
      // A relay passes the envelope on before its own minion gets to work.
      if (signed && envelope && this.hub) host.clock.after(0, () => this.minion?.offered(envelope, signed.by))
      else if (signed && envelope) this.minion?.offered(envelope, signed.by)
      return envelope !== undefined
    })
  }

  executor(): Executor {
    this.#executor ??= this.host.createExecutor(this.host.settings)
    return this.#executor
  }

  uplinks(): Uplink[] {
    return [...(this.hub?.uplinks ?? []), ...this.#upstream.uplinks]
  }

  /** Listens and dials. A master with no one to join founds a fleet. */
  async start(): Promise<void> {
    const { hub, minion, host } = this
    const { settings } = host
    if (settings.join.length === 0 && !this.master) {
      throw new MusterError('usage', 'there is no fleet to join. Give --join HOST:PORT, or found one with --master.')
    }
    if (hub && settings.listen) await hub.listen(settings.listen)
    await this.#grantSelf()
    // A host that has its grant outlives any refusal: the other end may be put right.
    const onFatal = (error: MusterError): void => {
      if (!settings.roles.every((role) => host.membership.self?.roles.includes(role)) && !host.membership.isRevoked)
        host.fail(error)
    }
    if (hub) {
      hub.start(onFatal)
      this.#upstream.attach(hub.attachments, minion ? () => minion.grains.serial : null)
    } else {
      this.#upstream.dial(onFatal)
    }
    if (settings.directReturns && minion) this.#upstream.dialForReturns()
    this.master?.master.events.ownDuties.start()
    await this.routines.start()
  }

  /** Throws, changing nothing, if the settings cannot be honoured. */
  async reconfigure(settings: Settings): Promise<void> {
    await this.master?.vet(settings)
    const { routines } = this.host.settings
    Object.assign(this.host.settings, settings)
    this.minion?.grains.refresh()
    this.master?.master.events.assignments.declare()
    await this.routines.reconfigure(routines)
  }

  /** Lets running jobs end, says goodbye on every link, and waits for the last write. */
  async stop(): Promise<void> {
    const { links, journal } = this.host
    this.routines.stop()
    await this.minion?.stop()
    this.master?.master.events.ownDuties.stop()
    this.master?.master.presenceTracker.save()
    links.close()
    this.master?.master.returners.stop()
    await journal.commit([], true).catch(() => {})
  }

  /** The founder needs no one's leave, and a master of the fleet can change its own other roles. */
  async #grantSelf(): Promise<void> {
    const { membership, settings, log } = this.host
    const { key, self } = membership
    const { id, roles, join } = settings
    if (!this.master) return
    if (membership.fleet === null && join.length === 0) {
      if (settings.token !== null)
        throw new MusterError('usage', 'a token is for joining a fleet. Give --join too, or leave it out to found one.')
      const master = { number: 0, scoped: false }
      const grant: Grant = {
        type: 'grant',
        key,
        id,
        site: settings.site ?? 'default',
        roles,
        generation: 0,
        master,
        token: null,
        ephemeralMs: null,
      }
      await membership.found(grant)
      log.info({ fleet: membership.fleet }, 'founded a fleet')
    } else if (self && isFleetMaster(self) && self.roles.toSorted().join() !== roles.toSorted().join()) {
      membership.issue({ ...self, roles, generation: membership.roster.nextGeneration(key) })
    } else if (self && !self.master && join.length === 0) {
      throw new MusterError(
        'usage',
        `${settings.dataDir} belongs to a ${self.roles.join(' and ')} of a fleet, so it cannot found another. Use an empty data directory.`,
      )
    }
  }
}
