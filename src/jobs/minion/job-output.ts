import { Alarm } from '../../base/clock.ts'
import { limits } from '../../base/limits.ts'
import type { AgentContext } from '../../net/agent-context.ts'

const STREAM_EVERY_MS = 50
const SAVE_SOON_MS = 100
const SAVE_EVERY_MS = 1000

/** The end of a running job's output. It is saved now and then, to outlast a crash, and streamed if anyone asks. */
export class JobOutput {
  #tail = ''
  /** How many characters have been printed in all, and how many of them streamed. */
  #length = 0
  #streamed: number | null = null
  readonly #save: Alarm
  readonly #stream: Alarm
  readonly #send: (offset: number, text: string) => void

  constructor(
    host: Pick<AgentContext, 'clock' | 'journal' | 'tables'>,
    jid: string,
    send: (offset: number, text: string) => void,
  ) {
    this.#send = send
    this.#save = new Alarm(host.clock, () => host.journal.writeBestEffort([host.tables.output.put(jid, this.text)]))
    this.#stream = new Alarm(host.clock, () => this.#flush())
  }

  get text(): string {
    const kept = this.#tail.slice(-limits.outputTailMaxChars)
    const cut = this.#length - kept.length
    return cut > 0 ? `[the first ${cut} characters were not kept]\n${kept}` : kept
  }

  append(text: string): void {
    this.#length += text.length
    this.#tail += text
    if (this.#tail.length > 2 * limits.outputTailMaxChars) this.#tail = this.#tail.slice(-limits.outputTailMaxChars)
    this.#save.after(this.#length < limits.outputTailMaxChars / 16 ? SAVE_SOON_MS : SAVE_EVERY_MS)
    if (this.#streamed !== null) this.#stream.after(STREAM_EVERY_MS)
  }

  /** Streams from as far back as is kept. A watcher passes over what it has seen. */
  stream(): void {
    this.#streamed = 0
    this.#flush()
  }

  close(): void {
    this.#flush()
    this.#save.clear()
    this.#stream.clear()
  }

  #flush(): void {
    if (this.#streamed === null || this.#streamed === this.#length) return
    const text = this.#tail.slice(this.#streamed - this.#length)
    this.#streamed = this.#length
    this.#send(this.#length - text.length, text)
  }
}
