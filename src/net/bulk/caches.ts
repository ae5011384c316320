import { existsSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import { limits } from '../../base/limits.ts'
import { makeDirectories } from '../../os/files/directories.ts'
import { Cache } from './cache.ts'

export interface Caches {
  /** What this host has fetched for its own jobs. */
  own: Cache
  /** The ciphertext that a relay carries for others. */
  sealed: Cache
  /** Plain text for minions that predate sealing, kept just long enough to spare the link during their upgrade. */
  unsealed: Cache
}

export async function openCaches(dataDir: string, carries: boolean): Promise<Caches> {
  const [own, carried] = [join(dataDir, 'cache'), join(dataDir, 'carried')]
  // Without this folder, the relay last ran a release that kept others' files among its own, in plain text.
  if (carries && !existsSync(carried)) {
    await rm(own, { recursive: true, force: true })
    await makeDirectories(carried, 0o700)
  }
  return {
    own: new Cache(own),
    sealed: new Cache(join(carried, 'sealed')),
    unsealed: new Cache(join(carried, 'unsealed'), limits.fileCacheMaxBytes, limits.unsealedCacheMaxAgeMs),
  }
}
