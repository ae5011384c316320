// All of a host's git remotes: their mirrors, and the revision that those make up together.
import { createHash } from 'node:crypto'
import { join } from 'node:path'
import { formatAgo } from '../base/duration.ts'
import { MusterError } from '../base/errors.ts'
import { limits } from '../base/limits.ts'
import type { Settings } from '../config/settings.ts'
import { type GitRemote, gitRemotes } from '../config/source-settings.ts'
import type { Revision } from '../protocol/revision.ts'
import { type Environment, mounted } from './environment.ts'
import { CHECKOUT, GitCheckouts } from './git-checkouts.ts'
import { ANY_OTHER, commitsOf, isExposed, namedCommits } from './git-environments.ts'
import { GitMirror, type Refs } from './git-mirror.ts'

const digest = (text: string) => createHash('sha256').update(text).digest('hex').slice(0, 16)

/** A remote as one revision has it. */
export interface PinnedRemote {
  environments: string[]
  /** Null if the remote has nothing for that environment. */
  environment(env: string): Environment | null
}

export class GitSources {
  readonly loaded: Promise<unknown>
  /** Set by a master, which fetches on a timer. Any other host fetches for each run. */
  isPolled = false
  readonly #mirrors = new Map<GitRemote, GitMirror>()
  readonly #checkouts: GitCheckouts
  readonly #gitfs: GitRemote[]
  readonly #stopped = new AbortController()
  #current: { refs: (Refs | null)[]; revision: Revision } | undefined

  constructor({ dataDir, states: { sources } }: Settings) {
    const remotes = gitRemotes(sources)
    const byAccess = new Map<string, GitMirror>()
    for (const remote of remotes) {
      const { access } = remote
      const name = digest(
        JSON.stringify([access.url, access.login?.password ? access.login.user : '', access.sshKey?.file]),
      )
      const commits = remotes.filter((other) => other.access.url === access.url).flatMap(namedCommits)
      const mirror =
        byAccess.get(name) ?? new GitMirror(join(dataDir, 'git', name), access, commits, this.#stopped.signal)
      byAccess.set(name, mirror)
      this.#mirrors.set(remote, mirror)
    }
    this.#gitfs = sources.gitfs
    this.#checkouts = new GitCheckouts(join(dataDir, 'git', 'checkouts'))
    this.loaded = Promise.all([...byAccess.values()].map((mirror) => mirror.load()))
  }

  get remotes(): GitRemote[] {
    return [...this.#mirrors.keys()]
  }

  stop(): void {
    this.#stopped.abort()
  }

  /** Fetches these remotes, and says what is wrong with them. Never rejects. */
  async update(remotes = this.remotes): Promise<string[]> {
    await this.loaded
    await Promise.all([...new Set(remotes.map((remote) => this.#mirrors.get(remote)))].map((each) => each?.update()))
    await this.#checkouts.trim()
    return this.failures(remotes)
  }

  /** The revision that the mirrors hold now. */
  current(): Revision {
    const refs = [...this.#mirrors.values()].map((mirror) => mirror.refs)
    if (this.#current?.refs.every((each, index) => each === refs[index])) return this.#current.revision
    const remotes = [...this.#mirrors].map(([remote, mirror]) => {
      const commits = mirror.refs && commitsOf(remote, mirror.refs)
      return { name: remote.name, commits: commits && commits.length <= limits.gitEnvironmentsMax ? commits : null }
    })
    this.#current = { refs, revision: { id: digest(JSON.stringify(remotes)), remotes } }
    return this.#current.revision
  }

  failures(remotes = this.remotes): string[] {
    return [...new Set(remotes.flatMap((remote) => this.#failure(remote) ?? []))]
  }

  /** The failures, and the likeliest mistake: a repository whose first branch has another name. */
  warnings(): string[] {
    const baseless = this.#gitfs.filter((remote) => {
      const commits = this.#commitsIn(this.current(), remote)
      return isExposed(remote, 'base') && commits && !commits.some(([env]) => env === 'base' || env === ANY_OTHER)
    })
    const missing = ({ name, base }: GitRemote) =>
      `git remote ${name} has no '${base}', so it gives the environment base nothing. Name its branch in gitfs_base.`
    return [...this.failures(), ...baseless.map(missing)]
  }

  /** Throws if the revision lacks the remote, which must not read as a remote with no files. */
  pinned(revision: Revision, remote: GitRemote): PinnedRemote {
    const mirror = this.#mirrors.get(remote)
    const listed = this.#commitsIn(revision, remote)
    if (listed === undefined || !mirror || revision.remotes.length !== this.#mirrors.size)
      throw new MusterError(
        'unavailable',
        'The job was submitted with other git remotes than this master has. Give every master the same, and run it again.',
      )
    if (listed === null)
      throw new MusterError(
        'unavailable',
        this.#failure(remote) ?? `git remote ${remote.name} had yet to be fetched when the job began. Run it again.`,
      )
    const commits = new Map(listed)
    return {
      environments: [...commits.keys()].filter((env) => env !== ANY_OTHER),
      environment: (env) => {
        const commit = commits.get(env) ?? commits.get(ANY_OTHER)
        if (!commit || !isExposed(remote, env)) return null
        const { root = remote.root, mountpoint = remote.mountpoint } = remote.environments.get(env) ?? {}
        return mounted(() => this.#checkouts.open(mirror, commit), CHECKOUT, { root, mountpoint })
      },
    }
  }

  #commitsIn(revision: Revision, remote: GitRemote) {
    return revision.remotes.find(({ name }) => name === remote.name)?.commits
  }

  #failure(remote: GitRemote): string | null {
    const { url, refs, failure, fetchedAtMs } = this.#mirrors.get(remote) ?? {}
    if (refs && this.#commitsIn(this.current(), remote) === null)
      return `git remote ${url} has over ${limits.gitEnvironmentsMax} environments, and is not served. Narrow them with gitfs_saltenv_whitelist or gitfs_ref_types.`
    if (!failure) return null
    const state = fetchedAtMs
      ? `so its last good copy, fetched ${formatAgo(Date.now() - fetchedAtMs, Date.now())}, stays in service`
      : 'and there is no earlier copy'
    return `git remote ${url} cannot be fetched, ${state}: ${failure}`
  }
}

const sourcesByConfig = new WeakMap<object, GitSources>()

/** The one set of mirrors that a config has in this process, or null if it names no remote. */
export function gitSourcesOf(settings: Settings): GitSources | null {
  const { sources } = settings.states
  if (gitRemotes(sources).length === 0) return null
  const git = sourcesByConfig.get(sources) ?? new GitSources(settings)
  sourcesByConfig.set(sources, git)
  return git
}
