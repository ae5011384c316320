import { sleep } from '../../base/clock.ts'
import { formatDuration } from '../../base/duration.ts'
import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Job, Progress } from '../../protocol/history.ts'
import { retryKey, rowKey } from '../../store/tables.ts'
import type { MasterHooks } from './hooks.ts'
import type { Issuer } from './issuer.ts'
import type { JobStore } from './job-store.ts'

type Services = Pick<
  AgentContext,
  'bulk' | 'clock' | 'journal' | 'links' | 'log' | 'membership' | 'settings' | 'tables'
>

const SWEEP_EVERY_MS = 10_000
/** This long after the start, the newest records are read once, to find damage before anything needs them. */
const PROBE_AFTER_MS = 200

/**
 * Deletes the oldest jobs once they ended long enough ago, or the history is past its size. An open job is spared, and
 * so is one that a returner has yet to write, while there is room.
 */
export class Retention {
  readonly #host: Services
  readonly #jobStore: JobStore
  readonly #issuer: Issuer
  readonly #hooks: MasterHooks
  #measured = false
  #failure: string | null = null

  constructor(host: Services, jobStore: JobStore, issuer: Issuer, hooks: MasterHooks) {
    this.#host = host
    this.#jobStore = jobStore
    this.#issuer = issuer
    this.#hooks = hooks
  }

  async run(): Promise<void> {
    const { clock, links, log, settings, tables } = this.#host
    await sleep(clock, PROBE_AFTER_MS)
    for (const probe of tables.damage?.probes ?? []) if (!links.closed) await probe().catch(() => {})
    while (!links.closed) {
      await sleep(clock, Math.min(SWEEP_EVERY_MS, Math.max(1000, settings.retentionMs)))
      const failure = await this.sweep().then(() => null, messageOf)
      if (failure && !this.#failure && !links.closed) log.warn({ cause: failure }, 'cannot prune the history')
      this.#failure = failure
    }
  }

  warnings(): string[] {
    return this.#failure && !this.#host.journal.failure ? [`the history cannot be pruned: ${this.#failure}`] : []
  }

  async sweep(): Promise<void> {
    const { tables, settings, clock } = this.#host
    if (!this.#measured) await this.#measure()
    let newestDeleted: string | undefined
    for await (const [jid, job] of tables.jobs.entries()) {
      const ageMs = clock.wall() - job.submittedAtMs
      const bytes = this.#jobStore.bytes + (this.#host.bulk?.results?.bytes ?? 0)
      if (ageMs <= settings.retentionMs && bytes <= settings.retentionMaxBytes) break
      const progress = await tables.progress.get(jid)
      // Even a history that is past its size lets whoever reads a job that has just ended finish.
      const keepMs = Math.min(
        settings.retentionMs,
        bytes > settings.retentionMaxBytes ? SWEEP_EVERY_MS : Number.POSITIVE_INFINITY,
      )
      if (this.#isOpen(job, progress, ageMs) || clock.wall() - (progress?.storedAtMs ?? job.submittedAtMs) < keepMs)
        continue
      // While an earlier job of its family can still be retried, this retry is needed to say which hosts to leave out.
      if (job.retry && (await tables.jobs.getMany([job.retry.first, ...job.retry.after])).some(Boolean)) continue
      if ((await this.#hooks.isNeeded(job)) && bytes <= settings.retentionMaxBytes) continue
      this.#hooks.forfeit(job)
      await this.#jobStore.exclusively(() => this.#delete(job))
      this.#jobStore.bytes -= progress?.bytes ?? 0
      newestDeleted = jid
    }
    if (newestDeleted !== undefined) await this.#trimFeeds(newestDeleted)
    await this.#hooks.prune()
  }

  async #measure(): Promise<void> {
    let bytes = 0
    for await (const page of this.#host.tables.progress.pages())
      for (const [, progress] of page) bytes += progress.bytes
    this.#jobStore.bytes = bytes
    this.#measured = true
  }

  /** Also gives up a job that has been open for too long, which a later sweep then deletes. */
  #isOpen(job: Job, progress: Progress | undefined, ageMs: number): boolean {
    const overdue = ageMs > limits.openJobMaxAgeMs + (job.deliverWithinMs ?? 0)
    const reason = `it was not heard within ${formatDuration(limits.openJobMaxAgeMs)}`
    if (this.#issuer.steer(job.jid, (dispatch, nowMs) => overdue && dispatch.giveUp(() => reason, nowMs))) return true
    return progress?.open === true && !overdue && this.#host.membership.grant(job.issuer) !== undefined
  }

  /** The job itself goes last, so that a deletion which is cut short is finished by the next sweep. */
  async #delete({ jid, retry }: Job): Promise<void> {
    const { tables, journal } = this.#host
    for await (const rows of this.#jobStore.rows(jid))
      await journal.commit(
        rows.map(({ id }) => tables.rows.delete(rowKey(jid, id))),
        false,
      )
    await this.#host.bulk?.results?.delete(jid)
    if (retry) await journal.commit([tables.retries.delete(retryKey(retry.first, jid))], false)
    await journal.commit(
      [tables.arguments.delete(jid), tables.open.delete(jid), tables.progress.delete(jid), tables.jobs.delete(jid)],
      false,
    )
  }

  async #trimFeeds(newestDeleted: string): Promise<void> {
    const { tables, journal } = this.#host
    for (const origin of this.#jobStore.serials.keys()) {
      for await (const page of tables.feed.pages({ under: `${origin}/` })) {
        const old = page.filter(([, { jid }]) => jid <= newestDeleted)
        const kept = await tables.progress.getMany(old.map(([, { jid }]) => jid))
        await journal.commit(
          old.filter((_, at) => !kept[at]).map(([key]) => tables.feed.delete(key)),
          false,
        )
        if (old.length === 0) break
      }
    }
  }
}
