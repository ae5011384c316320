import { deflateRawSync } from 'node:zlib'
import { Condition } from '../../base/condition.ts'
import { limits } from '../../base/limits.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Act, AuditHead, AuditRecord } from '../../protocol/audit.ts'
import type { Update } from '../../protocol/history.ts'
import type { Key } from '../../protocol/names.ts'
import type { Write } from '../../store/disk.ts'
import { feedKey } from '../../store/tables.ts'
import { auditOptions } from './options.ts'

type Services = Pick<AgentContext, 'clock' | 'journal' | 'log' | 'membership' | 'settings' | 'tables'>

/** Writes this master's audit trail. Records are kept longer than the jobs that they describe. */
export class Audit {
  /** The last record of each master. This master's own head may be a moment ahead of the disk. */
  heads = new Map<Key, AuditHead>()
  /** Notified when records may have reached the disk. */
  readonly grown: Condition
  readonly #host: Services

  constructor(host: Services) {
    this.#host = host
    this.grown = new Condition(host.clock)
  }

  /** The writes that audit a new job. They go in the same batch as the job itself. */
  withNewJob(update: Update): Write[] {
    this.#host.clock.after(0, () => this.grown.notify())
    return this.#writesOf(actOf(update))
  }

  async load(): Promise<void> {
    this.heads = await this.#host.tables.auditHeads.all()
  }

  /** Writes a record at once, without a sync: the next synced write makes it durable. */
  record(act: Act): void {
    const { journal, log } = this.#host
    const { user, action, target, jid } = act
    journal.commit(this.#writesOf(act), false).then(
      () => this.grown.notify(),
      () => log.error({ user: cut(user), action, target: cut(target), jid }, 'cannot store an audit record'),
    )
  }

  /** Deletes each master's oldest records, once they exceed the retention time or the size limit. */
  async prune(): Promise<void> {
    const { tables, journal, clock, settings } = this.#host
    for (const [origin, { totalBytes }] of this.heads) {
      for await (const page of tables.audit.pages({ under: `${origin}/` })) {
        const old = page.filter(
          ([, record]) =>
            clock.wall() - record.atMs > auditOptions.of(settings).retentionMs ||
            totalBytes - record.totalBytes > limits.auditMaxBytes,
        )
        if (old.length === 0) break
        await journal.commit(
          old.map(([key]) => tables.audit.delete(key)),
          false,
        )
      }
    }
  }

  #writesOf(act: Act): Write[] {
    const { clock, membership, tables } = this.#host
    const { key } = membership
    const before = this.heads.get(key) ?? { serial: 0, totalBytes: 0 }
    const atMs = Math.max(0, Math.floor(clock.wall()))
    const told = {
      user: cut(act.user) ?? '',
      action: act.action,
      target: cut(act.target),
      minions: act.minions?.length ? deflateRawSync(act.minions.join('\n'), { level: 1 }) : null,
      jid: act.jid ?? null,
      from: cut(act.from),
      detail: cut(act.detail),
    }
    const head = { serial: Math.max(before.serial + 1, atMs), totalBytes: before.totalBytes + recordBytes(told) }
    const record: AuditRecord = { ...head, ...told, atMs, master: membership.idOf(key), refused: act.refused === true }
    this.heads.set(key, head)
    return [tables.audit.put(feedKey(key, head.serial), record), tables.auditHeads.put(key, head)]
  }
}

/** Roughly the size of a record on the disk. */
export function recordBytes(record: Omit<AuditRecord, keyof AuditHead | 'atMs' | 'master' | 'refused'>): number {
  const { user, action, target, minions, jid, from, detail } = record
  return [user, action, target, minions, jid, from, detail].reduce((sum, part) => sum + (part?.length ?? 0), 200)
}

function cut(text: string | null | undefined): string | null {
  const max = limits.auditTextMaxChars
  return text && text.length > max ? `${text.slice(0, max)}...` : (text ?? null)
}

function actOf({ job, rows }: Update): Act {
  const { jid, user, origin, target, calls } = job
  return {
    user,
    action: 'job.run',
    target: target.expression,
    minions: rows.map(({ id }) => id),
    jid,
    from: origin,
    detail: calls.map(({ fun }) => fun).join(),
  }
}
