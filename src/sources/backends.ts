// What `salt://` names on the host that serves it: `file_roots` and the git remotes, in the order of `fileserver_backend`.
import { join } from 'node:path'
import type { Settings } from '../config/settings.ts'
import type { Revision } from '../protocol/revision.ts'
import { type Environment, environmentIn, layered } from './environment.ts'
import { gitSourcesOf, type PinnedRemote } from './git-sources.ts'
import { Roots } from './roots.ts'

export class Backends {
  readonly #settings: Settings
  readonly #rootsBySetting = new WeakMap<Settings['fileRoots'], Roots>()
  readonly #pinned = new WeakMap<Revision, PinnedRemote[]>()

  constructor(settings: Settings) {
    this.#settings = settings
  }

  /** A reload of the config replaces `file_roots`. */
  get #roots(): Roots {
    const { fileRoots } = this.#settings
    const roots = this.#rootsBySetting.get(fileRoots) ?? new Roots(fileRoots)
    this.#rootsBySetting.set(fileRoots, roots)
    return roots
  }

  /** `revision` is null where there are no remotes. */
  environments(revision: Revision | null, backends = this.#settings.states.sources.backends): string[] {
    const fromGit = () => this.#remotes(revision).flatMap(({ environments }) => environments)
    const baseFirst = (names: string[]) => [...names.filter((name) => name === 'base'), ...names]
    return [
      ...new Set(backends.flatMap((each) => (each === 'git' ? baseFirst(fromGit()) : this.#roots.environments()))),
    ]
  }

  environment(env: string, revision: Revision | null, backends = this.#settings.states.sources.backends): Environment {
    const { fileRoots, states } = this.#settings
    const layers = backends.flatMap((each) =>
      each === 'git'
        ? this.#remotes(revision).flatMap((remote) => remote.environment(env) ?? [])
        : environmentIn(this.#roots, env),
    )
    // As in Salt, a pattern is tried on the path within the environment, and on the path on the disk.
    const folders = ['/', ...(fileRoots.get(env) ?? [])]
    const spellings = (path: string) => [path, ...folders.map((folder) => join(folder, path))]
    return layered(layers, (path) =>
      states.sources.ignore.some((rule) => spellings(path).some((each) => rule.test(each))),
    )
  }

  #remotes(revision: Revision | null): PinnedRemote[] {
    const git = gitSourcesOf(this.#settings)
    if (!git || !revision) return []
    const remotes =
      this.#pinned.get(revision) ?? this.#settings.states.sources.gitfs.map((each) => git.pinned(revision, each))
    this.#pinned.set(revision, remotes)
    return remotes
  }
}
