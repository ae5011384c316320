// Connects a host's channel to the fleet: by a link of its own, or through the master or relay that it is part of.

import type { Address } from '../../base/address.ts'
import type { MusterError } from '../../base/errors.ts'
import { VERSION } from '../../base/version.ts'
import { governs } from '../../fleet/authority.ts'
import type { MessageOf } from '../../protocol/messages.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Attachments } from '../hub/attachments.ts'
import type { ClientHandshake } from '../links/client-handshake.ts'
import type { Link } from '../links/link.ts'
import { Uplink, type UplinkOptions } from '../links/uplink.ts'
import type { Channel, UpstreamRoute } from './channel.ts'
import { RetirementProber } from './retirement-prober.ts'
import { handUp, RevocationCopies } from './revocation-copies.ts'

type Services = Pick<
  AgentContext,
  'boot' | 'clock' | 'gossip' | 'journal' | 'links' | 'log' | 'membership' | 'random' | 'settings' | 'tables'
>

export class UpstreamConnector {
  readonly uplinks: Uplink[] = []
  readonly copies: RevocationCopies
  readonly #host: Services
  readonly #handshake: ClientHandshake
  readonly #channel: Channel
  readonly #links = new Map<'link' | 'returns', Link>()

  constructor(host: Services, handshake: ClientHandshake, channel: Channel) {
    this.#host = host
    this.#handshake = handshake
    this.#channel = channel
    this.copies = new RevocationCopies(host)
    handshake.copies = () => this.copies.digests()
    const { links, membership } = host
    links.on('down', ({ payload }) => channel.receive(payload))
    links.on('masters', ({ masters }, link) => {
      for (const [purpose, held] of this.#links) if (held === link) channel.setRoute(purpose, routeOver(link, masters))
    })
    const nudge = (): void => {
      for (const uplink of this.uplinks) uplink.nudge()
    }
    channel.onReach(nudge)
    membership.onChange((added, source) => {
      // Records from elsewhere, as `RetirementProber` brings, are news to this side of a partition, so pass them up.
      const parent = this.#links.get('link')
      if (parent && parent.remote !== source)
        handUp(
          parent,
          added.map(({ signed }) => signed),
        )
      for (const link of this.#links.values()) {
        if (!membership.grant(link.remote)) link.close('refused', 'was ended as the other end was revoked')
      }
      nudge()
    })
  }

  /** Keeps a link to one of the `--join` addresses. */
  dial(onFatal: (error: MusterError) => void): void {
    const { settings, membership, gossip } = this.#host
    const welcomed = (link: Link): void => {
      this.#hold('link', link)
      gossip.follow(membership.self ? [membership.self.site] : [])
      link.wire.admit(null)
    }
    const stranded = (): boolean => this.#channel.reach().size === 0
    this.#keep({ addresses: () => settings.join, purpose: 'link', welcomed, stranded, onFatal })
    new RetirementProber(this.#host, this.#handshake, this.#channel, () => this.#links.get('link'))
  }

  /** Under `direct_returns`, keeps a second link, to a master. */
  dialForReturns(): void {
    const welcomed = (link: Link): void => this.#hold('returns', link)
    this.#keep({ addresses: () => this.#masterAddresses(), purpose: 'returns', welcomed })
  }

  /** Attaches to this agent's own hub, as soon as it has a grant. `grainsSerial` is null if it runs no jobs. */
  attach(attachments: Attachments, grainsSerial: (() => number) | null): void {
    const { membership, boot } = this.#host
    const { key } = membership
    const send: UpstreamRoute['send'] = (message) => attachments.up(key, message)
    let attached = false
    const attach = (): void => {
      if (attached || !membership.self) return
      attached = true
      const receive = (message: MessageOf<'down' | 'masters'>): void => {
        if (message.type === 'down') this.#channel.receive(message.payload)
        else this.#channel.setRoute('link', { name: boot, masters: message.masters, send })
      }
      attachments.connect(
        key,
        membership.self.site,
        { send: (message) => queueMicrotask(() => receive(message)) },
        'link',
      )
      if (!grainsSerial) return
      attachments.attach({
        key,
        link: boot,
        boot,
        address: '127.0.0.1',
        version: VERSION,
        grainsSerial: grainsSerial(),
        clone: null,
      })
    }
    membership.onChange(attach)
    attach()
  }

  #keep(options: UplinkOptions): void {
    this.uplinks.push(new Uplink(this.#host, this.#handshake, options))
  }

  #hold(purpose: 'link' | 'returns', link: Link): void {
    this.#links.get(purpose)?.close('moved', 'was left for one that reaches a master')
    this.#links.set(purpose, link)
    link.kind = 'parent'
    link.onEnd(() => {
      this.#links.delete(purpose)
      this.#channel.setRoute(purpose, undefined)
    })
  }

  #masterAddresses(): Address[] {
    const { membership } = this.#host
    const parent = this.#links.get('link')
    const { self } = membership
    if (!self || self.master || (parent && membership.grant(parent.remote)?.master)) return []
    const masters = membership.roster.masters().filter((master) => governs(master, self.site))
    return masters.flatMap(({ key }) => membership.roster.dialAddresses(key))
  }
}

function routeOver(link: Link, masters: UpstreamRoute['masters']): UpstreamRoute {
  return { name: link.id, masters, send: (message) => link.sendIfRoom(message) }
}
