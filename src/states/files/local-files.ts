import { MusterError } from '../../core/errors.ts'
import type { FileClient } from '../../core/files.ts'
import { Roots } from './roots.ts'

/** Serves this host's own folders, as `muster call --local` does. */
export function localFiles(folders: ReadonlyMap<string, string[]>): FileClient {
  const roots = new Roots(folders)
  const needsMaster = () =>
    Promise.reject(new MusterError('unavailable', 'this function needs a master. Call it without --local.'))
  return {
    environments: async () => roots.environments(),
    list: (saltenv, folder) => roots.list(saltenv, folder),
    hash: (path, saltenv) => roots.find(path, saltenv),
    fetch: (path, saltenv) => roots.find(path, saltenv),
    fetchSent: needsMaster,
    push: needsMaster,
  }
}
