import { limits } from '../../base/limits.ts'

interface Sample {
  boot: string
  issuerMs: number
  askedMs: number
  answeredMs: number
  /** The serial of the question that this sample answers. */
  serial: number
}

const QUESTIONS_MAX = 8

/**
 * What a minion knows of one master's clock. The master read it between the question and the answer, so counting
 * from the question gives the latest that it can be now, and counting from the answer the earliest.
 */
export class IssuerClock {
  readonly #questions = new Map<string, { askedMs: number; serial: number }>()
  #asked = 0
  #sample: Sample | undefined

  get boot(): string | undefined {
    return this.#sample?.boot
  }

  /** Names this moment, for `sampledSince`. */
  mark(): number {
    return this.#asked
  }

  sampledSince(mark: number): boolean {
    return (this.#sample?.serial ?? 0) > mark
  }

  asked(nonce: string, nowMs: number): void {
    this.#questions.set(nonce, { askedMs: nowMs, serial: ++this.#asked })
    for (const old of this.#questions.keys()) if (this.#questions.size > QUESTIONS_MAX) this.#questions.delete(old)
  }

  /** False for an answer to no open question. An answer closes all earlier ones, so a boot never comes back. */
  answered(nonce: string, boot: string, issuerMs: number, nowMs: number): boolean {
    const question = this.#questions.get(nonce)
    if (!question) return false
    this.#sample = { ...question, boot, issuerMs, answeredMs: nowMs }
    this.#questions.clear()
    return true
  }

  /** Undefined if the clock has not been read lately enough to trust. */
  bounds(boot: string, nowMs: number): { earliestMs: number; latestMs: number } | undefined {
    const sample = this.#sample
    if (sample?.boot !== boot || nowMs - sample.askedMs > limits.clockMaxAgeMs) return undefined
    return {
      earliestMs: sample.issuerMs + nowMs - sample.answeredMs,
      latestMs: sample.issuerMs + nowMs - sample.askedMs,
    }
  }

  /**
   * Judges an envelope that came at `mark`. `stale` is one from a boot that has ended, whose job the issuer signs
   * again. `unknown` needs a new reading.
   */
  judge(boot: string, startByMs: number, mark: number, nowMs: number): 'timely' | 'late' | 'stale' | 'unknown' {
    const bounds = this.bounds(boot, nowMs)
    if (!bounds) return this.sampledSince(mark) && this.boot !== boot ? 'stale' : 'unknown'
    if (bounds.latestMs <= startByMs) return 'timely'
    // A delayed answer gives wide bounds, and the next reading may show that there is still time.
    return bounds.earliestMs > startByMs ? 'late' : 'unknown'
  }
}

export class IssuerClocks {
  readonly #clocks = new Map<string, IssuerClock>()

  of(master: string): IssuerClock {
    const clock = this.#clocks.get(master) ?? new IssuerClock()
    this.#clocks.set(master, clock)
    return clock
  }
}
