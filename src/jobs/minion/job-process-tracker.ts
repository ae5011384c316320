// Tracks one job's processes, within the agent's tracker.

import type {
  AgentProcessTracker,
  CommandHandoff,
  Inherited,
  ProcessTracker,
} from '../../os/processes/process-tracker.ts'
import { readChecked } from '../../protocol/messages.ts'
import { Envelope } from '../../protocol/statements.ts'
import { encode } from '../../value/codec.ts'

/** A job that is one of these does nothing but run its command, so its result follows from the command's. */
const PLAIN_COMMAND = /^cmd\.(run|shell|run_all|run_stdout|run_stderr|retcode|script|exec_code|exec_code_all)$/

/** The envelope of the job that a command belongs to. */
export function envelopeOf({ note }: Inherited): Envelope | undefined {
  return readChecked(Envelope, note)
}

export class JobProcessTracker implements ProcessTracker {
  readonly dir: string
  readonly released: AbortSignal
  readonly handoff: CommandHandoff | undefined
  /** Whether the job's command would survive the agent's exit, so that the next agent would report its result. */
  isLasting = false
  /** Why the job has no result, though it was not stopped. */
  interruption: string | undefined
  readonly #work = new Set<Promise<unknown>>()
  #inherited: Inherited | undefined

  /** Only a job that a master issued has an envelope. */
  constructor({ dir, released }: AgentProcessTracker, envelope?: Envelope, inherited?: Inherited) {
    this.dir = dir
    this.released = released
    this.#inherited = inherited
    if (envelope?.calls.length !== 1 || !PLAIN_COMMAND.test(envelope.calls[0]?.fun ?? '')) return
    this.handoff = {
      isInherited: inherited !== undefined,
      note: () => encode({ ...envelope, targets: '' }),
      lasts: (does) => {
        this.isLasting = does
      },
      interrupted: (reason) => {
        this.interruption = reason
      },
      takeInherited: () => {
        const record = this.#inherited?.record
        this.#inherited = undefined
        return record
      },
    }
  }

  awaits(work: Promise<unknown>): void {
    const forget = () => void this.#work.delete(settled)
    const settled: Promise<void> = work.then(forget, forget)
    this.#work.add(settled)
  }

  /** Call when the function has returned. If processes of the job still run, this calls `stop` and waits for them. */
  async close(stop: () => void): Promise<void> {
    if (this.#inherited) this.interruption = 'the agent stopped mid-job, and its command could not be taken up again'
    await this.#inherited?.end()
    if (this.#work.size > 0) stop()
    while (this.#work.size > 0) await Promise.all(this.#work)
  }
}
