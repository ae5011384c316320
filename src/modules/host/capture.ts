// Holds a command's output, within a bound.
import { isUtf8 } from 'node:buffer'
import { StringDecoder } from 'node:string_decoder'
import { limits } from '../../core/limits.ts'

export type Channel = 'stdout' | 'stderr'

/** Leaves room in a result for what surrounds the output. */
export const OUTPUT_MAX_BYTES = limits.resultMaxBytes - 4096

export class Capture {
  readonly #chunks: Record<Channel, Buffer[]> = { stdout: [], stderr: [] }
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() }
  readonly #onText: ((text: string) => void) | undefined
  #roomBytes = OUTPUT_MAX_BYTES
  /** What came after the bound, which both channels share. */
  droppedBytes = 0

  constructor(onText?: (text: string) => void) {
    this.#onText = onText
  }

  add(channel: Channel, chunk: Buffer): void {
    let keep = Math.min(chunk.length, this.#roomBytes)
    this.#roomBytes -= keep
    // A cut inside a character would turn the whole text into bytes.
    for (let step = 0; step < 3 && keep > 0 && ((chunk[keep] ?? 0) & 0xc0) === 0x80; step++) keep--
    this.droppedBytes += chunk.length - keep
    if (keep === 0) return
    const kept = chunk.subarray(0, keep)
    this.#chunks[channel].push(kept)
    const text = this.#onText && this.#decoders[channel].write(kept)
    if (text) this.#onText?.(text)
  }

  bytes(channel: Channel): Buffer {
    return Buffer.concat(this.#chunks[channel])
  }
}

/** Text if it is UTF-8, else the bytes as they are. */
export function textIfUtf8(bytes: Buffer): string | Uint8Array {
  return isUtf8(bytes) ? bytes.toString() : new Uint8Array(bytes)
}
