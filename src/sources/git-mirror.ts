// This host's mirror of one repository. It is kept across restarts, so it serves while the remote is down.
import { existsSync } from 'node:fs'
import { readdir, rm, stat, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { messageOf } from '../base/errors.ts'
import { limits } from '../base/limits.ts'
import { oneAtATime } from '../base/one-at-a-time.ts'
import type { GitAccess } from '../config/source-settings.ts'
import { makeDirectories } from '../os/files/directories.ts'
import { GitCommand } from './git-command.ts'

/** By full name, such as `refs/heads/main`. A commit that the config names stands under its own abbreviation. */
export type Refs = ReadonlyMap<string, string>

const REFSPECS = ['+refs/heads/*:refs/heads/*', '+refs/tags/*:refs/tags/*']
/** Files are served as they were committed, whatever the repository's own attributes ask. */
const ATTRIBUTES = '* -text -ident -filter -working-tree-encoding\n'

export class GitMirror {
  readonly url: string
  /** Null until there is a copy. */
  refs: Refs | null = null
  fetchedAtMs: number | null = null
  /** Why the last fetch failed. */
  failure: string | null = null
  readonly #dir: string
  readonly #git: GitCommand
  readonly #namedCommits: string[]
  #nextUpdate: Promise<void> | undefined

  constructor(dir: string, access: GitAccess, namedCommits: string[], signal: AbortSignal) {
    this.url = access.url
    this.#dir = dir
    this.#git = new GitCommand(dir, access, signal)
    this.#namedCommits = namedCommits
  }

  /** Loads the mirror that an earlier run left. Never rejects. */
  async load(): Promise<void> {
    const marker = await stat(join(this.#dir, 'fetched')).catch(() => null)
    this.refs = marker && (await this.#readRefs().catch(() => null))
    this.fetchedAtMs = this.refs && (marker?.mtimeMs ?? null)
  }

  /** Resolves after a fetch that began after the call. Never rejects: see `failure`. */
  update(): Promise<void> {
    this.#nextUpdate ??= oneAtATime(this.#dir, async () => {
      this.#nextUpdate = undefined
      try {
        await this.#fetch()
        this.failure = null
      } catch (error) {
        this.failure = messageOf(error)
        await this.#dropStaleLocks().catch(() => {})
      }
    })
    return this.#nextUpdate
  }

  async has(commit: string): Promise<boolean> {
    return (await this.#resolve(commit)) !== null
  }

  /** Fetches a commit that another master has seen, by its id if its branch has been rewritten since. */
  async catchUp(commit: string): Promise<void> {
    await this.update()
    if (this.failure === null && !(await this.has(commit)))
      await oneAtATime(this.#dir, () => this.#git.fetch([`${commit}:${keptRef(commit)}`])).catch(() => {})
  }

  /** Writes a commit's files into an empty folder. Git refuses paths that leave it, or that lead through a link. */
  async checkOut(commit: string, folder: string): Promise<void> {
    const index = `${folder}.index`
    const options = { cwd: folder, env: { GIT_INDEX_FILE: index } }
    await this.#git
      .run([`--work-tree=${folder}`, 'read-tree', '--reset', '-u', '--no-recurse-submodules', commit], options)
      .finally(() => rm(index, { force: true }))
  }

  async #fetch(): Promise<void> {
    const attributes = join(this.#dir, 'info', 'attributes')
    if (!existsSync(attributes)) {
      this.refs = null
      this.fetchedAtMs = null
      await makeDirectories(join(this.#dir, 'info'), 0o700)
      await this.#git.run(['init', '--quiet', '--bare', '--template='])
      await writeFile(attributes, ATTRIBUTES)
    }
    await this.#git.fetch(REFSPECS)
    const [before, now] = [this.refs, await this.#readRefs()]
    const current = new Set(now.values())
    const replaced = new Set([...(before?.values() ?? [])].filter((commit) => !current.has(commit)))
    if (replaced.size > 0) await this.#keep(replaced)
    await writeFile(join(this.#dir, 'fetched'), `${new Date().toISOString()}\n`)
    this.refs = now
    this.fetchedAtMs = Date.now()
    if (replaced.size > 0) await this.#git.run(['gc', '--auto', '--quiet'])
  }

  /** Keeps a ref to each commit for as long as a job can be open, since a job may read one that has left its branch. */
  async #keep(commits: Set<string>): Promise<void> {
    const kept = await this.#git.run(['for-each-ref', '--format=%(refname)', 'refs/kept'])
    const expired = kept.filter(
      (ref) => Date.now() - Number.parseInt(ref.slice('refs/kept/'.length), 10) > limits.openJobMaxAgeMs,
    )
    const orders = [
      ...[...commits].map((commit) => `update ${keptRef(commit)} ${commit}\n`),
      ...expired.map((ref) => `delete ${ref}\n`),
    ]
    await this.#git.run(['update-ref', '--stdin'], { stdin: orders.join('') })
  }

  async #readRefs(): Promise<Refs> {
    const format = '--format=%(refname) %(objecttype) %(objectname) %(*objecttype) %(*objectname)'
    const refs = new Map<string, string>()
    for (const line of await this.#git.run(['for-each-ref', format, 'refs/heads', 'refs/tags'])) {
      const [name = '', type, id, taggedType, tagged] = line.split(' ')
      const commit = type === 'commit' ? id : taggedType === 'commit' ? tagged : undefined
      if (commit) refs.set(name, commit)
    }
    for (const named of this.#namedCommits) {
      const commit = await this.#resolve(named)
      if (commit) refs.set(named, commit)
    }
    return refs
  }

  async #resolve(hex: string): Promise<string | null> {
    const [commit] = await this.#git.run(['rev-parse', '--verify', '--quiet', `${hex}^{commit}`]).catch(() => [])
    return commit ?? null
  }

  /** A killed git leaves lock files, on which every later fetch would fail. */
  async #dropStaleLocks(): Promise<void> {
    const names = await readdir(this.#dir, { recursive: true })
    for (const lock of names.filter((name) => name.endsWith('.lock')).map((name) => join(this.#dir, name)))
      if (Date.now() - (await stat(lock)).mtimeMs > limits.gitCommandMaxMs) await rm(lock)
  }
}

function keptRef(commit: string): string {
  return `refs/kept/${Date.now()}-${commit}`
}
