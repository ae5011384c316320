import { Alarm } from '../../base/clock.ts'
import { governs } from '../../fleet/authority.ts'
import { digest } from '../../fleet/keys.ts'
import type { Attachment, Departure, MessageOf } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Router, Sender } from './router.ts'

type Services = Pick<AgentContext, 'clock' | 'links' | 'marks' | 'membership'>

/** The way down to a minion: its link, or a call where the minion is part of this agent. */
export interface Downlink {
  send(message: MessageOf<'down' | 'masters'>): void
}

interface Client {
  key: Key
  site: string
  downlink: Downlink
  /** Identifies the last list of masters that this minion was sent. */
  told: string
}

interface Subscription {
  sender: Sender
  census: string
  serial: number
}

/** The minions linked to this node. Tells them which masters are in reach, and tells the masters who is here. */
export class Attachments {
  readonly #host: Services
  readonly #router: Router
  readonly #clients = new Map<Key, Client>()
  /** Links that minions keep only for their results. They are no part of presence. */
  readonly #returns = new Map<Key, Client>()
  readonly #attached = new Map<Key, Attachment>()
  readonly #departed = new Map<Key, { how: string; atMs: number; doubtful: boolean; unheardMs: number }>()
  readonly #subscriptions = new Map<Key, Subscription>()
  readonly #changed = new Set<Key>()
  readonly #flush: Alarm
  readonly #lists = new Map<string, { message: MessageOf<'masters'>; name: string }>()

  constructor(host: Services, router: Router) {
    this.#host = host
    this.#router = router
    this.#flush = new Alarm(host.clock, () => this.#tellChanges())
    router.deliver = (key, payload) =>
      (this.#clients.get(key) ?? this.#returns.get(key))?.downlink.send({ type: 'down', payload })
    router.on('census', ({ id }, sender) => this.#takeCensus(id, sender))
    router.on('echo-wanted', ({ askedMs }, sender) => {
      const shedding = router.peers.get(sender.path.at(-2) ?? '')?.isShedding ?? false
      router.reply(sender, { type: 'echo', askedMs, shedding })
    })
    router.onRoutes(() => {
      this.#lists.clear()
      // A master may have a route here before this node has one back, and asks again only when its route changes.
      for (const [key, { sender }] of this.#subscriptions)
        if (!router.routes.has(key) && !router.peers.has(sender.path.at(-2) ?? '')) this.#subscriptions.delete(key)
      for (const client of [...this.#clients.values(), ...this.#returns.values()]) this.#tellMasters(client)
    })
    host.links.on('up', (message, link) => this.up(link.remote, message))
  }

  get(key: Key): Attachment | undefined {
    return this.#attached.get(key)
  }

  get size(): number {
    return this.#attached.size
  }

  mastersFor(site: string): MessageOf<'masters'> {
    return this.#list(site).message
  }

  up(minion: Key, { to, payload }: MessageOf<'up'>): void {
    const route = this.#router.routes.get(to)
    if (!route || !this.#host.membership.grant(to)?.master) return
    this.#router.pass({ type: 'routed', path: route.path, from: minion, to: [], payload })
  }

  /** Connects a minion to the masters through this node. Returns a function that disconnects it. */
  connect(key: Key, site: string, downlink: Downlink, purpose: 'link' | 'returns'): () => void {
    const clients = purpose === 'link' ? this.#clients : this.#returns
    const client = { key, site, downlink, told: '' }
    clients.set(key, client)
    this.#tellMasters(client)
    return () => {
      if (clients.get(key) === client) clients.delete(key)
    }
  }

  /** Records that a minion is here, or something new about it. */
  attach(attachment: Attachment): void {
    this.#attached.set(attachment.key, attachment)
    this.#departed.delete(attachment.key)
    this.#note(attachment.key)
  }

  detach(key: Key, how: string, doubtful: boolean, unheardMs = 0): void {
    this.#attached.delete(key)
    this.#departed.set(key, { how, atMs: this.#host.clock.now(), doubtful, unheardMs })
    this.#note(key)
  }

  #note(key: Key): void {
    this.#changed.add(key)
    this.#flush.after(0)
  }

  #list(site: string): { message: MessageOf<'masters'>; name: string } {
    const known = this.#lists.get(site)
    if (known) return known
    const { membership } = this.#host
    const masters = [...this.#router.routes]
      .filter(([key]) => governs(membership.grant(key), site))
      .map(([key, { path, epoch }]) => ({
        key,
        epoch: digest(epoch),
        direct: path.every((node) => membership.grant(node)?.master),
      }))
    const list = { message: { type: 'masters', masters } as const, name: masters.map(({ epoch }) => epoch).join() }
    this.#lists.set(site, list)
    return list
  }

  #tellMasters(client: Client): void {
    const { message, name } = this.#list(client.site)
    if (client.told === name) return
    client.told = name
    client.downlink.send(message)
  }

  #takeCensus(census: string, sender: Sender): void {
    // A longer way than the shortest is a relay's invention, or a route that has already changed.
    if (sender.path.length > (this.#router.routes.get(sender.node)?.path.length ?? Number.POSITIVE_INFINITY)) return
    if (this.#subscriptions.get(sender.node)?.census === census) return
    for (const key of this.#departed.keys()) if (!this.#host.membership.grant(key)) this.#departed.delete(key)
    const subscription = { sender, census, serial: 0 }
    this.#subscriptions.set(sender.node, subscription)
    this.#tell(subscription, [...this.#attached.keys(), ...this.#departed.keys()])
  }

  #tellChanges(): void {
    if (this.#host.links.closed) return
    for (const subscription of this.#subscriptions.values()) this.#tell(subscription, [...this.#changed])
    this.#changed.clear()
  }

  #tell(subscription: Subscription, keys: Key[]): void {
    const { membership, clock } = this.#host
    const master = membership.grant(subscription.sender.node)
    const attached: Attachment[] = []
    const departed: Departure[] = []
    for (const key of keys) {
      if (!governs(master, membership.grant(key)?.site ?? null)) continue
      const attachment = this.#attached.get(key)
      const gone = this.#departed.get(key)
      if (attachment) attached.push(attachment)
      else if (gone) {
        const { atMs, ...told } = gone
        departed.push({ key, ...told, agoMs: Math.round(clock.now() - atMs) })
      }
    }
    if (subscription.serial > 0 && attached.length + departed.length === 0) return
    const { census, sender } = subscription
    const mark = subscription.serial === 0 ? this.#host.marks.of(sender.node) : undefined
    this.#router.reply(sender, {
      type: 'presence',
      census,
      serial: subscription.serial++,
      attached,
      departed,
      ...(mark && { mark }),
    })
  }
}
