import { StringDecoder } from 'node:string_decoder'
import { limits } from '../../base/limits.ts'
import type { OutputName } from './overflow.ts'
import { Overflow, wholeCharacters } from './overflow.ts'
import type { Spool } from './spool.ts'

/** Leaves room in a result for what surrounds the output. */
export const OUTPUT_MAX_BYTES = limits.resultMaxBytes - 4096

export interface CaptureOptions {
  onOutput?: (text: string) => void
  /** Takes output that outgrows a report. Without a spool, all output is held in memory. */
  spool?: Spool
  /** No one will read the output. */
  discards?: boolean
}

export class Capture {
  readonly #chunks: Record<OutputName, Buffer[]> = { stdout: [], stderr: [] }
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() }
  readonly #options: CaptureOptions
  /** All of the output, if it has outgrown the bound and there is a spool. */
  overflow: Overflow | undefined
  #roomBytes: number
  /** Bytes that came after the bound, which stdout and stderr share. */
  droppedBytes = 0

  constructor(options: CaptureOptions) {
    this.#options = options
    this.#roomBytes = options.spool ? OUTPUT_MAX_BYTES : limits.largeResultMaxBytes
  }

  /** Returns a promise when the caller should pause reading until it resolves. */
  add(channel: OutputName, chunk: Buffer): Promise<unknown> | undefined {
    const { spool, onOutput, discards } = this.#options
    if (discards) return undefined
    if (spool && !this.overflow && chunk.length > this.#roomBytes) {
      this.overflow = new Overflow(spool)
      for (const held of ['stdout', 'stderr'] as const) this.overflow.add(held, this.bytes(held))
    }
    this.#hold(channel, chunk)
    const text = onOutput && this.#decoders[channel].write(chunk)
    if (text) onOutput?.(text)
    return this.overflow?.add(channel, chunk)
  }

  #hold(channel: OutputName, chunk: Buffer): void {
    const kept = wholeCharacters(chunk, this.#roomBytes)
    this.#roomBytes = Math.max(0, this.#roomBytes - chunk.length)
    this.droppedBytes += chunk.length - kept.length
    if (kept.length > 0) this.#chunks[channel].push(kept)
  }

  bytes(channel: OutputName): Buffer {
    return Buffer.concat(this.#chunks[channel])
  }
}
