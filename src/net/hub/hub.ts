// What masters and relays have in common: they listen, admit, route, and pass gossip on.

import type { Address } from '../../base/address.ts'
import { formatAddress } from '../../base/address.ts'
import type { MusterError } from '../../base/errors.ts'
import { describeNode, isFleetMaster, isHub } from '../../fleet/authority.ts'
import type { VerifiedRecord } from '../../fleet/roster.ts'
import type { Key } from '../../protocol/names.ts'
import type { AgentContext } from '../agent-context.ts'
import type { ClientHandshake } from '../links/client-handshake.ts'
import type { Link } from '../links/link.ts'
import { Uplink } from '../links/uplink.ts'
import { Attachments } from './attachments.ts'
import { MarkKeeper } from './mark-keeper.ts'
import { membersOf } from './members.ts'
import { leaveRevocations } from './revocation-keepers.ts'
import { RosterExchange, sendRecords } from './roster-exchange.ts'
import { Router } from './router.ts'
import { ServerHandshake } from './server-handshake.ts'

type Services = Pick<
  AgentContext,
  | 'boot'
  | 'cipher'
  | 'clock'
  | 'gossip'
  | 'journal'
  | 'keyring'
  | 'links'
  | 'log'
  | 'marks'
  | 'membership'
  | 'network'
  | 'nonce'
  | 'random'
  | 'settings'
  | 'signatures'
>

export class Hub {
  readonly router: Router
  readonly attachments: Attachments
  readonly marks: MarkKeeper
  readonly uplinks: Uplink[] = []
  address: Address | null = null
  readonly #host: Services
  readonly #handshake: ClientHandshake
  readonly #serverHandshake: ServerHandshake
  readonly #exchange: RosterExchange
  readonly #masterListeners: ((link: Link) => void)[] = []
  readonly #sites = new Set<string>()
  #inLoop = false

  constructor(host: Services, handshake: ClientHandshake) {
    this.#host = host
    this.#handshake = handshake
    this.router = new Router(host)
    this.attachments = new Attachments(host, this.router)
    this.marks = new MarkKeeper(host, this.router)
    this.#exchange = new RosterExchange(host, this.router, (link) => {
      if (link.kind === 'master') for (const listener of this.#masterListeners) listener(link)
    })
    this.#serverHandshake = new ServerHandshake(host, this.router, this.attachments, (link) => this.#addPeer(link))
    this.router.onRoutes(() => this.#follow())
    host.membership.onChange((added) => this.#rosterChanged(added))
    host.links.on('records-held', ({ records }, link) => host.membership.learn(records, link.remote))
  }

  async listen(address: Address): Promise<void> {
    const { network, membership } = this.#host
    this.address = await network.listen(address, (wire) => this.#serverHandshake.accept(wire), membersOf(membership))
    this.#host.log.info({ address: formatAddress(this.address) }, 'listening')
  }

  /** Links to every `--join` address. */
  start(onFatal: (error: MusterError) => void): void {
    const { join } = this.#host.settings
    const errors = new Map<Address, MusterError>()
    for (const address of join) {
      const giveUp = (error: MusterError): void => {
        if (errors.set(address, error).size === join.length) onFatal(error)
      }
      this.dial(
        () => [address],
        (key) => this.router.foundParent(formatAddress(address), key),
        giveUp,
      )
    }
    this.router.refresh()
  }

  /** Keeps a link to the master or relay at one of these addresses. */
  dial(addresses: () => Address[], found?: (key: Key) => void, onFatal?: (error: MusterError) => void): Uplink {
    const uplink = new Uplink(this.#host, this.#handshake, {
      addresses,
      purpose: 'link',
      onFatal,
      existing: (key) => {
        if (this.#host.membership.grant(key)) found?.(key)
        return this.router.peers.get(key)
      },
      welcomed: (link) => {
        found?.(link.remote)
        if (this.router.prefers(link)) this.#addPeer(link)
        else link.close('duplicate', 'was not needed')
      },
    })
    this.uplinks.push(uplink)
    return uplink
  }

  /** Hears of each link to another master, once the two have compared their rosters. */
  onMasterLink(listener: (link: Link) => void): void {
    this.#masterListeners.push(listener)
  }

  warnings(): string[] {
    const { membership } = this.#host
    const clones = [...this.#serverHandshake.clones].flatMap(([key, { address }]) => {
      const peer = this.router.peers.get(key)
      return peer
        ? [`${membership.idOf(key)} is a clone: agents at ${peer.wire.address} and ${address} run on one key`]
        : []
    })
    return [
      ...clones,
      ...this.#serverHandshake.incompatiblePeers.warnings(),
      ...(this.#inLoop ? [this.#loopWarning()] : []),
    ]
  }

  /** Why this node turns that host away, if their releases are incompatible. */
  incompatibilityOf(key: Key): string | undefined {
    return this.#serverHandshake.incompatiblePeers.problemOf(key)
  }

  #addPeer(link: Link): void {
    const { membership, settings } = this.#host
    const masters = settings.roles.includes('master') && membership.grant(link.remote)?.master
    link.kind = masters ? 'master' : 'peer'
    this.router.addPeer(link)
    link.wire.admit(null)
    this.#exchange.compare(link)
  }

  #rosterChanged(added: VerifiedRecord[]): void {
    const { membership, links } = this.#host
    const forMinions = added.filter((held) => membership.roster.concernsMinions(held))
    const revoked = added.some(({ record }) => record.type === 'revocation')
    if (forMinions.length > 0) void this.#tellMinions(forMinions)
    leaveRevocations(this.#host, added)
    for (const link of revoked ? links.all() : []) {
      if (link.kind === 'stranger' || link.kind === 'dialled') continue
      if (!membership.grant(link.remote))
        link.close('refused', 'was ended as its key was revoked', 'its key has been revoked')
      else if (!membership.self)
        link.close('refused', 'was ended as this key was revoked', 'that node has been revoked')
    }
    for (const { record } of added) {
      if (record.type === 'grant') this.#serverHandshake.granted(record.key)
      if ((record.type === 'grant' || record.type === 'revocation') && isHub(record)) this.router.refresh()
    }
    if (
      isFleetMaster(membership.self) &&
      added.some(({ record }) => record.type === 'grant' && !this.#sites.has(record.site))
    ) {
      this.#follow()
    }
  }

  /** Syncs first: an earlier release's minions hand no record back, so this node could not regain one after a crash. */
  async #tellMinions(records: VerifiedRecord[]): Promise<void> {
    const { journal, links } = this.#host
    await journal.syncEventually([])
    for (const link of links.all()) if (link.kind === 'minion') sendRecords(link, records)
  }

  /** A master of the fleet carries every site's topic; any other node its own, and those of the nodes below it. */
  #follow(): void {
    const { membership, gossip, log } = this.#host
    const { self } = membership
    if (!self) return
    const below = this.router.topology.descendants((key) => !isFleetMaster(membership.grant(key)))
    const served = isFleetMaster(self)
      ? membership.roster.sites()
      : [...below].flatMap((key) => membership.grant(key)?.site ?? [])
    this.#sites.clear()
    for (const site of [self.site, ...served]) this.#sites.add(site)
    gossip.follow([...this.#sites])

    const inLoop = below.has(self.key) && !self.master
    if (inLoop && !this.#inLoop) log.error({}, this.#loopWarning())
    this.#inLoop = inLoop
  }

  #loopWarning(): string {
    const { self } = this.#host.membership
    return `${self ? describeNode(self) : 'this relay'} is in a relay loop: a relay that it joins comes to join it in turn. Point --join toward a master.`
  }
}
