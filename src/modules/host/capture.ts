import { StringDecoder } from 'node:string_decoder'
import type { Spool } from '../../core/executor.ts'
import { limits } from '../../core/limits.ts'
import { Overflow, wholeCharacters } from './overflow.ts'

export type Channel = 'stdout' | 'stderr'

/** Leaves room in a result for what surrounds the output. */
export const OUTPUT_MAX_BYTES = limits.resultMaxBytes - 4096

export class Capture {
  readonly #chunks: Record<Channel, Buffer[]> = { stdout: [], stderr: [] }
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() }
  readonly #onText: ((text: string) => void) | undefined
  readonly #spool: Spool | undefined
  /** All of the output, if it has outgrown the bound and there is a spool. */
  overflow: Overflow | undefined
  #roomBytes = OUTPUT_MAX_BYTES
  /** What came after the bound, which both channels share. */
  droppedBytes = 0

  constructor(onText?: (text: string) => void, spool?: Spool) {
    this.#onText = onText
    this.#spool = spool
  }

  /** Gives a promise when no more should come until it resolves. */
  add(channel: Channel, chunk: Buffer): Promise<unknown> | undefined {
    if (this.#spool && !this.overflow && chunk.length > this.#roomBytes) {
      this.overflow = new Overflow(this.#spool)
      for (const held of ['stdout', 'stderr'] as const) this.overflow.add(held, this.bytes(held))
    }
    this.#hold(channel, chunk)
    return this.overflow?.add(channel, chunk)
  }

  #hold(channel: Channel, chunk: Buffer): void {
    const kept = wholeCharacters(chunk, this.#roomBytes)
    this.#roomBytes = Math.max(0, this.#roomBytes - chunk.length)
    this.droppedBytes += chunk.length - kept.length
    if (kept.length === 0) return
    this.#chunks[channel].push(kept)
    const text = this.#onText && this.#decoders[channel].write(kept)
    if (text) this.#onText?.(text)
  }

  bytes(channel: Channel): Buffer {
    return Buffer.concat(this.#chunks[channel])
  }
}
