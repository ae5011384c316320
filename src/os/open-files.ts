import { readFileSync } from 'node:fs'

/** How many files and sockets this process may have open. Infinite on a system that does not say. */
export function openFilesMax(): number {
  try {
    return Number(/^Max open files +(\d+)/m.exec(readFileSync('/proc/self/limits', 'utf8'))?.[1] ?? Infinity)
  } catch {
    return Infinity
  }
}
