import { limits } from '../base/limits.ts'
import type { AgentContext } from '../net/agent-context.ts'
import type { Router } from '../net/hub/router.ts'
import type { Key } from '../protocol/names.ts'

type Services = Pick<AgentContext, 'clock'>

/** What is known of the queue from one master or relay toward this master. All times are this master's. */
interface Hop {
  askedMs: number
  /** When the oldest unanswered echo request was sent. Null if all are answered. */
  awaitedMs: number | null
  /** When the latest answered echo request was sent, and when its echo came. */
  readUpToMs: number
  echoedMs: number
  shedding: boolean
  /** When a report last came through that node. */
  heardMs: number
}

const LONG_AGO = Number.NEGATIVE_INFINITY
/** How long an echo may take over an idle link. */
const ECHO_MS = 1000

/**
 * Tells a silent minion from one whose answer is stuck behind others. Links keep their order, so once a relay's echo is
 * here, so is all that the relay had passed on before.
 */
export class Backlogs {
  /** This master's own queue: when the oldest report that it has yet to take came, and when it last dropped one. */
  own = { oldestMs: Number.POSITIVE_INFINITY, shedMs: LONG_AGO }
  readonly #host: Services
  readonly #router: Router
  readonly #ways = new Map<Key, Hop>()

  constructor(host: Services, router: Router) {
    this.#host = host
    this.#router = router
    router.on('echo', ({ askedMs, shedding }, { node }) => {
      const way = this.#ways.get(node)
      if (!way || askedMs > way.askedMs || askedMs <= way.readUpToMs) return
      way.readUpToMs = askedMs
      way.echoedMs = host.clock.now()
      way.shedding = shedding
      way.awaitedMs = askedMs < way.askedMs ? way.echoedMs : null
    })
    router.onRoutes(() => {
      for (const node of this.#ways.keys()) if (!router.routes.has(node)) this.#ways.delete(node)
    })
  }

  /** Notes that a report came along `path`. Without `hasRoom`, this master dropped it. */
  heard(path: Key[], hasRoom: boolean): void {
    const nowMs = this.#host.clock.now()
    if (!hasRoom) this.own.shedMs = nowMs
    for (const node of path) {
      const way = this.#ways.get(node)
      if (way) way.heardMs = nowMs
    }
  }

  /**
   * What has become of the answers that had reached `node` by `sinceMs`. A node that sends nothing for `timeoutMs`, or
   * misses its heartbeat, is not busy but silent, and nothing behind it is waited for.
   */
  of(node: Key, sinceMs: number, timeoutMs: number): BacklogStatus {
    const nowMs = this.#host.clock.now()
    const hops = this.#router.routes.get(node)?.path.slice(1) ?? []
    const ways = hops.flatMap((hop) =>
      this.#router.topology.advert(hop)?.answers?.includes('echo-wanted') ? this.#ask(hop, sinceMs, nowMs) : [],
    )
    let arrivedMs = sinceMs
    for (const way of ways) {
      if (way.readUpToMs < sinceMs) {
        const link = way === ways[0] && hops[0] ? this.#router.peers.get(hops[0]) : undefined
        const heardMs = Math.max(way.heardMs, way.echoedMs, link?.heardMs ?? LONG_AGO)
        const busyUntilMs = Math.max(
          way.awaitedMs ?? nowMs,
          arrivedMs,
          heardMs + Math.min(timeoutMs, limits.heartbeatMs),
        )
        return nowMs < busyUntilMs + ECHO_MS || this.own.oldestMs <= heardMs ? 'unread' : 'dead'
      }
      if (way.shedding) return 'shed'
      arrivedMs = Math.max(arrivedMs, way.echoedMs)
    }
    if (nowMs - this.own.shedMs < limits.heartbeatMs) return 'shed'
    return this.own.oldestMs <= arrivedMs ? 'unread' : 'read'
  }

  #ask(node: Key, sinceMs: number, nowMs: number): Hop {
    const way = this.#ways.get(node) ?? newHop()
    this.#ways.set(node, way)
    const isSettled = way.readUpToMs >= sinceMs && !way.shedding
    if (isSettled || (way.askedMs >= sinceMs && nowMs - way.askedMs < ECHO_MS)) return way
    way.askedMs = nowMs
    way.awaitedMs ??= nowMs
    this.#router.send(node, { type: 'echo-wanted', askedMs: nowMs })
    return way
  }
}

function newHop(): Hop {
  return {
    askedMs: LONG_AGO,
    awaitedMs: null,
    readUpToMs: LONG_AGO,
    echoedMs: LONG_AGO,
    shedding: false,
    heardMs: LONG_AGO,
  }
}

/** Whether the answers on a route are all read, still queued, partly dropped for want of room, or cut off. */
export type BacklogStatus = 'read' | 'unread' | 'shed' | 'dead'

/** What has become of an answer that the minion gave by `sinceMs`, if it gave one. */
export type BacklogOf = (key: Key, sinceMs: number, timeoutMs: number) => BacklogStatus
