import * as v from 'valibot'
import { backoffMs } from '../../base/backoff.ts'
import { Alarm } from '../../base/clock.ts'
import { Condition } from '../../base/condition.ts'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { oneAtATime } from '../../base/one-at-a-time.ts'
import type { Runs } from '../../jobs/minion/runs.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Channel } from '../../net/upstream/channel.ts'
import type { Key } from '../../protocol/names.ts'
import { type MineEntry, type Signed, STATEMENTS, type Statements } from '../../protocol/statements.ts'
import { decode, encode } from '../../value/codec.ts'
import { repr } from '../../value/python-text.ts'
import { type Dict, toValue, type Value } from '../../value/value.ts'
import { mineDefinitions, readMineFunction } from './definitions.ts'
import { mineOptions } from './options.ts'

type Services = Pick<AgentContext, 'boot' | 'clock' | 'journal' | 'log' | 'membership' | 'settings' | 'tables'>

const UPDATE = { fun: 'mine.update', words: ['refresh_pillar=False'], unparsed: [], typed: null }
const FIRST_RETRY_MS = 5000

/** Sends this minion's mine, always whole: when it changes, and to any master that reports an older serial. */
export class MinePublisher {
  readonly read = readMineFunction
  readonly #host: Services
  readonly #channel: Channel
  readonly #runs: Runs
  readonly #update: Alarm
  readonly #retry: Alarm
  readonly #confirmation: Condition
  /** By master: the epoch of its route when it confirmed the present serial. */
  readonly #confirmed = new Map<Key, string>()
  /** The masters that were last asked for their serial, and not sent the mine. */
  readonly #asked = new Set<Key>()
  #mine: Statements['mine']
  #signed: Signed | undefined
  #fromPillar: Dict = new Map()
  #tries = 0
  #updating: 'no' | 'yes' | 'again' = 'no'
  #problem: string | null = null
  #failedAlone = false

  constructor(host: Services, channel: Channel, runs: Runs, stored: Uint8Array | undefined) {
    this.#host = host
    this.#channel = channel
    this.#runs = runs
    this.#mine = stored ? v.parse(STATEMENTS.mine, decode(stored)) : { serial: 0, entries: [] }
    this.#confirmation = new Condition(host.clock)
    this.#update = new Alarm(host.clock, () => this.#runFunctions())
    this.#retry = new Alarm(host.clock, () => this.#tell(false))
    channel.on('mine-serial', ({ master, serial }) => this.#hear(master, serial))
    channel.onReach(() => {
      this.#tries = 0
      this.#tell(false)
      this.#confirmation.notify()
    })
    // Retry an update that failed with no master in reach, since a function such as pillar.get needs one.
    channel.onClock(() => this.#failedAlone && this.#update.after(0))
    this.#tell(false)
    this.#update.after(0)
  }

  warnings(): string[] {
    return this.#problem ? [`the mine is not up to date: ${this.#problem}`] : []
  }

  /** The pillar's `mine_functions` overridden by the config's, or else the definitions in `given`. */
  definitions(given?: Value): Dict {
    if (given !== undefined) return mineDefinitions(given)
    return new Map([...this.#fromPillar, ...mineDefinitions(mineOptions.of(this.#host.settings).functions)])
  }

  setPillar(written: Value): void {
    // A copy, since templates change their pillar in place.
    const definitions = mineDefinitions(toValue(written))
    if (repr(definitions) !== repr(this.#fromPillar)) this.#update.after(0)
    this.#fromPillar = definitions
  }

  updateSoon(): void {
    this.#update.after(0)
  }

  /** Resolves once the masters in reach have the change. Throws, changing nothing, if the mine would be too large. */
  async change(put: MineEntry[], keep: (name: string) => boolean = () => true): Promise<void> {
    await oneAtATime(`mine ${this.#host.boot}`, () => this.#store(put, keep))
    await this.#confirmation.until(() => this.#behind().length === 0, limits.startDeadlineMs)
  }

  async #store(put: MineEntry[], keep: (name: string) => boolean): Promise<void> {
    const { clock, journal, tables } = this.#host
    const byName = new Map(
      [...this.#mine.entries.filter(({ name }) => keep(name)), ...put].map((each) => [each.name, each]),
    )
    const entries = [...byName.values()].map(({ name, allow, value }) => ({ name, allow, value }))
    if (Buffer.compare(encode(entries), encode(this.#mine.entries)) === 0) return
    const mine = { serial: Math.max(this.#mine.serial + 1, Math.floor(clock.wall())), entries }
    const bytes = encode(mine)
    if (bytes.length > limits.mineMaxBytes) {
      const [largest] = entries.toSorted((a, b) => b.value.length - a.value.length)
      throw new MusterError(
        'failed',
        `a minion's mine holds at most ${limits.mineMaxBytes / 1024} KiB, and this one would have ${Math.ceil(bytes.length / 1024)}. Its largest entry is ${largest?.name}.`,
      )
    }
    await journal.commit([tables.own.put('mine', bytes)], true)
    this.#mine = mine
    this.#signed = undefined
    this.#confirmed.clear()
    this.#tries = 0
    this.#tell(true)
  }

  #behind(): Key[] {
    if (this.#mine.serial === 0) return []
    return [...this.#channel.reach(true)].flatMap(([key, epoch]) => (this.#confirmed.get(key) === epoch ? [] : [key]))
  }

  /** Sends a changed mine to the masters that lack it. Otherwise only asks for their serial, as most will have it. */
  #tell(changed: boolean): void {
    const behind = this.#behind()
    for (const master of behind) this.#send(master, changed)
    if (behind.length > 0) this.#retry.after(backoffMs(FIRST_RETRY_MS, this.#tries++))
  }

  #send(master: Key, whole: boolean): void {
    if (whole) {
      this.#asked.delete(master)
      this.#signed ??= this.#host.membership.sign('mine', this.#mine)
    } else this.#asked.add(master)
    this.#channel.send(master, { type: 'mine', signed: (whole && this.#signed) || null }, true)
  }

  #hear(master: Key, serial: number): void {
    const epoch = this.#channel.reach(true).get(master)
    if (epoch === undefined) return
    if (serial >= this.#mine.serial) this.#confirmed.set(master, epoch)
    else if (this.#asked.has(master)) this.#send(master, true)
    this.#confirmation.notify()
  }

  #runFunctions(): void {
    const { settings, log } = this.#host
    const { enabled, intervalMs } = mineOptions.of(settings)
    const alone = this.#channel.reach().size === 0
    this.#failedAlone = false
    if (!enabled || this.definitions().size === 0) this.#problem = null
    else if (this.#updating !== 'no') this.#updating = 'again'
    else {
      this.#updating = 'yes'
      this.#runs.startOwn({ jid: this.#runs.ownJid(), calls: [UPDATE], user: 'mine', keepsOutput: false }, (report) => {
        // The cause may quote a command or its output, so it stays out of the log.
        if (report.outcome === 'failed' && report.reason !== this.#problem)
          log.warn({}, 'a mine function failed. For the cause: muster status')
        this.#problem = report.reason
        this.#failedAlone = alone && report.outcome === 'failed'
        const isDue = this.#updating === 'again' || (this.#failedAlone && this.#channel.reach().size > 0)
        this.#update.after(isDue ? 0 : intervalMs)
        this.#updating = 'no'
      })
    }
  }
}
