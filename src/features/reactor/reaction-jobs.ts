import { messageOf } from '../../base/errors.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { NewJob } from '../../jobs/master/issuer.ts'
import type { Write } from '../../store/disk.ts'

type Services = Pick<MasterContext, 'issuer' | 'journal'>

/** The writes that store the reactor's position. They are synced together with the jobs that it has added. */
export interface Checkpoint {
  writes: Write[]
  synced(): void
}

interface Waiting {
  job: NewJob
  refused(problem: string): void
}

/** Submits the reactor's jobs in order. Those that come during one synced write share the next. */
export class ReactionJobs {
  readonly #master: Services
  readonly #checkpoint: () => Checkpoint
  #waiting: Waiting[] = []
  #writing: Promise<void> | undefined
  /** After a failed write nothing more is submitted, since a later checkpoint would skip the lost jobs. */
  #failure: { error: unknown } | undefined

  constructor(master: Services, checkpoint: () => Checkpoint) {
    this.#master = master
    this.#checkpoint = checkpoint
  }

  add(job: NewJob, refused: Waiting['refused']): void {
    if (this.#failure) return
    this.#waiting.push({ job, refused })
    this.#writing ??= this.#write()
  }

  /** Resolves once all that was added is on the disk. Throws if the disk has failed. */
  async settled(): Promise<void> {
    await this.#writing
    if (this.#failure) throw this.#failure.error
  }

  async #write(): Promise<void> {
    const { issuer, journal } = this.#master
    while (this.#waiting.length > 0 && !this.#failure) {
      const batch = this.#waiting.splice(0)
      const jobs = batch.map(({ job }) => job)
      const { writes, synced } = this.#checkpoint()
      try {
        await issuer.submit(jobs, false, writes)
        synced()
      } catch (error) {
        if (journal.failure) this.#failure = { error }
        else for (const { refused } of batch) refused(messageOf(error))
      }
    }
    this.#writing = undefined
  }
}
