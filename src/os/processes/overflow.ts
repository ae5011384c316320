// A command's output once it has outgrown memory: all of it, on the disk.
import { once } from 'node:events'
import { createReadStream, createWriteStream, type WriteStream } from 'node:fs'
import { open } from 'node:fs/promises'
import { finished } from 'node:stream/promises'
import { codeOf, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Chunks } from '../files/content.ts'
import type { Spool } from './spool.ts'

export interface Presentation {
  rstrip: boolean
  /** Without an encoding, the output is text if it is UTF-8, and else bytes. */
  encoding: string | undefined
  suffix: string
}

/** More than a pipe holds, so that what a command left in its pipe is taken without a wait. */
const BUFFER_BYTES = 1024 * 1024

export class Overflow {
  droppedBytes = 0
  /** Why the output could not be written to the disk. */
  failure: string | null = null
  /** Resolves when the latest backlog of writes has drained. */
  caughtUp: Promise<unknown> | undefined
  readonly #spool: Spool
  readonly #files = new Map<OutputName, { path: string; stream: WriteStream }>()
  #roomBytes = limits.largeResultMaxBytes

  constructor(spool: Spool) {
    this.#spool = spool
  }

  /** Returns a promise when the disk is behind. The caller should pause reading until it resolves. */
  add(channel: OutputName, chunk: Buffer): Promise<unknown> | undefined {
    const kept = wholeCharacters(chunk, this.#roomBytes)
    this.#roomBytes = Math.max(0, this.#roomBytes - chunk.length)
    this.droppedBytes += chunk.length - kept.length
    if (kept.length === 0 || this.failure) return undefined
    try {
      const stream = this.#files.get(channel)?.stream ?? this.#create(channel)
      if (stream.write(kept)) return undefined
      this.caughtUp = once(stream, 'drain').catch(() => {})
      return this.caughtUp
    } catch (error) {
      return void this.#fail(error)
    }
  }

  async close(): Promise<void> {
    for (const { stream } of this.#files.values()) await finished(stream.end()).catch((error) => this.#fail(error))
  }

  /** What takes the place of a channel's output in the return. Undefined if the channel had none. */
  async placeholder(channel: OutputName, { rstrip, encoding, suffix }: Presentation): Promise<Uint8Array | undefined> {
    const file = this.#files.get(channel)
    if (!file) return undefined
    const { path, stream } = file
    // In UTF-16 a character is not a byte.
    const end =
      rstrip && !/16/.test(encoding ?? '') ? await trimmedSize(path, stream.bytesWritten) : stream.bytesWritten
    async function* chunks(): Chunks {
      const raw = end > 0 ? createReadStream(path, { end: end - 1 }) : []
      yield* encoding ? toUtf8(raw, encoding) : raw
      yield Buffer.from(suffix)
    }
    return this.#spool.placeholder({ ...(await survey(chunks())), chunks })
  }

  #create(channel: OutputName): WriteStream {
    const path = this.#spool.scratchPath()
    const stream = createWriteStream(path, { mode: 0o600, highWaterMark: BUFFER_BYTES })
    this.#files.set(channel, { path, stream: stream.on('error', (error) => this.#fail(error)) })
    return stream
  }

  #fail(error: unknown): void {
    this.failure ??= codeOf(error) ?? messageOf(error)
  }
}

export function isSpace(byte: number): boolean {
  return byte === 32 || (byte >= 9 && byte <= 13)
}

/** At most `maxBytes` of a chunk, cut between characters: a cut inside one would turn the whole text into bytes. */
export function wholeCharacters(chunk: Buffer, maxBytes: number): Buffer {
  let keep = Math.min(chunk.length, maxBytes)
  for (let step = 0; step < 3 && keep > 0 && ((chunk[keep] ?? 0) & 0xc0) === 0x80; step++) keep--
  return chunk.subarray(0, keep)
}

async function trimmedSize(path: string, size: number): Promise<number> {
  const file = await open(path)
  const block = Buffer.alloc(64 * 1024)
  try {
    for (let end = size; end > 0; end -= block.length) {
      const start = Math.max(0, end - block.length)
      const { bytesRead } = await file.read(block, 0, end - start, start)
      const last = block.subarray(0, bytesRead).findLastIndex((byte) => !isSpace(byte))
      if (last >= 0) return start + last + 1
    }
    return 0
  } finally {
    await file.close()
  }
}

async function* toUtf8(source: Chunks | Uint8Array[], encoding: string): Chunks {
  const decoder = new TextDecoder(encoding)
  for await (const chunk of source) yield Buffer.from(decoder.decode(chunk, { stream: true }))
  yield Buffer.from(decoder.decode())
}

async function survey(chunks: Chunks): Promise<{ size: number; isText: boolean }> {
  const decoder = new TextDecoder('utf-8', { fatal: true })
  const decodes = (chunk?: Uint8Array): boolean => {
    try {
      decoder.decode(chunk, { stream: chunk !== undefined })
      return true
    } catch {
      return false
    }
  }
  let [size, isText] = [0, true]
  for await (const chunk of chunks) {
    size += chunk.length
    isText &&= decodes(chunk)
  }
  return { size, isText: isText && decodes() }
}

export type OutputName = 'stdout' | 'stderr'
