import { Alarm } from '../base/clock.ts'
import { messageOf } from '../base/errors.ts'
import { limits } from '../base/limits.ts'
import { digest } from '../fleet/keys.ts'
import type { Executor } from '../functions/executor.ts'
import type { AgentContext } from '../net/agent-context.ts'
import type { Channel } from '../net/upstream/channel.ts'
import type { Key } from '../protocol/names.ts'
import { encodeValue } from '../value/codec.ts'

type Services = Pick<AgentContext, 'clock' | 'journal' | 'log' | 'membership' | 'settings' | 'tables'>

/** No master acknowledges grains, and a relay that is backed up may drop them. So a change is sent again after each. */
const REPEAT_AFTER_MS = [5000, 25_000, 300_000, 3_600_000]

/** Tells the masters this minion's grains. Their serial goes in each hello, and a master that is behind asks. */
export class OwnGrains {
  serial = 0
  readonly #host: Services
  readonly #executor: Executor
  readonly #channel: Channel
  /** By master: the epoch of the route on which the latest grains were sent to it. */
  readonly #told = new Map<Key, string>()
  readonly #repeat: Alarm
  #repeats = 0
  #changedSinceStart = false
  #isTooLarge = false
  #digest = ''
  #bytes: Uint8Array = new Uint8Array()

  constructor(host: Services, executor: Executor, channel: Channel) {
    this.#host = host
    this.#executor = executor
    this.#channel = channel
    this.#repeat = new Alarm(host.clock, () => this.#tellAll())
    channel.on('grains-wanted', ({ master }) => this.#tell(master))
    executor.onGrainsChange(() => this.refresh())
    host.membership.onChange((added) => {
      if (added.some(({ record }) => record.type === 'grant' && record.key === host.membership.key)) this.refresh()
    })
    // A hello's serial goes stale when the grains change, so a master that was out of reach then gets them unasked.
    channel.onReach(() => this.#tellTheUntold())
  }

  async load(): Promise<void> {
    const told = await this.#host.tables.told.get('grains')
    this.serial = told?.serial ?? 0
    this.#digest = told?.digest ?? ''
    await this.#read()
    this.#changedSinceStart = false
    this.#repeat.clear()
  }

  warnings(): string[] {
    if (!this.#isTooLarge) return []
    const most = `${limits.grainsMaxBytes / 1024} KiB`
    return [`this host's grains are larger than ${most}, so masters aim jobs at it by its earlier ones, or by none`]
  }

  refresh(): void {
    this.#read().catch((error) => this.#host.log.error({ cause: messageOf(error) }, 'cannot read the grains'))
  }

  async #read(): Promise<void> {
    const { membership, settings, clock, journal, tables, log } = this.#host
    const grains = await this.#executor.grains(membership.self?.site ?? settings.site ?? 'default')
    // A master takes the site from the grant, so a new host has nothing new to tell when it learns its own.
    const bytes = encodeValue(new Map([...grains].filter(([name]) => name !== 'site')))
    this.#isTooLarge = bytes.length > limits.grainsMaxBytes
    if (this.#isTooLarge) {
      log.error(
        { bytes: bytes.length, limit: limits.grainsMaxBytes },
        'the grains are too large to send to the masters',
      )
      return
    }
    this.#bytes = bytes
    if (digest(bytes) === this.#digest) return
    this.#digest = digest(bytes)
    // The wall clock keeps the serial rising even if the note below is lost.
    this.serial = Math.max(this.serial + 1, Math.floor(clock.wall()))
    journal.writeBestEffort([tables.told.put('grains', { serial: this.serial, digest: this.#digest })])
    this.#changedSinceStart = true
    this.#repeats = 0
    this.#tellAll()
  }

  #tellAll(): void {
    this.#told.clear()
    this.#tellTheUntold()
    const delayMs = REPEAT_AFTER_MS[this.#repeats++]
    if (delayMs) this.#repeat.after(delayMs)
  }

  #tellTheUntold(): void {
    if (!this.#changedSinceStart) return
    for (const [master, epoch] of this.#channel.reach()) {
      if (this.#told.get(master) !== epoch) this.#tell(master)
      this.#told.set(master, epoch)
    }
  }

  #tell(master: Key): void {
    if (this.#bytes.length === 0) return
    const signed = this.#host.membership.sign('grains', { serial: this.serial, grains: this.#bytes })
    this.#channel.send(master, { type: 'grains', signed })
  }
}
