// Keeps a very large fleet's statements small in memory. Those of one fleet are much alike, so one serves as the dictionary.
import { deflateRawSync, inflateRawSync } from 'node:zlib'
import type { Signed } from '../../protocol/statements.ts'

/** Unpacking costs time at each use, so this much is left as it is: the grains of some 4,000 minions. */
const PLAIN_MAX_BYTES = 16 * 1024 * 1024

export interface Packed extends Signed {
  isDeflated?: true
}

export class Packer {
  readonly #plainMaxBytes: number
  #plainBytes = 0
  #dictionary: Uint8Array | undefined

  constructor(plainMaxBytes = PLAIN_MAX_BYTES) {
    this.#plainMaxBytes = plainMaxBytes
  }

  pack(signed: Signed): Packed {
    const { by, body, signature } = signed
    if (this.#plainBytes + body.length <= this.#plainMaxBytes) {
      this.#plainBytes += body.length
      return signed
    }
    this.#dictionary ??= body
    // The result is a view of a far larger buffer.
    const deflated = new Uint8Array(deflateRawSync(body, { dictionary: this.#dictionary, level: 1 }))
    return { by, body: deflated, signature, isDeflated: true }
  }

  unpack(packed: Packed): Signed {
    if (!packed.isDeflated) return packed
    const { by, body, signature } = packed
    return { by, body: inflateRawSync(body, { dictionary: this.#dictionary }), signature }
  }

  /** For one that is no longer held. */
  release({ isDeflated, body }: Packed): void {
    if (!isDeflated) this.#plainBytes -= body.length
  }
}
