// One agent, put together from its capabilities, in whatever world it is given.

import { MusterError } from '../base/errors.ts'
import type { Settings } from '../config/settings.ts'
import type { NodeContext } from '../features/context.ts'
import { governs, isHub } from '../fleet/authority.ts'
import type { Executor } from '../functions/executor.ts'
import type { Part } from '../functions/parts.ts'
import { Parts } from '../functions/parts.ts'
import { Minion } from '../jobs/minion/minion.ts'
import type { AgentContext } from '../net/agent-context.ts'
import { grantSelf } from '../net/founding.ts'
import { KeptMarks } from '../net/kept-marks.ts'
import { ClientHandshake } from '../net/links/client-handshake.ts'
import { Links } from '../net/links/links.ts'
import { Membership } from '../net/membership.ts'
import { RpcClient } from '../net/rpc/client.ts'
import { Keyring } from '../net/sealing/keyring.ts'
import { Channel } from '../net/upstream/channel.ts'
import { UpstreamConnector } from '../net/upstream/upstream-connector.ts'
import type { World } from '../net/world.ts'
import { OWNER } from '../protocol/control/caller.ts'
import type { Transport } from '../protocol/control/rpc.ts'
import { readChecked } from '../protocol/messages.ts'
import { Signed } from '../protocol/statements.ts'
import { Damage } from '../store/damage.ts'
import { Journal } from '../store/journal.ts'
import { Tables } from '../store/tables.ts'
import type { Capabilities } from './capabilities.ts'
import { Dispatcher } from './dispatcher.ts'
import type { Master } from './master.ts'

export interface Node extends NodeContext {
  /** Serves the owner of the control socket. */
  control: Transport
  /** Whether a job or a runner is under way here, or a command on this host waits for a result. */
  isBusy(): boolean
  /** What the last reload of the config left undone. */
  configWarnings: string[]
  /** Listens and dials. A master with no one to join founds a fleet. */
  start(): Promise<void>
  /** Throws, changing nothing, if the settings cannot be honoured. */
  reconfigure(settings: Settings): Promise<void>
  /** Lets running jobs end, says goodbye on every link, and waits for the last write. */
  stop(): Promise<void>
}

/** `fail` hears of a fault that the agent cannot outlive, such as an expired token. */
export async function openNode(
  world: World,
  asked: Settings,
  capabilities: Capabilities,
  fail: AgentContext['fail'],
): Promise<Node> {
  const { catalog, Hub, openMaster, sides } = capabilities
  const host = await openContext(world, asked, new Parts(catalog), fail)
  const { settings, links, membership, journal, parts } = host
  const handshake = new ClientHandshake(host)
  const channel = new Channel(host)
  const rpc = new RpcClient(host, channel)
  const upstream = new UpstreamConnector(host, handshake, channel)
  const hub = Hub && isHub(settings) ? new Hub(host, handshake) : undefined
  const dispatcher: Dispatcher = new Dispatcher(() => node, capabilities)
  const masterSides = sides.flatMap((side) => side.master ?? [])
  const master: Master | undefined =
    hub && settings.roles.includes('master') ? openMaster?.(host, hub, dispatcher, masterSides) : undefined
  let madeExecutor: Executor | undefined
  const executor = (): Executor => {
    madeExecutor ??= host.createExecutor(settings)
    return madeExecutor
  }
  const minion = settings.roles.includes('minion') ? new Minion(host, channel, rpc, executor()) : undefined
  const ownParts: Part[] = []

  const node: Node = {
    ...host,
    ...{ channel, rpc, hub, master, minion, executor },
    fleetCheck: handshake.fleetCheck,
    configWarnings: [],
    control: (request, signal) => dispatcher.serve(request, signal, OWNER),
    isBusy: () => dispatcher.awaiting > 0 || minion?.hasJobs || parts.all.some((part) => part.isBusy?.()),
    uplinks: () => [...(hub?.uplinks ?? []), ...upstream.uplinks],

    warnings: () => [
      ...(journal.failure ? [`this host cannot write to its disk: ${journal.failure}`] : []),
      ...(host.tables.damage?.warnings() ?? []),
      ...node.configWarnings,
      ...[hub, minion?.tenancyBidder, minion?.grains, ...ownParts, membership.self && master].flatMap(
        (part) => part?.warnings?.() ?? [],
      ),
    ],

    async start() {
      if (settings.join.length === 0 && !master)
        throw new MusterError('usage', 'there is no fleet to join. Give --join HOST:PORT, or found one with --master.')
      if (hub && settings.listen) await hub.listen(settings.listen)
      if (master) await grantSelf(host)
      // A host that has its grant survives any refusal, since the fault may be at the other end and get fixed.
      const onFatal = (error: MusterError): void => {
        if (!settings.roles.every((role) => membership.self?.roles.includes(role)) && !membership.isRevoked) fail(error)
      }
      if (hub) {
        hub.start(onFatal)
        upstream.attach(hub.attachments, minion ? () => minion.grains.serial : null)
      } else {
        upstream.dial(onFatal)
      }
      if (settings.directReturns && minion) upstream.dialForReturns()
      for (const part of parts.all) await part.start?.()
    },

    async reconfigure(next) {
      for (const part of parts.all) await part.vet?.(next)
      const before = { ...settings }
      Object.assign(settings, next)
      minion?.grains.refresh()
      for (const part of parts.all) await part.reconfigure?.(before)
    },

    async stop() {
      for (const part of ownParts) part.stop?.()
      await minion?.stop()
      for (const part of master?.ownParts ?? []) part.stop?.()
      master?.presenceTracker.save()
      links.close()
      await journal.commit([], true).catch(() => {})
    },
  }

  for (const side of sides) {
    ownParts.push(...parts.add(side.host?.open(node) ?? []))
    if (minion) ownParts.push(...parts.add(side.minion?.open({ ...node, minion }) ?? []))
  }
  handshake.grainsSerial = () => minion?.grains.serial ?? 0
  links.on('records', ({ records }, link) => membership.learn(records, link.remote))
  host.gossip.receive((site, data) => takePublication(node, site, data))
  for (const part of [upstream.copies, minion, ...ownParts]) await part?.load?.()
  await minion?.resume()
  await master?.load()
  return node
}

async function openContext(
  world: World,
  asked: Settings,
  parts: Parts,
  fail: AgentContext['fail'],
): Promise<AgentContext> {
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
  return {
    ...world,
    ...{ tables, journal, membership, marks, parts, nonce, fail },
    settings: { ...asked, id },
    boot: nonce(),
    startedMs: clock.now(),
    keyring: new Keyring(world.identity.exchange, membership),
    links: new Links(clock, log),
  }
}

/** Says whether a publication on a site's topic is a genuine job, which gossip may pass on. */
function takePublication({ membership, clock, hub, minion }: Node, site: string, data: Uint8Array): boolean {
  const signed = readChecked(Signed, data)
  const envelope =
    signed && governs(membership.grant(signed.by), site) ? membership.open('envelope', signed) : undefined
  if (!signed || !envelope) return false
  // A relay passes the envelope on before its own minion gets to work.
  if (hub) clock.after(0, () => minion?.offered(envelope, signed.by))
  else minion?.offered(envelope, signed.by)
  return true
}
