import { limits } from '../base/limits.ts'
import type { Paint } from './output/colour.ts'
import { inertLine, inertLines } from './output/inert.ts'

/** Joins the pieces of each host's output into whole lines that carry its id. */
export class StreamedLines {
  readonly #unfinished = new Map<string, string>()
  readonly #paint: Paint

  constructor(paint: Paint) {
    this.#paint = paint
  }

  add(id: string, piece: string): string {
    const text = (this.#unfinished.get(id) ?? '') + piece
    // A progress bar ends its lines with a carriage return. One at the very end may be half of a CRLF.
    const lineEnd = Math.max(text.lastIndexOf('\n'), text.slice(0, -1).lastIndexOf('\r')) + 1
    const cut = text.length - lineEnd > limits.streamLineMaxBytes ? text.length : lineEnd
    this.#unfinished.set(id, text.slice(cut))
    return this.#labelled(id, text.slice(0, cut))
  }

  /** The host's last line, if it had no line break. */
  finish(id: string): string {
    const text = this.#unfinished.get(id) ?? ''
    this.#unfinished.delete(id)
    return this.#labelled(id, text)
  }

  #labelled(id: string, text: string): string {
    const label = this.#paint('cyan', inertLine(id))
    return inertLines(text)
      .map((line) => `${label}: ${line}\n`)
      .join('')
  }
}
