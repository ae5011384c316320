import { limits } from '../base/limits.ts'
import type { Masker } from './masker.ts'
import { joined, masked } from './spans.ts'

/** Masks a stream of text. It holds back only the end of an unfinished line, where a secret may be beginning. */
export class MaskedStream {
  readonly #masker: Masker
  #held = ''

  constructor(masker: Masker) {
    this.#masker = masker
  }

  push(piece: string): string {
    const text = this.#held + piece
    const spans = joined(this.#masker.find(text))
    const lineAt = Math.max(text.lastIndexOf('\n') + 1, text.length - limits.secretHeldMaxChars)
    const open = lineAt + this.#masker.openFrom(text.slice(lineAt))
    // Never cut within a surrogate pair, whose halves would not survive encoding.
    const whole = /[\ud800-\udbff]/.test(text[open - 1] ?? '') ? open - 1 : open
    const straddling = spans.find(([start, end]) => start < whole && whole < end)
    const cut = straddling?.[straddling[0] < text.length - 2 * limits.secretHeldMaxChars ? 1 : 0] ?? whole
    this.#held = text.slice(cut)
    return masked(
      text.slice(0, cut),
      spans.filter(([, end]) => end <= cut),
    )
  }

  end(): string {
    const text = this.#held
    this.#held = ''
    return masked(text, this.#masker.find(text))
  }
}
