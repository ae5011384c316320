// Commits checked out as folders. Each is written on its first read, never changes, and is deleted when long unused.
import { mkdtemp, readdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { MusterError } from '../base/errors.ts'
import { limits } from '../base/limits.ts'
import { makeDirectories } from '../os/files/directories.ts'
import { sendSignal } from '../os/processes/process.ts'
import type { GitMirror } from './git-mirror.ts'
import { Roots } from './roots.ts'

/** The one environment of a checkout's roots. */
export const CHECKOUT = 'the repository'

interface Checkout {
  made: Promise<{ folder: string; roots: Roots }>
  usedAtMs: number
}

const remove = (path: string) => rm(path, { recursive: true, force: true })

export class GitCheckouts {
  readonly #dir: string
  readonly #checkouts = new Map<string, Checkout>()
  /** By commit: the fetch of one that this host lacked. Callers share it while it runs, and for a moment after. */
  readonly #catchUps = new Map<string, Promise<unknown>>()
  readonly #cleared: Promise<void>

  /** Checkouts are not synced, so each process makes its own: `call --local` may run beside the agent. */
  constructor(parent: string) {
    this.#dir = join(parent, String(process.pid))
    this.#cleared = (async () => {
      for (const name of await readdir(parent))
        if (Number(name) === process.pid || (Number(name) > 0 && !sendSignal(Number(name), 0)))
          await remove(join(parent, name))
    })().catch(() => {})
  }

  /** The commit's files are the only root, so no link leads out of the repository. */
  async open(mirror: GitMirror, commit: string): Promise<Roots> {
    const checkout = this.#checkouts.get(commit) ?? { made: this.#make(mirror, commit), usedAtMs: 0 }
    checkout.usedAtMs = performance.now()
    this.#checkouts.set(commit, checkout)
    try {
      return (await checkout.made).roots
    } catch (error) {
      this.#checkouts.delete(commit)
      throw error
    }
  }

  async trim(): Promise<void> {
    for (const [commit, { made, usedAtMs }] of this.#checkouts) {
      if (performance.now() - usedAtMs < limits.gitUnusedMaxMs) continue
      this.#checkouts.delete(commit)
      await made.then(({ folder }) => remove(folder)).catch(() => {})
    }
  }

  async #make(mirror: GitMirror, commit: string): Checkout['made'] {
    if (!(await mirror.has(commit))) await this.#catchUp(mirror, commit)
    await this.#cleared
    await makeDirectories(this.#dir, 0o700)
    const folder = await mkdtemp(join(this.#dir, `${commit}-`))
    try {
      await mirror.checkOut(commit, folder)
    } catch (error) {
      await remove(folder)
      throw error
    }
    return { folder, roots: new Roots(new Map([[CHECKOUT, [folder]]])) }
  }

  async #catchUp(mirror: GitMirror, commit: string): Promise<void> {
    if (!this.#catchUps.has(commit)) {
      const [fetched, timeUp] = [mirror.catchUp(commit), setTimeout(limits.gitWaitMaxMs, null, { ref: false })]
      this.#catchUps.set(commit, Promise.race([fetched, timeUp]))
      void Promise.all([fetched, timeUp]).then(() => this.#catchUps.delete(commit))
    }
    await this.#catchUps.get(commit)
    if (await mirror.has(commit)) return
    const cause = mirror.failure ?? 'the remote did not give it'
    throw new MusterError('unavailable', `Commit ${commit} of ${mirror.url} cannot be fetched: ${cause}`)
  }
}
