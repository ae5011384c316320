// A minion's large results. Each is the encoded return, in a file named by its jid.
import { randomBytes } from 'node:crypto'
import { mkdirSync } from 'node:fs'
import { readdir, rm, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { JobSpool, Spools } from '../../net/bulk/bulk.ts'
import { type Chunks, measured, writeDurably } from '../../os/files/content.ts'
import type { LargeString } from '../../os/processes/spool.ts'
import type { Content } from '../../protocol/names.ts'
import { encodeValue } from '../../value/codec.ts'

/** CBOR's first byte for a string whose length follows in four bytes. */
const HEAD = { text: 0x7a, bytes: 0x5a }

const discard = (path: string): Promise<void> => rm(path, { force: true }).catch(() => {})

export class DiskSpools implements Spools {
  readonly #dir: string
  readonly #sizes = new Map<string, number>()
  /** By a scheduled run's local id: the jid that a master gave the run, and by which it asks for the result. */
  readonly #numbered = new Map<string, string>()

  constructor(dir: string) {
    this.#dir = dir
  }

  get bytes(): number {
    return [...this.#sizes.values()].reduce((sum, size) => sum + size, 0)
  }

  find(jid: string): string | null {
    const name = [...this.#numbered].find(([, given]) => given === jid)?.[0] ?? jid
    return this.#sizes.has(name) ? join(this.#dir, name) : null
  }

  numbered(run: string, jid: string): boolean {
    if (this.#sizes.has(run)) this.#numbered.set(run, jid)
    return this.#sizes.has(run)
  }

  open(jid: string): JobSpool {
    const scratch: string[] = []
    const parts = new Map<Uint8Array, LargeString>()
    return {
      scratchPath: () => {
        mkdirSync(this.#dir, { recursive: true, mode: 0o700 })
        const path = join(this.#dir, `${jid}.${scratch.length}`)
        scratch.push(path)
        return path
      },
      placeholder(part) {
        const marker = new Uint8Array(randomBytes(16))
        parts.set(encodeValue(marker), part)
        return marker
      },
      seal: async (encoded) =>
        parts.size > 0 || encoded.length > limits.resultMaxBytes ? this.#seal(jid, encoded, parts) : null,
      close: async () => void (await Promise.all(scratch.map(discard))),
    }
  }

  async keepOnly(jids: Set<string>): Promise<Set<string>> {
    for (const name of await readdir(this.#dir).catch(() => [])) {
      if (jids.has(name)) this.#sizes.set(name, (await stat(join(this.#dir, name))).size)
      else await discard(join(this.#dir, name))
    }
    return new Set(this.#sizes.keys())
  }

  release(jid: string): void {
    this.#numbered.delete(jid)
    if (this.#sizes.delete(jid)) void discard(join(this.#dir, jid))
  }

  async #seal(jid: string, encoded: Uint8Array, parts: Map<Uint8Array, LargeString>): Promise<Content> {
    const size = [...parts.values()].reduce((sum, part) => sum + part.size, encoded.length)
    if (size > limits.largeResultMaxBytes + limits.resultSlackBytes)
      throw new MusterError('failed', `its ${size} bytes are past the limit of ${limits.largeResultMaxBytes}`)
    const { chunks, content } = measured(
      spliced(Buffer.from(encoded.buffer, encoded.byteOffset, encoded.length), parts),
    )
    await writeDurably(join(this.#dir, jid), chunks)
    this.#sizes.set(jid, size)
    return content()
  }
}

/** The encoding, with each placeholder replaced by the string that it stands for. */
async function* spliced(encoded: Buffer, parts: Map<Uint8Array, LargeString>): Chunks {
  const places = [...parts].map(([marker, part]) => ({ at: encoded.indexOf(marker), marker, part }))
  let from = 0
  for (const { at, marker, part } of places.filter(({ at }) => at >= 0).sort((a, b) => a.at - b.at)) {
    const head = Buffer.alloc(5, part.isText ? HEAD.text : HEAD.bytes)
    head.writeUInt32BE(part.size, 1)
    yield* [encoded.subarray(from, at), head]
    yield* part.chunks()
    from = at + marker.length
  }
  yield encoded.subarray(from)
}
