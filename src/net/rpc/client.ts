import { Condition } from '../../base/condition.ts'
import { formatDuration } from '../../base/duration.ts'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { isFleetMaster } from '../../fleet/authority.ts'
import { type FleetReply, type FleetRequest, isReply } from '../../protocol/control/fleet-requests.ts'
import { joiner } from '../../protocol/control/large-returns.ts'
import type { Tagged } from '../../protocol/control/rpc.ts'
import { masterNumberOf } from '../../protocol/jid.ts'
import type { Key } from '../../protocol/names.ts'
import type { Answer } from '../../protocol/statements.ts'
import { decode, encode } from '../../value/codec.ts'
import type { AgentContext } from '../agent-context.ts'
import type { Channel } from '../upstream/channel.ts'

type Services = Pick<AgentContext, 'clock' | 'membership' | 'nonce'>

interface Session {
  master: Key
  answer: Answer | undefined
  next: number
  wakeUp: Condition
}

/** A master answers within half of this, even with nothing to say, so silence means that a message was lost. */
export const ASK_AGAIN_MS = 10_000
const GIVE_UP_MS = 60_000
/** Requests that only read, and so go on to the next master as soon as one is out of reach. */
const HARMLESS = ['mine-get']

/** Whether the answer depends on which master gives it. For `muster cp` and for a push, any master will do. */
export function readsRoots(request: FleetRequest): boolean {
  return request.type === 'files' ? !['sent', 'push'].includes(request.query.type) : request.type === 'pillar'
}

/** Carries a control request from a host that is no master to one that is, and brings the replies back. */
export class RpcClient {
  readonly #host: Services
  readonly #channel: Channel
  readonly #sessions = new Map<string, Session>()
  /** By issuer: when a job first found it out of reach. A state run must not wait anew for each of its files. */
  readonly #missedMs = new Map<Key, number>()

  constructor(host: Services, channel: Channel) {
    this.#host = host
    this.#channel = channel
    channel.on('answer', ({ signed }) => {
      const answer = host.membership.open('answer', signed)
      const session = answer?.to === host.membership.key ? this.#sessions.get(answer.id) : undefined
      if (session?.master !== signed.by || answer?.first !== session.next) return
      session.answer = answer
      session.wakeUp.notify()
    })
    channel.onReach(() => {
      for (const key of this.#missedMs.keys()) if (channel.reach(true).has(key)) this.#missedMs.delete(key)
      for (const { wakeUp } of this.#sessions.values()) wakeUp.notify()
    })
  }

  /**
   * Asks the masters in turn, those of the whole fleet first, until one takes the request on. But the job `jid` reads its
   * files and its pillar only from the master that issued it.
   */
  ask<Reply extends Tagged = FleetReply>(
    request: FleetRequest,
    depth: number,
    signal: AbortSignal,
    jid?: string | null,
  ): AsyncIterable<Reply>
  async *ask(
    request: FleetRequest,
    depth: number,
    signal: AbortSignal,
    jid: string | null = null,
  ): AsyncIterable<Tagged> {
    const { membership } = this.#host
    const bytes = encode(request)
    if (bytes.length > limits.argumentsMaxBytes)
      throw new MusterError('usage', 'the request is too large to send to a master')
    if (jid !== null && readsRoots(request) && membership.roster.masterNumbers().has(masterNumberOf(jid)))
      return yield* this.#askIssuer(masterNumberOf(jid), bytes, depth, signal)
    const ready = (): Key[] => [...this.#channel.reach(true).keys()].filter((key) => this.#reading(key))
    await this.#channel.changed.until(() => ready().length > 0, limits.startDeadlineMs, signal)

    const rank = (key: Key): number => Number(isFleetMaster(membership.grant(key)))
    let refusal: MusterError | undefined
    for (const master of ready().sort((a, b) => rank(b) - rank(a))) {
      const error = yield* this.#converse(master, bytes, depth, HARMLESS.includes(request.type), signal)
      if (!error) return
      refusal ??= error
    }
    throw refusal ?? new MusterError('unavailable', 'this host cannot reach a master. To see what stops it: muster why')
  }

  /** Outlasts a restart of the issuer, or a break in the way there, by asking anew. */
  async *#askIssuer(
    number: number,
    request: Uint8Array,
    depth: number,
    signal: AbortSignal,
  ): AsyncIterable<FleetReply> {
    const { membership } = this.#host
    const issuer = membership.roster.masters().find(({ master }) => master?.number === number)
    const instead = "No other master's files or pillar are used, as they may differ"
    if (!issuer) throw new MusterError('failed', `the master that issued this job was revoked. ${instead}`)
    const { key, id } = issuer
    const isReady = () => this.#channel.reach(true).has(key) && this.#reading(key) !== undefined
    while (isReady() || (await this.#channel.changed.until(isReady, this.#patienceMs(key), signal))) {
      this.#missedMs.delete(key)
      const boot = this.#reading(key)?.boot
      const replies: FleetReply[] = []
      try {
        const conversation = this.#converse(key, request, depth, true, signal)
        let step = await conversation.next()
        for (; !step.done; step = await conversation.next()) replies.push(step.value)
        if (step.value) throw step.value
      } catch (error) {
        if (isReady() && this.#reading(key)?.boot === boot) throw error
        continue
      }
      return yield* replies
    }
    if (signal.aborted) return
    const wait = formatDuration(limits.issuerWaitMs)
    throw new MusterError('failed', `master ${id}, which issued this job, was out of reach for ${wait}. ${instead}`)
  }

  #patienceMs(issuer: Key): number {
    const nowMs = this.#host.clock.now()
    const missedMs = this.#missedMs.get(issuer) ?? nowMs
    this.#missedMs.set(issuer, missedMs)
    return missedMs + limits.issuerWaitMs - nowMs
  }

  /** Returns the error if the master declined and did nothing, else throws. A `harmless` request may go to two. */
  async *#converse(
    master: Key,
    request: Uint8Array,
    depth: number,
    harmless: boolean,
    signal: AbortSignal,
  ): AsyncGenerator<FleetReply, MusterError | undefined> {
    const { membership, clock } = this.#host
    const id = this.#host.nonce()
    const session: Session = { master, answer: undefined, next: 0, wakeUp: new Condition(clock) }
    const opening = { to: master, id, boot: '', atMs: 0, ...this.#reading(master), depth }
    const join = joiner()
    this.#sessions.set(id, session)
    try {
      for (let heardMs = clock.now(); !signal.aborted; ) {
        if (harmless && session.next === 0 && !this.#channel.reach(true).has(master))
          return new MusterError('unavailable', `master ${membership.idOf(master)} went out of reach`)
        if (clock.now() - heardMs > GIVE_UP_MS) {
          throw new MusterError(
            'failed',
            `lost touch with master ${membership.idOf(master)}; what it had started goes on there`,
          )
        }
        const ask = { ...opening, next: session.next, request: session.next === 0 ? request : new Uint8Array() }
        this.#channel.send(master, { type: 'ask', signed: membership.sign('ask', ask) }, true)
        await session.wakeUp.wait(ASK_AGAIN_MS, signal)
        const { answer } = session
        if (!answer) continue
        session.answer = undefined
        session.next += answer.replies.length
        const replies = answer.replies.map(decode)
        if (!replies.every(isReply))
          throw new MusterError('failed', `master ${membership.idOf(master)} gave an answer that cannot be read`)
        yield* replies.flatMap(join)
        heardMs = clock.now()
        const error = answer.error && new MusterError(answer.error.kind, answer.error.message)
        if (error?.kind === 'unavailable' && session.next === 0) return error
        if (error) throw error
        if (answer.ended) break
      }
      return undefined
    } finally {
      this.#sessions.delete(id)
    }
  }

  /** The earliest time on the master's clock. A request carries it, so that it cannot be replayed later. */
  #reading(master: Key): { boot: string; atMs: number } | undefined {
    const clock = this.#channel.clocks.of(master)
    const bounds = clock.boot === undefined ? undefined : clock.bounds(clock.boot, this.#host.clock.now())
    return bounds && clock.boot !== undefined ? { boot: clock.boot, atMs: bounds.earliestMs } : undefined
  }
}
