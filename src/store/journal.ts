import { Alarm, type Clock } from '../base/clock.ts'
import { messageOf } from '../base/errors.ts'
import type { Log } from '../base/log.ts'
import type { Disk, Write } from './disk.ts'

const RETRY_MS = 1000

interface Waiting {
  writes: Write[]
  sync: boolean
  resolve(): void
  /** Absent for a write that is retried until it succeeds. */
  reject?(error: unknown): void
}

/** The one way to the disk. It keeps writes in order, and joins those that wait into one batch and one sync. */
export class Journal {
  readonly #disk: Disk
  readonly #log: Log
  readonly #retry: Alarm
  #waiting: Waiting[] = []
  #writing = false
  /** Why the last write failed, until one succeeds. */
  failure: string | null = null

  constructor(disk: Disk, clock: Clock, log: Log) {
    this.#disk = disk
    this.#log = log
    // With nothing waiting this writes an empty batch, so that a recovery is noticed unaided.
    this.#retry = new Alarm(clock, () => this.writeBestEffort([]))
  }

  /** Rejects if the write fails. */
  commit(writes: Write[], sync: boolean): Promise<void> {
    return new Promise((resolve, reject) => this.#add({ writes, sync, resolve, reject }))
  }

  /** Resolves once the write is synced, however many tries that takes. */
  syncEventually(writes: Write[]): Promise<void> {
    return new Promise((resolve) => this.#add({ writes, sync: true, resolve }))
  }

  /** For a write that may wait for the next sync, but must be retried, as nothing would make it again. */
  writeEventually(writes: Write[]): void {
    this.#add({ writes, sync: false, resolve() {} })
  }

  /** For a write that can be lost without harm. */
  writeBestEffort(writes: Write[]): void {
    this.#add({ writes, sync: false, resolve() {}, reject() {} })
  }

  #add(waiting: Waiting): void {
    this.#waiting.push(waiting)
    if (!this.#writing) void this.#drain()
  }

  async #drain(): Promise<void> {
    this.#writing = true
    // After a failure, only a write whose caller must hear the result is tried at once. The rest wait for the timer.
    while (this.#waiting.some((waiting) => waiting.reject || !this.failure)) {
      const batch = this.#waiting
      this.#waiting = []
      try {
        await this.#disk.write(
          batch.flatMap(({ writes }) => writes),
          batch.some(({ sync }) => sync),
        )
        if (this.failure) this.#log.info({}, 'the store can be written again')
        this.failure = null
        for (const { resolve } of batch) resolve()
      } catch (error) {
        if (!this.failure) this.#log.error({ cause: messageOf(error) }, 'cannot write to the store')
        this.failure = messageOf(error)
        this.#waiting = [...batch.filter(({ reject }) => !reject), ...this.#waiting]
        for (const { reject } of batch) reject?.(error)
        this.#retry.after(RETRY_MS)
      }
    }
    this.#writing = false
  }
}
