// The minion's side of allowing one agent per key: it bids to each master to be the tenant, the one run that starts the
// key's jobs, and watches the masters' clocks for signs of a snapshot. docs/protocol.md has the rules.
import { Alarm } from '../../base/clock.ts'
import { limits } from '../../base/limits.ts'
import { shortNames } from '../../fleet/keys.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Channel } from '../../net/upstream/channel.ts'
import { wallMsOf } from '../../protocol/jid.ts'
import type { Key } from '../../protocol/names.ts'
import type { Ack, Envelope, Time } from '../../protocol/statements.ts'
import type { Bid, ClockOffset, Lineage, Tenancy } from '../../protocol/tenancy.ts'
import type { Write } from '../../store/disk.ts'
import type { Standing } from '../inbox.ts'

type Services = Pick<
  AgentContext,
  'boot' | 'clock' | 'clockOriginMs' | 'journal' | 'log' | 'marks' | 'membership' | 'nonce' | 'provenance' | 'tables'
>

interface Answer {
  boot: string
  /** Undefined from a master of an earlier release. */
  tenancy: Tenancy | undefined
  /** The epoch of the route that the answer came by. Once that changes, this host may have been rolled back. */
  epoch: string | undefined
  atMs: number
}

/** Two good clocks drift apart by far less than this share of the time that passes. */
const DRIFT = 0.001

export class TenancyBidder {
  readonly #host: Services
  readonly #channel: Channel
  readonly #answers = new Map<Key, Answer>()
  readonly #bidAgain: Alarm
  #lineage: Lineage
  #clockOffsets = new Map<Key, ClockOffset>()
  #unsaved: Write[] = []

  constructor(host: Services, channel: Channel) {
    this.#host = host
    this.#channel = channel
    this.#lineage = { run: host.boot, before: [] }
    this.#bidAgain = new Alarm(host.clock, () => {
      for (const master of this.#answers.keys()) if (this.#isTurnedDown(master)) channel.askTime(master)
    })
    channel.bid = (master) => this.#bid(master)
    channel.onClock((master, time) => this.#heard(master, time))
    channel.on('bid-wanted', ({ master }) => channel.askTime(master))
    channel.onReach(() => {
      for (const [master, answer] of this.#answers)
        if (answer.epoch !== channel.epochOf(master)) answer.epoch = undefined
    })
  }

  get run(): string {
    return this.#lineage.run
  }

  async load(): Promise<void> {
    const { tables, provenance, boot } = this.#host
    const last = provenance === 'mixed' ? undefined : await tables.lineage.get('own')
    const before =
      last && (last.stopped || provenance === 'untouched') ? [last.run, ...last.before] : (last?.before ?? [])
    this.#lineage = { run: boot, before: before.slice(0, limits.lineageMaxRuns) }
    this.#clockOffsets = await tables.clockOffsets.all()
    if (provenance !== 'untouched') this.#forgetOffsets()
    this.#save(false)
  }

  /** Records that this run ended in good order. The agent must start no job afterwards. */
  stop(): void {
    this.#save(true)
  }

  acknowledged(master: Key, { boot, mark }: Ack): void {
    const answer = this.#current(master)
    if (mark && answer?.boot === boot && answer.tenancy?.run) this.#unsaved.push(...this.#host.marks.keep(master, mark))
  }

  /** The unsaved marks, to go with a write that is made anyway. */
  writes(): Write[] {
    return this.#unsaved.splice(0)
  }

  standing(issuer: Key, { jid, atMs = 0, tenants }: Envelope): Standing {
    const answer = this.#current(issuer)
    if (!answer) return 'unknown'
    const { tenancy } = answer
    if (!tenancy) return 'free'
    const name = tenants && shortNames([this.#host.membership.key])
    const named = tenants?.find(([key]) => key === name)?.[1] ?? this.run
    if (tenancy.run !== this.run || named !== this.run || atMs < tenancy.sinceMs) return 'barred'
    if (tenancy.voidMs > 0 && wallMsOf(jid) < tenancy.voidMs) return 'barred'
    return tenancy.doubted.includes(jid) ? 'doubted' : 'free'
  }

  /** The earliest that the master's wall clock can be, if it has reported it over the present route. */
  wallOf(master: Key): number | undefined {
    const answer = this.#current(master)
    return answer?.tenancy && Math.max(0, Math.floor(answer.tenancy.wallMs + this.#host.clock.now() - answer.atMs))
  }

  hasAnswerOf(master: Key): boolean {
    return this.#current(master) !== undefined
  }

  warnings(): string[] {
    const { membership } = this.#host
    return [...this.#answers.keys()].flatMap((master) => {
      const rival = this.#current(master)?.tenancy?.rival
      if (!rival) return []
      const whose = this.#isTurnedDown(master) ? 'that one' : 'this one'
      return `this host is a clone, or has one: an agent at ${rival} runs on the same key, and master ${membership.idOf(master)} gives its jobs to ${whose}`
    })
  }

  #heard(master: Key, time: Time): void {
    const { clock, journal, marks } = this.#host
    const { boot } = time
    const current = this.#current(master)
    const standing = current?.boot === boot ? current.tenancy : undefined
    // An undecided answer, as when a relay stripped the bid, does not revoke the master's earlier decision.
    const tenancy = time.tenancy?.run === null && standing ? { ...standing, wallMs: time.tenancy.wallMs } : time.tenancy
    this.#answers.set(master, { boot, tenancy, epoch: this.#channel.epochOf(master), atMs: clock.now() })
    if (!tenancy) return
    const writes = tenancy.mark && tenancy.run !== null ? marks.keep(master, tenancy.mark) : []
    if (writes.length > 0) journal.writeBestEffort(writes)
    this.#compareClocks(master, time, tenancy.wallMs)
    if (tenancy.run !== this.run) this.#bidAgain.after(limits.heartbeatMs)
  }

  /** Detects lost time. The offset is stored, since the agent may restart between a rollback and the next answer. */
  #compareClocks(master: Key, { boot, nowMs, tenancy }: Time, wallMs: number): void {
    const { clock, clockOriginMs, journal, tables } = this.#host
    const atMs = clockOriginMs + clock.now()
    const aheadMs = (this.#channel.clocks.of(master).bounds(boot, clock.now())?.latestMs ?? nowMs) - atMs
    const offset = { boot, atMs, aheadMs, wallAheadMs: aheadMs + wallMs - nowMs, wallMs }
    const earlier = this.#clockOffsets.get(master) ?? offset
    const lostMs = boot === earlier.boot ? nowMs - atMs - earlier.aheadMs : wallMs - atMs - earlier.wallAheadMs
    if (lostMs > limits.lostTimeMaxMs + DRIFT * (atMs - earlier.atMs)) this.#beginAnew(master, lostMs)
    // Bids keep the clock reading from the master's previous boot, until the new boot has judged one.
    else if (boot !== earlier.boot && tenancy?.run === null) return
    this.#clockOffsets.set(master, offset)
    journal.writeBestEffort([tables.clockOffsets.put(master, offset)])
  }

  #current(master: Key): Answer | undefined {
    const answer = this.#answers.get(master)
    return answer?.epoch === undefined ? undefined : answer
  }

  #isTurnedDown(master: Key): boolean {
    const tenancy = this.#answers.get(master)?.tenancy
    return tenancy !== undefined && tenancy.run !== this.run
  }

  #bid(master: Key): Bid {
    const { clock, clockOriginMs, marks } = this.#host
    const mark = marks.of(master)
    const offset = this.#clockOffsets.get(master)
    const expected = offset?.wallMs && {
      boot: offset.boot,
      wallMs: offset.wallMs + (1 - DRIFT) * (clockOriginMs + clock.now() - offset.atMs),
    }
    return {
      ...this.#lineage,
      boot: this.#host.boot,
      copied: ['copied', 'mixed'].includes(this.#host.provenance),
      ...(mark && { mark }),
      ...(expected && { expected }),
    }
  }

  /** Begins a new run. This host's clock stood still, so it may be a snapshot of a run that went on to do more. */
  #beginAnew(witness: Key, lostMs: number): void {
    this.#host.log.warn({ lostMs: Math.round(lostMs) }, 'this host was suspended, or came from a snapshot')
    this.#lineage = { ...this.#lineage, run: this.#host.nonce() }
    this.#save(false)
    this.#forgetOffsets()
    for (const master of this.#answers.keys()) if (master !== witness) this.#answers.delete(master)
    for (const master of this.#channel.reach().keys()) this.#channel.askTime(master)
  }

  #forgetOffsets(): void {
    const { journal, tables } = this.#host
    if (this.#clockOffsets.size > 0)
      journal.writeEventually([...this.#clockOffsets.keys()].map((master) => tables.clockOffsets.delete(master)))
    this.#clockOffsets.clear()
  }

  /** The journal keeps order, so no job's record reaches the disk before the lineage does. */
  #save(stopped: boolean): void {
    const { journal, tables } = this.#host
    journal.writeEventually([tables.lineage.put('own', { ...this.#lineage, stopped })])
  }
}
