// A host that serves itself, as under `muster call --local`, or a master that compiles a pillar.
import { MusterError } from '../base/errors.ts'
import type { Log } from '../base/log.ts'
import type { Settings } from '../config/settings.ts'
import type { FileClient } from '../protocol/files.ts'
import type { Revision } from '../protocol/revision.ts'
import { Backends } from './backends.ts'
import type { Environments } from './environment.ts'
import { gitSourcesOf } from './git-sources.ts'

interface Reader {
  settings: Settings
  log: Log
  files: FileClient
}

/** Keyed by the file client, since each job has its own. */
const revisions = new WeakMap<FileClient, Promise<Revision | null>>()

/** The revision of this host's own remotes that a job reads. Its first use fixes it. */
export function ownRevision(reader: Reader): Promise<Revision | null> {
  const revision = revisions.get(reader.files) ?? newest(reader)
  revisions.set(reader.files, revision)
  return revision
}

async function newest({ settings, log }: Reader): Promise<Revision | null> {
  const git = gitSourcesOf(settings)
  await git?.loaded
  if (git && !git.isPolled) for (const failure of await git.update()) log.warn({}, failure)
  return git?.current() ?? null
}

export function ownEnvironments(reader: Reader): Environments {
  const backends = new Backends(reader.settings)
  return {
    environments: async () => backends.environments(await ownRevision(reader)),
    environment: async (env) => backends.environment(env, await ownRevision(reader)),
  }
}

export function localFiles(settings: Settings, log: Log, revision?: Revision | null): FileClient {
  const needsMaster = () =>
    Promise.reject(new MusterError('unavailable', 'this function needs a master. Call it without --local.'))
  const find = async (path: string, saltenv: string) => (await own.environment(saltenv)).find(path)
  const files: FileClient = {
    environments: () => own.environments(),
    list: async (saltenv, folder = '') => (await own.environment(saltenv)).list(folder),
    hash: find,
    fetch: find,
    fetchSent: needsMaster,
    push: needsMaster,
  }
  const own = ownEnvironments({ settings, log, files })
  if (revision !== undefined) revisions.set(files, Promise.resolve(revision))
  return files
}
