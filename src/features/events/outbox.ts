import type * as v from 'valibot'
import { backoffMs } from '../../base/backoff.ts'
import { batches } from '../../base/batches.ts'
import { Condition } from '../../base/condition.ts'
import { MusterError, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { plural } from '../../base/plural.ts'
import { isFleetMaster } from '../../fleet/authority.ts'
import type { TenancyBidder } from '../../jobs/minion/tenancy-bidder.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { RpcClient } from '../../net/rpc/client.ts'
import type { Channel } from '../../net/upstream/channel.ts'
import type { FleetRequest } from '../../protocol/control/fleet-requests.ts'
import { askFor } from '../../protocol/control/rpc.ts'
import type { MinionEvent } from '../../protocol/events.ts'
import type { Key } from '../../protocol/names.ts'
import { sortable } from '../../store/tables.ts'
import { encodeValue } from '../../value/codec.ts'
import type { Value } from '../../value/value.ts'
import { type SendRequest, TakenReply } from './protocol.ts'
import { requireTag } from './tags.ts'

type Services = Pick<
  AgentContext,
  'boot' | 'clock' | 'journal' | 'links' | 'log' | 'membership' | 'nonce' | 'settings' | 'tables'
>

const FIRST_RETRY_MS = 500

type Cause = Pick<MinionEvent, 'jid' | 'depth'>

/** Throws for an event that no master would take. */
function makeEvent({ nonce, settings }: Services, tag: string, value: Value, cause: Cause): MinionEvent {
  requireTag(tag, settings.id)
  const data = encodeValue(value)
  if (data.length > limits.eventMaxBytes)
    throw new MusterError(
      'usage',
      `the event has ${data.length} bytes, and the limit is ${limits.eventMaxBytes}. Send less.`,
    )
  return { nonce: nonce(), tag, data, ...cause, owner: null }
}

/** This minion's events, kept on its disk until a master has stored them. They go in order, a batch at a time. */
export class EventOutbox {
  /** The number of unsent events. */
  size = 0
  readonly #host: Services
  readonly #channel: Channel
  readonly #rpc: RpcClient
  readonly #tenancyBidder: TenancyBidder
  readonly #rerouted: Condition
  /** The event that announces this agent's start. It is not stored, as the next start makes its own. */
  #start: MinionEvent | null
  #attempt: AbortController | undefined
  #bytes = 0
  #lastOrder = 0
  #sending = false

  constructor(host: Services, channel: Channel, rpc: RpcClient, tenancyBidder: TenancyBidder) {
    this.#host = host
    this.#channel = channel
    this.#rpc = rpc
    this.#tenancyBidder = tenancyBidder
    this.#rerouted = new Condition(host.clock)
    this.#start = { nonce: host.boot, tag: null, data: new Uint8Array(), jid: null, depth: 0, owner: null }
    channel.onReach(() => {
      // Routes have changed, so the master being asked may be gone. Start again: a duplicate does no harm.
      this.#attempt?.abort()
      this.#rerouted.notify()
      void this.#drain()
    })
  }

  async load(): Promise<void> {
    for await (const [order, event] of this.#host.tables.events.outbox.entries()) {
      this.#lastOrder = Number(order)
      this.#count(event, 1)
    }
  }

  facts(): [string, string][] {
    return this.size > 0 ? [['events', `${plural(this.size, 'event')} not yet taken by a master`]] : []
  }

  /** Resolves once the event is on the disk. */
  async put(tag: string, data: Value, cause: Cause): Promise<void> {
    const { journal, tables } = this.#host
    const event = makeEvent(this.#host, tag, data, cause)
    if (this.size >= limits.eventOutboxMaxEvents || this.#bytes + event.data.length > limits.eventOutboxMaxBytes) {
      throw new MusterError(
        'failed',
        `this host is full of events that no master has taken. To see what stops it: muster why`,
      )
    }
    this.#count(event, 1)
    await journal.commit([tables.events.outbox.put(sortable(++this.#lastOrder), event)], true).catch((error) => {
      this.#count(event, -1)
      throw new MusterError(
        'failed',
        `the event was not sent, as this host cannot write to its disk: ${messageOf(error)}`,
      )
    })
    void this.#drain()
  }

  #count({ data }: MinionEvent, step: number): void {
    this.size += step
    this.#bytes += step * data.length
  }

  /** The master that the RPC client tries first. */
  #firstMaster(): Key | undefined {
    const masters = [...this.#channel.reach(true).keys()]
    return masters.find((key) => isFleetMaster(this.#host.membership.grant(key))) ?? masters[0]
  }

  async #drain(): Promise<void> {
    if (this.#sending) return
    this.#sending = true
    for (let failures = 0; this.#start || this.size > 0; ) {
      const master = this.#firstMaster()
      if (master === undefined || this.#host.links.closed) break
      const attempt = new AbortController()
      this.#attempt = attempt
      try {
        if (await this.#send(master, attempt.signal)) continue
        failures = 0
      } catch (error) {
        this.#host.log.debug({ cause: messageOf(error) }, 'cannot send events now')
        failures++
      }
      if (!attempt.signal.aborted) await this.#rerouted.wait(backoffMs(FIRST_RETRY_MS, failures))
    }
    // Drop the controller: its abort reason holds a stack trace, which keeps the ended link in memory.
    this.#attempt = undefined
    this.#sending = false
  }

  /** True if a whole batch was taken. */
  async #send(master: Key, signal: AbortSignal): Promise<boolean> {
    const { journal, tables } = this.#host
    const { outbox } = tables.events
    const batch = await this.#oldest()
    if (
      !(await this.#channel.changed.until(
        () => this.#tenancyBidder.hasAnswerOf(master),
        limits.startDeadlineMs,
        signal,
      ))
    )
      return false
    const triedAtMs = this.#tenancyBidder.wallOf(master)
    const firstTry = { owner: master, ...(triedAtMs !== undefined && { triedAtMs }) }
    // The owner is synced before the first try, so that all masters that receive an event agree on it.
    const unowned = batch.filter(([, event]) => event.owner === null)
    for (const [, event] of unowned) Object.assign(event, firstTry)
    if (unowned.length > 0)
      await journal.commit(
        unowned.map(([order, event]) => outbox.put(order, event)),
        true,
      )
    const start = this.#start ? [this.#start] : []
    for (const event of start) if (event.owner === null) Object.assign(event, firstTry)

    const events = [...start, ...batch.map(([, event]) => event)]
    let taken = 0
    const request: v.InferOutput<typeof SendRequest> = { type: 'event-send', events }
    const askMaster = (asked: FleetRequest) => this.#rpc.ask(asked, 0, signal)
    if (events.length > 0) for await (const { count } of askFor({ askMaster }, request, TakenReply)) taken = count
    if (taken === 0) return false
    this.#start = null
    const done = batch.slice(0, taken - start.length)
    if (done.length > 0)
      await journal.commit(
        done.map(([order]) => outbox.delete(order)),
        false,
      )
    for (const [, event] of done) this.#count(event, -1)
    return taken === events.length
  }

  async #oldest(): Promise<[string, MinionEvent][]> {
    if (this.size === 0) return []
    for await (const page of this.#host.tables.events.outbox.pages()) {
      const [first = []] = batches(
        page,
        limits.eventMaxBytes,
        ([, { data }]) => data.length + 4 * limits.eventTagMaxChars,
      )
      return first
    }
    return []
  }
}
