import { statSync } from 'node:fs'
import { readdir, rm, stat } from 'node:fs/promises'
import { type Chunks, chunksOf, writeDurably } from '../../os/files/content.ts'

/** All that a cache does to files. The seeded simulation has its own. */
export interface CacheFiles {
  names(dir: string): Promise<string[]>
  stat(path: string): Promise<{ size: number; mtimeMs: number } | null>
  /** Changes whenever the file does. Null if there is none. */
  stampOf(path: string): string | null
  read(path: string, signal?: AbortSignal): Chunks
  /** The file appears whole or not at all. */
  write(path: string, chunks: Chunks): Promise<void>
  remove(path: string): Promise<void>
}

export const realFiles: CacheFiles = {
  names: (dir) => readdir(dir).catch(() => []),
  stat: (path) => stat(path).catch(() => null),
  // Synchronous: a state run asks for hundreds at once, and the thread pool would cost more than the call.
  stampOf(path) {
    try {
      const { ino, size, ctimeNs } = statSync(path, { bigint: true })
      return [ino, size, ctimeNs].join()
    } catch {
      return null
    }
  },
  read: chunksOf,
  write: writeDurably,
  // Windows cannot delete a file that is being read. The next start counts it again.
  remove: (path) => rm(path, { force: true }).catch(() => {}),
}
