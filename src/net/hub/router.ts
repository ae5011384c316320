import { batches } from '../../base/batches.ts'
import { Alarm } from '../../base/clock.ts'
import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { VERSION } from '../../base/version.ts'
import { type Route, Topology } from '../../fleet/topology.ts'
import { type MessageOf, Payload, type PayloadOf, readChecked } from '../../protocol/messages.ts'
import type { Key, Role } from '../../protocol/names.ts'
import type { Signed } from '../../protocol/statements.ts'
import { encode } from '../../value/codec.ts'
import type { AgentContext } from '../agent-context.ts'
import { Handlers } from '../links/handlers.ts'
import type { Link } from '../links/link.ts'
import { openUp, sealDown } from '../sealing/payloads.ts'

type Services = Pick<AgentContext, 'boot' | 'cipher' | 'clock' | 'keyring' | 'links' | 'log' | 'membership'>

/** Where a payload claims to come from. Only a seal or a signature proves it. */
export interface Sender {
  /** From the node that sent it to this one. */
  path: Key[]
  node: Key
  /** The minion behind that node, if it came from one. */
  minion: Key | null
  /** Whether that minion sealed it. The reply is then sealed too. */
  sealed: boolean
}

/** Who may send what to a master or relay: a minion, or a node with one of these roles. */
const SENDERS = {
  report: 'minion',
  output: 'minion',
  grains: 'minion',
  mine: 'minion',
  'jids-wanted': 'minion',
  scheduled: 'minion',
  ask: 'minion',
  'time-wanted': 'minion',
  presence: ['master', 'relay'],
  enrol: ['master', 'relay'],
  census: ['master'],
  'echo-wanted': ['master'],
  echo: ['master', 'relay'],
  mark: ['master'],
  verdict: ['master'],
  steer: ['master'],
  'setup-wanted': ['master'],
  setup: ['master'],
} satisfies Partial<Record<Payload['type'], 'minion' | Role[]>>

/** Changes that come together share one advert. */
const ADVERT_DELAY_MS = 10
const OUTBID_DELAY_MS = 1000

/** Finds the way among masters and relays, and carries payloads along it. */
export class Router {
  readonly peers = new Map<Key, Link>()
  readonly topology: Topology
  routes = new Map<Key, Route>()
  /** Hands a payload to a minion that is linked here. */
  deliver: (minion: Key, payload: Uint8Array) => void = () => {}
  readonly #host: Services
  readonly #self: Key
  readonly #handlers = new Handlers<Payload, Sender>()
  readonly #listeners: (() => void)[] = []
  readonly #parents = new Map<string, Key>()
  readonly #silent = new Map<Key, number>()
  readonly #advertise: Alarm
  readonly #reroute: Alarm
  #serial: number

  constructor(host: Services) {
    this.#host = host
    this.#self = host.membership.key
    this.topology = new Topology(this.#self)
    this.#serial = Math.max(0, Math.floor(host.clock.wall()))
    this.#advertise = new Alarm(host.clock, () => this.#announce())
    this.#reroute = new Alarm(host.clock, () => this.#route())
    host.links.on('adverts', ({ adverts }, link) => this.#learn(adverts, link))
    host.links.on('routed', (message, link) => {
      const at = message.path.indexOf(this.#self)
      if (message.path[at - 1] === link.remote && new Set(message.path).size === message.path.length) this.pass(message)
    })
  }

  onRoutes(listener: () => void): void {
    this.#listeners.push(listener)
  }

  on<T extends keyof typeof SENDERS>(type: T, handler: (payload: PayloadOf<T>, sender: Sender) => void): void {
    const allowed: 'minion' | Role[] = SENDERS[type]
    this.#handlers.on(type, (payload, sender) => {
      const roles = sender.minion === null ? this.#host.membership.grant(sender.node)?.roles : undefined
      const may = allowed === 'minion' ? sender.minion !== null : roles?.some((role) => allowed.includes(role))
      if (may) handler(payload, sender)
    })
  }

  /** Whether a new link is to replace the one that this node has to the same peer. Both ends come to the same answer. */
  prefers(link: Link): boolean {
    const old = this.peers.get(link.remote)
    if (!old || old.boot !== link.boot || old.outbound === link.outbound) return true
    return link.outbound === this.#self < link.remote
  }

  addPeer(link: Link): void {
    this.peers.get(link.remote)?.close('duplicate', 'was replaced by a new one')
    this.peers.set(link.remote, link)
    link.onEnd(() => {
      this.peers.delete(link.remote)
      if (link.unheardMs > 0) this.#silent.set(link.remote, link.unheardMs)
      this.refresh()
    })
    this.refresh()
  }

  foundParent(address: string, key: Key): void {
    if (this.#parents.get(address) === key) return
    this.#parents.set(address, key)
    this.refresh()
  }

  /** Schedules a new advert, after this node's links or the roster have changed. */
  refresh(): void {
    this.#advertise.after(ADVERT_DELAY_MS + this.peers.size)
  }

  sendAdverts(link: Link, adverts: Signed[] = this.topology.signedAdverts()): void {
    for (const some of batches(adverts, limits.frameMaxBytes / 8, ({ body }) => body.length + 200)) {
      link.send({ type: 'adverts', adverts: some })
    }
  }

  /** Sends to a node, or through it to some of its minions. With no route, it is dropped. */
  send(node: Key, payload: Payload, to: Key[] = []): void {
    const route = this.routes.get(node)
    if (route) this.sendAlong(route.path, payload, to)
  }

  sendAlong(path: Key[], payload: Payload, to: Key[] = []): void {
    this.pass({ type: 'routed', path, from: null, to, payload: encode(payload) })
  }

  reply({ path, minion, sealed }: Sender, payload: Payload): void {
    const outer = sealed && minion !== null ? sealDown(this.#host, minion, payload) : payload
    if (outer) this.sendAlong(path.toReversed(), outer, minion === null ? [] : [minion])
  }

  /** Moves a message one step along its path. */
  pass(message: MessageOf<'routed'>): void {
    const next = message.path[message.path.indexOf(this.#self) + 1]
    const link = next === undefined ? undefined : this.peers.get(next)
    if (link && message.from !== null) link.sendIfRoom(message)
    else if (link) link.send(message)
    // A message to this node itself is deferred like any other, so that no handler is re-entered.
    else if (message.path.length === 1) queueMicrotask(() => this.#arrive(message))
    else if (next === undefined) this.#arrive(message)
  }

  #arrive({ path, from, to, payload }: MessageOf<'routed'>): void {
    for (const minion of to) this.deliver(minion, payload)
    const outer = to.length === 0 ? readChecked(Payload, payload) : undefined
    const box = outer?.type === 'sealed-up' || outer?.type === 'time-wanted' ? outer.box : undefined
    const read = box && from !== null ? openUp(this.#host, from, box) : outer
    try {
      if (read) this.#handlers.handle(read, { path, node: path[0] ?? this.#self, minion: from, sealed: read !== outer })
    } catch (error) {
      // The link stays up: it only passed the payload on, and may carry a whole site.
      this.#host.log.error({ payload: read?.type, cause: messageOf(error) }, 'cannot handle a payload')
    }
  }

  #announce(): void {
    const { membership, boot, links: all } = this.#host
    if (membership.fleet === null || all.closed) return
    const links = [...this.peers.values()].map(({ remote, id }) => ({ peer: remote, id }))
    const parents = [...this.#parents.values()]
    const advert = {
      serial: ++this.#serial,
      boot,
      version: VERSION,
      links,
      parents,
      ...(this.#silent.size > 0 && { silent: [...this.#silent] }),
      answers: ['echo-wanted', 'setup-wanted'],
    }
    this.#silent.clear()
    const signed = membership.sign('advert', advert)
    this.topology.learn(advert, signed)
    for (const link of this.peers.values()) this.sendAdverts(link, [signed])
    this.#route()
  }

  #learn(adverts: Signed[], source: Link): void {
    const news = adverts.filter((signed) => {
      const advert = this.topology.holds(signed) ? undefined : this.#host.membership.open('advert', signed)
      if (!advert || signed.by !== this.#self) return advert && this.topology.learn(advert, signed)
      // An advert from before a restart can have the higher serial, if the clock has stepped back since.
      if (advert.serial >= this.#serial) {
        this.#serial = advert.serial
        this.#advertise.after(OUTBID_DELAY_MS)
      }
      return false
    })
    if (news.length === 0) return
    for (const link of this.peers.values()) if (link !== source) this.sendAdverts(link, news)
    this.#reroute.after(0)
  }

  #route(): void {
    const { membership, links } = this.#host
    if (links.closed) return
    this.#reroute.clear()
    this.topology.retain((key) => membership.grant(key) !== undefined)
    this.routes = this.topology.routes((key) => membership.grant(key)?.master != null)
    for (const listener of this.#listeners) listener()
  }
}
