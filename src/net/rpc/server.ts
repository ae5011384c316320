import * as v from 'valibot'
import { Condition } from '../../base/condition.ts'
import { MusterError, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { governs } from '../../fleet/authority.ts'
import type { AskingMinion } from '../../protocol/control/caller.ts'
import type { FleetReply } from '../../protocol/control/fleet-requests.ts'
import { inParts } from '../../protocol/control/large-returns.ts'
import type { Tagged } from '../../protocol/control/rpc.ts'
import { isTagged } from '../../protocol/control/rpc.ts'
import { readChecked } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import type { Grant } from '../../protocol/records.ts'
import type { Answer, Ask } from '../../protocol/statements.ts'
import { encode } from '../../value/codec.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Router, Sender } from '../hub/router.ts'
import { ASK_AGAIN_MS } from './client.ts'

type Services = Pick<AgentContext, 'boot' | 'clock' | 'membership'>

/** A minion's request that has passed its schema. */
export interface AcceptedRequest {
  /** Serving the request twice does no harm, so it is answered in one piece if it can be, and then forgotten. */
  repeatable: boolean
  replies(signal: AbortSignal): AsyncIterable<FleetReply>
}

type Accept = (request: Tagged, minion: AskingMinion) => AcceptedRequest | undefined

interface Session {
  /** The replies from `first` on, which the minion has yet to confirm. */
  first: number
  replies: Uint8Array[]
  ending: Pick<Answer, 'error'> | null
  changed: Condition
  controller: AbortController
  /** Counts the minion's asks, so that only the latest is answered. */
  turn: number
  repeatable: boolean
  cancelExpiry(): void
}

/** A request is taken only this soon after it was made, and its id is remembered for longer, so none is served twice. */
const FRESH_MS = 30_000
const IDLE_MS = 3 * FRESH_MS
const ANSWER_BYTES = limits.frameMaxBytes / 8
const REPLY_MAX_BYTES = limits.frameMaxBytes - 2 * ANSWER_BYTES

function hasRoom({ replies }: Session): boolean {
  return replies.reduce((sum, reply) => sum + reply.length, 0) < ANSWER_BYTES
}

/** Serves the control requests that minions send, each as a numbered series of replies that survives a lost message. */
export class RpcServer {
  readonly #host: Services
  readonly #router: Router
  readonly #accept: Accept
  readonly #sessions = new Map<string, Session>()
  /** By minion: how many sessions it has. */
  readonly #counts = new Map<Key, number>()

  constructor(host: Services, router: Router, accept: Accept) {
    this.#host = host
    this.#router = router
    this.#accept = accept
    router.on('ask', ({ signed }, sender) => {
      const ask = host.membership.open('ask', signed)
      const grant = host.membership.grant(signed.by)
      const isOwn = ask?.to === host.membership.key && sender.minion === signed.by
      if (isOwn && grant && governs(host.membership.self, grant.site)) void this.#answer(ask, grant, sender)
    })
  }

  async #answer(ask: Ask, grant: Grant, sender: Sender): Promise<void> {
    const { clock, membership } = this.#host
    const send = (answer: Omit<Answer, 'to' | 'id' | 'first'>): void => {
      const signed = membership.sign('answer', { to: grant.key, id: ask.id, first: ask.next, ...answer })
      this.#router.reply(sender, { type: 'answer', signed })
    }
    const name = grant.key + ask.id
    const { path, sealed } = sender
    const session = this.#sessions.get(name) ?? this.#open(name, ask, { grant, depth: ask.depth, path, sealed })
    if (session instanceof MusterError)
      return send({ replies: [], ended: true, error: { kind: session.kind, message: session.message } })
    if (ask.next < session.first) return

    const turn = ++session.turn
    session.cancelExpiry()
    session.cancelExpiry = clock.after(IDLE_MS, () => {
      session.controller.abort()
      if (this.#sessions.delete(name)) this.#count(grant.key, -1)
    })
    session.first += session.replies.splice(0, ask.next - session.first).length
    session.changed.notify()
    const isReady = (): boolean => (session.repeatable ? !hasRoom(session) : session.replies.length > 0)
    await session.changed.until(() => isReady() || session.ending !== null || session.turn !== turn, ASK_AGAIN_MS / 2)
    if (session.turn !== turn) return
    send({ replies: session.replies, ended: session.ending !== null, error: session.ending?.error ?? null })
    if (session.repeatable && session.ending && turn === 1) {
      session.cancelExpiry()
      if (this.#sessions.delete(name)) this.#count(grant.key, -1)
    }
  }

  #open(name: string, ask: Ask, caller: AskingMinion): Session | MusterError {
    const { clock, boot, membership } = this.#host
    const master = membership.idOf(membership.key)
    if (ask.boot !== boot || ask.next > 0 || clock.now() - ask.atMs > FRESH_MS) {
      return new MusterError(
        'failed',
        `master ${master} restarted, or was out of touch for too long; what it had started goes on there`,
      )
    }
    if (
      this.#sessions.size >= limits.askSessionsMax ||
      (this.#counts.get(caller.grant.key) ?? 0) >= limits.askSessionsPerMinion
    ) {
      return new MusterError('failed', `master ${master} is serving too many requests from minions. Try again later.`)
    }
    const asked = readChecked(v.custom<Tagged>(isTagged), ask.request)
    const request = asked && this.#accept(asked, caller)
    if (!request) return new MusterError('unavailable', `master ${master} does not understand the request`)
    const session = {
      first: 0,
      replies: [],
      ending: null,
      changed: new Condition(clock),
      controller: new AbortController(),
      turn: 0,
      repeatable: request.repeatable,
      cancelExpiry() {},
    }
    this.#sessions.set(name, session)
    this.#count(caller.grant.key, 1)
    void this.#produce(session, request)
    return session
  }

  async #produce(session: Session, request: AcceptedRequest): Promise<void> {
    const { signal } = session.controller
    try {
      for await (const reply of inParts(request.replies(signal), REPLY_MAX_BYTES - limits.resultSlackBytes)) {
        const bytes = encode(reply)
        if (bytes.length > REPLY_MAX_BYTES)
          throw new MusterError('failed', 'the answer is too large to send to a minion')
        session.replies.push(bytes)
        session.changed.notify()
        if (!(await session.changed.until(() => hasRoom(session), Number.POSITIVE_INFINITY, signal))) break
      }
      session.ending = { error: null }
    } catch (error) {
      session.ending = {
        error: { kind: error instanceof MusterError ? error.kind : 'failed', message: messageOf(error) },
      }
    }
    session.changed.notify()
  }

  #count(key: Key, step: number): void {
    const count = (this.#counts.get(key) ?? 0) + step
    if (count > 0) this.#counts.set(key, count)
    else this.#counts.delete(key)
  }
}
