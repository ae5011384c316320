import { limits } from '../../base/limits.ts'
import type { Source } from '../context.ts'
import { SourceError } from '../source-error.ts'
import type { Token } from './lexer.ts'

export class TokenStream {
  readonly #source: Source
  readonly #tokens: Token[]
  #position = 0
  #depth = 0

  constructor(source: Source, tokens: Token[]) {
    this.#source = source
    this.#tokens = tokens
  }

  peek(ahead = 0): Token {
    return (
      this.#tokens[this.#position + ahead] ?? { type: 'eof', text: 'the end of the template', value: null, line: 1 }
    )
  }

  next(): Token {
    const token = this.peek()
    if (token.type !== 'eof') this.#position++
    return token
  }

  /** Whether these names or operators come next, in this order. */
  at(...words: string[]): boolean {
    return words.every((word, ahead) => {
      const { type, text } = this.peek(ahead)
      return text === word && (type === 'name' || type === 'operator')
    })
  }

  take(...words: string[]): boolean {
    const found = this.at(...words)
    if (found) this.#position += words.length
    return found
  }

  takeOneOf(words: readonly string[]): string | undefined {
    return words.find((word) => this.take(word))
  }

  expect(word: string): void {
    if (!this.take(word)) this.unexpected(`'${word}'`)
  }

  name(): string {
    return this.peek().type === 'name' ? this.next().text : this.unexpected('a name')
  }

  atEnd(): boolean {
    return this.peek().type === 'end'
  }

  end(): void {
    if (!this.atEnd()) this.unexpected('the end of the tag')
    this.#position++
  }

  /** Reads items up to `close`, with commas between them and perhaps after them. */
  separated<T>(close: string, item: () => T): T[] {
    const items: T[] = []
    while (!this.take(close)) {
      items.push(item())
      if (!this.take(',') && !this.at(close)) this.unexpected(`',' or '${close}'`)
    }
    return items
  }

  nested<T>(parse: () => T): T {
    if (++this.#depth > limits.templateMaxDepth) this.fail(`it is nested more than ${limits.templateMaxDepth} deep`)
    const result = parse()
    this.#depth--
    return result
  }

  unexpected(wanted: string): never {
    const { type, text } = this.peek()
    return this.fail(`expected ${wanted}, but found ${type === 'name' || type === 'operator' ? `'${text}'` : text}`)
  }

  fail(reason: string, line = this.peek().line): never {
    throw new SourceError(this.#source, line, reason)
  }
}
