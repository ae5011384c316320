// The folder `damaged` in the data directory.
import { existsSync } from 'node:fs'
import { mkdir, readdir, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { Quarantine } from './damage.ts'

export function quarantineIn(dataDir: string): Quarantine {
  const dir = join(dataDir, 'damaged')
  return {
    pathOf: (name) => join(dir, name),
    names: () => readdir(dir).catch(() => []),
    has: (name) => existsSync(join(dir, name)),
    async keep(name, bytes) {
      await mkdir(dir, { recursive: true, mode: 0o700 })
      await writeFile(join(dir, name), bytes, { mode: 0o600, flush: true })
    },
  }
}
