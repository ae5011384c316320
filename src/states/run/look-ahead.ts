// Asks a master about a run's coming `salt://` sources in one request, which saves a round trip for each.

import { limits } from '../../base/limits.ts'
import { parseSaltUrl } from '../../protocol/files.ts'
import { str } from '../../value/python-text.ts'
import type { Chunk } from '../compile/chunk.ts'
import type { Tree } from '../tree.ts'

/** An answer older than this is asked for again, so that an edit on the master shows in a long run. */
const FRESH_MS = 5000

export class LookAhead {
  readonly #tree: Tree
  /** By environment: the sources that no state has read yet, in the order of their states. */
  readonly #coming = new Map<string, Set<string>>()
  /** By environment, then by path: where this host holds a source. Null if it must be fetched, or is not there. */
  readonly #held = new Map<string, { untilMs: number; paths: Map<string, string | null> }>()
  #reach: number = limits.surveyMaxFiles

  constructor(tree: Tree, chunks: Chunk[]) {
    this.#tree = tree
    for (const { args, env } of chunks) {
      for (const url of [args.get('source') ?? []].flat()) {
        const file = typeof url === 'string' && parseSaltUrl(url, str(args.get('saltenv') ?? env))
        if (file) this.#coming.set(file.saltenv, (this.#coming.get(file.saltenv) ?? new Set<string>()).add(file.path))
      }
    }
  }

  /** As `Tree.locate`. */
  async locate(env: string, path: string): Promise<string | null> {
    const coming = this.#coming.get(env)
    if (coming?.delete(path) && this.#tree.held && !this.#answers(env)?.has(path)) {
      const asked = [path]
      for (const next of coming) {
        if (asked.length >= this.#reach) break
        asked.push(next)
      }
      this.#reach = Math.min(2 * this.#reach, limits.surveyMaxFiles)
      if (asked.length > 1) {
        const untilMs = performance.now() + FRESH_MS
        // A later state's bad source must not fail this one, so after a failure each state asks for its own.
        const paths = await this.#tree.held(env, asked).catch(() => coming.clear())
        if (paths) this.#held.set(env, { untilMs, paths })
      }
    }
    return this.#answers(env)?.get(path) ?? this.#tree.locate(env, path)
  }

  /** Call after a state has made a change, which may have been to the tree itself. It also shortens the look-ahead. */
  doubt(): void {
    this.#held.clear()
    this.#reach = 1
  }

  #answers(env: string): Map<string, string | null> | undefined {
    const held = this.#held.get(env)
    return held && performance.now() < held.untilMs ? held.paths : undefined
  }
}
