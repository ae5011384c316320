// One transfer, on a stream of its own: a request one way, then content the other.
// It counts its own credit, since yamux reopens its whole window as the stream is read, and so does not hold a sender back.
import type { Stream } from '@libp2p/interface'
import * as lengthPrefixed from 'it-length-prefixed'
import { pushable } from 'it-pushable'
import { Uint8ArrayList } from 'uint8arraylist'
import { formatDuration } from '../base/duration.ts'
import { MusterError, messageOf } from '../base/errors.ts'
import { limits } from '../base/limits.ts'

export const BULK_PROTOCOL = '/muster/bulk/1.0.0'

/** A frame's first byte. The reader sends `request`, then a `credit` for each `data` that it has dealt with. */
const TAG = { request: 0, credit: 1, data: 2, end: 3, error: 4 }

const CHUNK_MAX_BYTES = 64 * 1024
const WINDOW_FRAMES = limits.transferWindowBytes / CHUNK_MAX_BYTES
const ERROR_MAX_CHARS = 500

export class BulkStream {
  readonly #stream: Stream
  readonly #outgoing = pushable<Uint8ArrayList>()
  readonly #incoming = pushable<Uint8Array>({ objectMode: true })
  readonly #ended = new AbortController()
  #unreadFrames = 0

  /** `heard` is called for each frame, since a frame shows that the link is alive. */
  constructor(stream: Stream, heard: () => void) {
    this.#stream = stream
    // A failed write shows as the end of reading.
    stream.sink(this.#outgoing).catch(() => {})
    void this.#pump(heard)
  }

  /** Fires when the other end has gone. */
  get signal(): AbortSignal {
    return this.#ended.signal
  }

  /** A `patient` read has no stall time-out, since the other end may have to fetch the content first. */
  async *read(request: Uint8Array, patient: boolean, signal: AbortSignal): AsyncIterable<Uint8Array> {
    const abort = (): void => this.abort('it was stopped')
    signal.addEventListener('abort', abort)
    try {
      signal.throwIfAborted()
      this.#send(TAG.request, request)
      for (;;) {
        const { tag, body } = await this.#next(patient)
        if (tag === TAG.end) return
        if (tag !== TAG.data) throw new MusterError('failed', Buffer.from(body).toString().slice(0, ERROR_MAX_CHARS))
        yield body
        this.#send(TAG.credit)
      }
    } finally {
      signal.removeEventListener('abort', abort)
      abort()
    }
  }

  /** Answers the request with content, or with the error that stopped it. Never rejects. */
  async serve(contentFor: (request: Uint8Array) => AsyncIterable<Uint8Array>): Promise<void> {
    try {
      let credit = WINDOW_FRAMES
      for await (const chunk of contentFor((await this.#next(false)).body)) {
        for (let at = 0; at < chunk.length; at += CHUNK_MAX_BYTES) {
          if (credit > 0) credit--
          else await this.#next(false)
          this.#send(TAG.data, chunk.subarray(at, at + CHUNK_MAX_BYTES))
        }
      }
      this.#send(TAG.end)
    } catch (error) {
      this.#send(TAG.error, Buffer.from(messageOf(error).slice(0, ERROR_MAX_CHARS)))
    }
    // The reader hangs up once it has read it all.
    for (let left = WINDOW_FRAMES; left >= 0 && (await this.#next(false).catch(() => null)); left--);
    this.abort('it was done')
  }

  abort(why: string): void {
    const error = new MusterError('failed', `the transfer broke off: ${why}`)
    this.#ended.abort(error)
    this.#incoming.end()
    this.#outgoing.end()
    this.#stream.abort(error)
  }

  #send(tag: number, body: Uint8Array = new Uint8Array()): void {
    this.#outgoing.push(lengthPrefixed.encode.single(new Uint8ArrayList(Uint8Array.of(tag), body)))
  }

  async #next(patient: boolean): Promise<{ tag: number | undefined; body: Uint8Array }> {
    const stalled = (): void => this.abort(`nothing moved for ${formatDuration(limits.transferStallMs)}`)
    const timer = patient ? undefined : setTimeout(stalled, limits.transferStallMs).unref()
    const { value } = await this.#incoming.next().finally(() => clearTimeout(timer))
    if (!(value instanceof Uint8Array)) throw this.signal.reason
    this.#unreadFrames--
    return { tag: value[0], body: value.subarray(1) }
  }

  async #pump(heard: () => void): Promise<void> {
    try {
      for await (const frame of lengthPrefixed.decode(this.#stream.source, { maxDataLength: CHUNK_MAX_BYTES + 1 })) {
        heard()
        if (this.#unreadFrames++ > WINDOW_FRAMES + 1) return this.abort('the other end sent past its credit')
        this.#incoming.push(frame.subarray())
      }
      this.abort('its link closed')
    } catch {
      this.abort('its link closed')
    }
  }
}
