// On a master with git remotes: polls them, pins each job to a revision, and finds that revision for its minions.

import { sleep } from '../../base/clock.ts'
import { Condition } from '../../base/condition.ts'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { GitRemote } from '../../config/source-settings.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { GitRevisions } from '../../net/bulk/bulk.ts'
import type { Call } from '../../protocol/job.ts'
import type { Key } from '../../protocol/names.ts'
import type { Pin, Revision } from '../../protocol/revision.ts'
import type { GitSources } from '../../sources/git-sources.ts'
import { rowKey } from '../../store/tables.ts'

type Services = Pick<AgentContext, 'clock' | 'log' | 'membership' | 'tables'>

/** Waits for a job's row, since its minions may ask before its issuer has replicated it to this master. */
const REPLICATION_WAITS_MS = [100, 400, 1500]

export class Revisions implements GitRevisions {
  readonly git: GitSources
  readonly #host: Services
  /** The revisions that this master has recently given out as its newest, by id, oldest first. */
  readonly #recent = new Map<string, { revision: Revision; givenAtMs: number }>()
  readonly #tried: Condition
  readonly #untried: Set<GitRemote>
  /** The revision last read from a job's record. A rollout asks for the same one thousands of times. */
  #ofJob: { jid: string; revision: Revision } | undefined

  constructor(host: Services, git: GitSources, stopped: AbortSignal) {
    this.#host = host
    this.git = git
    this.#tried = new Condition(host.clock)
    this.#untried = new Set(git.remotes)
    git.isPolled = true
    stopped.addEventListener('abort', () => git.stop())
    for (const remote of git.remotes) void this.#poll(remote, stopped)
  }

  warnings(): string[] {
    return this.git.warnings()
  }

  /** The revision to pin a new job to. A ping gets none, so that it need not wait for a first fetch. */
  async forJob(calls: Call[], signal: AbortSignal): Promise<Revision | null> {
    return calls.every(({ fun }) => fun === 'test.ping') ? null : this.newest(signal)
  }

  /** On a first start, this waits a while for the remotes that have never been fetched. */
  async newest(signal: AbortSignal): Promise<Revision> {
    const { git } = this
    await git.loaded
    const isReady = () => this.#untried.size === 0 || git.current().remotes.every(({ commits }) => commits)
    await this.#tried.until(isReady, limits.gitWaitMaxMs, signal)
    signal.throwIfAborted()
    const revision = git.current()
    this.#recent.delete(revision.id)
    this.#recent.set(revision.id, { revision, givenAtMs: this.#host.clock.now() })
    const [oldest] = this.#recent.keys()
    if (oldest && this.#recent.size > limits.gitRevisionsMax) this.#recent.delete(oldest)
    return revision
  }

  /** Only an open job's target may read a revision older than `gitUnusedMaxMs`: history may hold old secrets. */
  async find(pin: Pin | undefined, reader: Key, signal: AbortSignal): Promise<Revision> {
    if (!pin) return this.newest(signal)
    const { clock, membership } = this.#host
    await this.git.loaded
    if (this.git.current().id === pin.revision) return this.newest(signal)
    const recent = this.#recent.get(pin.revision)
    if (recent && clock.now() - recent.givenAtMs < limits.gitUnusedMaxMs) return recent.revision
    const recorded = pin.jid === null ? null : await this.#recorded(pin.jid, reader)
    if (recorded?.id === pin.revision) return recorded
    throw new MusterError(
      'unavailable',
      `Master ${membership.idOf(membership.key)} does not know the git revision ${pin.revision}, with which this run began. Run it again.`,
    )
  }

  async #recorded(jid: string, reader: Key): Promise<Revision | null> {
    const { tables, membership, clock } = this.#host
    const readRow = () => tables.rows.get(rowKey(jid, membership.idOf(reader)))
    let row = await readRow()
    for (const waitMs of REPLICATION_WAITS_MS) row ??= await sleep(clock, waitMs).then(readRow)
    if (row?.key !== reader || !row.open) return null
    const revision = this.#ofJob?.jid === jid ? this.#ofJob.revision : (await tables.jobs.get(jid))?.git
    if (revision) this.#ofJob = { jid, revision }
    return revision ?? null
  }

  async #poll(remote: GitRemote, stopped: AbortSignal): Promise<void> {
    const { clock, log } = this.#host
    for (let wasFailing = false; !stopped.aborted; await sleep(clock, remote.updateIntervalMs)) {
      const [failure] = await this.git.update([remote])
      if (stopped.aborted) return
      if (failure && !wasFailing) log.warn({ remote: remote.name }, failure)
      if (!failure && wasFailing) log.info({ remote: remote.name }, 'a git remote is fetched again')
      wasFailing = failure !== undefined
      this.#untried.delete(remote)
      this.#tried.notify()
    }
  }
}
