// Finds the states that a requisite names.

import { append } from '../../base/batches.ts'
import { globToRegExp, hasWildcard } from '../../base/glob.ts'
import type { Chunk, Reference } from './chunk.ts'

export class ChunkIndex {
  readonly chunks: Chunk[]
  readonly #includes: ReadonlyMap<string, string[]>
  readonly #byWord = new Map<string, Chunk[]>()

  constructor(chunks: Chunk[], includes: ReadonlyMap<string, string[]>) {
    this.chunks = chunks
    this.#includes = includes
    for (const chunk of chunks) {
      for (const word of new Set([chunk.id, chunk.name])) append(this.#byWord, word, chunk)
    }
  }

  find({ kind, pattern }: Reference): Chunk[] {
    if (kind === 'sls') return this.#inFile(pattern, new Set())
    const fits = (chunk: Chunk) => kind === 'id' || chunk.module === kind
    if (!hasWildcard(pattern)) return (this.#byWord.get(pattern) ?? []).filter(fits)
    const glob = globToRegExp(pattern)
    const matches = (word: string) => word === pattern || glob.test(word)
    return this.chunks.filter((chunk) => fits(chunk) && (matches(chunk.id) || matches(chunk.name)))
  }

  /** A file that only includes others stands for them. */
  #inFile(pattern: string, seen: Set<string>): Chunk[] {
    if (seen.has(pattern)) return []
    seen.add(pattern)
    const glob = globToRegExp(pattern)
    const own = this.chunks.filter(({ sls }) => glob.test(sls))
    return own.length > 0 ? own : (this.#includes.get(pattern) ?? []).flatMap((name) => this.#inFile(name, seen))
  }
}
