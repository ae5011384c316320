// After a restore from a backup or a rollback, gives up the jobs, sessions and tokens that a master may have forgotten.

import { Alarm } from '../../base/clock.ts'
import { Condition } from '../../base/condition.ts'
import { formatTime } from '../../base/duration.ts'
import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { mayEnrol } from '../../fleet/authority.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import { isGenuine } from '../../net/hub/mark-keeper.ts'
import { masterNumberOf, wallMsOf } from '../../protocol/jid.ts'
import type { Key } from '../../protocol/names.ts'
import type { Report, Signed } from '../../protocol/statements.ts'
import type { Mark, Tenancy } from '../../protocol/tenancy.ts'
import type { MasterHooks } from './hooks.ts'
import type { Issuer } from './issuer.ts'
import type { JobStore } from './job-store.ts'
import { lostJobs, RESTORED } from './lost-jobs.ts'
import { MarkSigner } from './mark-signer.ts'

/** More feed entries than a master writes between two marks. */
const SERIAL_MARGIN = 1_000_000
const WARN_FOR_MS = 3_600_000

type Services = Pick<
  AgentContext,
  'clock' | 'journal' | 'log' | 'marks' | 'membership' | 'provenance' | 'random' | 'signatures' | 'tables'
> & { jobStore: JobStore; issuer: Issuer; hooks: MasterHooks }

/** When an event happened, when a minion first tried to send it, and what it is about. */
interface Occasion {
  atMs: number
  triedAtMs?: number
  tag: string
  jid: string | null
}

export class Restoration {
  /** The feed's serials go on from here, past all that this master may have given out, so readers miss nothing. */
  serialFloor = 0
  /** The jobs whose jids are older than this time have been given up. */
  voidMs = 0
  /** Hears that sessions and tokens have become void. */
  onVoid: (() => void) | undefined
  readonly #host: Services
  readonly #marks: MarkSigner
  readonly #decided: Condition
  readonly #trust: Alarm
  /** When this master was last restored or rolled back, on its wall clock, or 0. */
  #atMs = 0
  /** This start, on the wall clock, and as the time of a jid that is past all those on the disk. */
  #start = { wallMs: 0, jidMs: 0 }
  /** The enrolment tokens that the disk held at this start. */
  #tokens: Key[] = []
  #isSure = true
  #found: { text: string; untilMs: number } | undefined

  constructor(host: Services) {
    this.#host = host
    this.#marks = new MarkSigner(host, host.jobStore)
    this.#decided = new Condition(host.clock)
    this.#trust = new Alarm(host.clock, () => this.#decide())
  }

  async load(): Promise<void> {
    const { tables, journal, clock, membership, provenance, random } = this.#host
    const wallMs = Math.floor(clock.wall())
    // A mixed store's newest records would account for every peer's mark, so no peer could reveal the rollback.
    if (provenance === 'mixed')
      await journal.syncEventually([tables.counters.put('restored', wallMs), tables.counters.put('unsettled', 1)])
    const [restored = 0, voidMs = 0, lastJidMs = 0] = await tables.counters.getMany(['restored', 'void', 'jid'])
    const mayBeOld = provenance !== 'untouched' && membership.fleet !== null
    // While the clock is behind, jids are consecutive, so skip some that a forgotten run may have issued.
    const gapMs = mayBeOld ? Buffer.from(random(2)).readUInt16BE() : 0
    this.#atMs = restored
    this.voidMs = Math.max(restored, voidMs)
    this.#start = { wallMs, jidMs: Math.max(this.voidMs, wallMs > lastJidMs ? wallMs : lastJidMs + 1 + gapMs) }
    this.serialFloor = Math.max(this.voidMs, mayBeOld ? wallMs : 0)
    this.#isSure = !mayBeOld || [...membership.roster.members()].every(({ key }) => key === membership.key)
    this.#tokens = membership.fleet ? [...membership.roster.tokens()].map(({ record }) => record.key) : []
    await this.#marks.load()
  }

  /** Call once the history is loaded, before anything is sent. Completes a restore, or waits for the peers' marks. */
  async settle(): Promise<void> {
    const { tables, journal, log, provenance, issuer } = this.#host
    void this.#marks.begin()
    if (await tables.counters.get('unsettled')) {
      this.#isSure = true
      this.voidMs = this.#start.jidMs
      await journal.syncEventually([tables.counters.put('void', this.voidMs)])
      await this.#giveUp(this.#tokens, true)
      if (provenance === 'mixed') this.#announce('its store is a copy that was laid over later files')
      else log.warn({}, 'restored from a backup: open jobs are closed as lost, and its sessions and tokens are void')
    }
    issuer.skipTo(this.#start.jidMs - 1)
    issuer.waitsForPeers = !this.#isSure
    if (!this.#isSure) this.#trust.after(limits.peersWordMaxMs)
  }

  mark(): Mark | undefined {
    const atMs = Math.max(Math.floor(this.#host.clock.wall()), this.#host.issuer.lastJidMs, this.voidMs)
    return this.#marks.current(atMs, this.voidMs)
  }

  /** The fields for each answer to a minion's question about the time. */
  notice(): Pick<Tenancy, 'voidMs' | 'mark'> {
    const mark = this.mark()
    return { voidMs: this.voidMs, ...(mark && { mark }) }
  }

  /** Takes the last mark that a peer had of this master, if any, and detects a rollback from it. */
  hear(peer: Key, mark: Mark | undefined): void {
    const { membership } = this.#host
    if (peer === membership.key) return
    // Within `redialMaxMs` of the first peer, every other live peer has dialled too.
    if (!this.#isSure) this.#trust.after(limits.redialMaxMs)
    if (!mark) return
    const isLost = mark.atMs >= this.voidMs && !this.#marks.accountsFor(mark)
    if ((!isLost && mark.life <= this.#marks.life) || !isGenuine(this.#host, membership.key, mark)) return
    if (isLost) this.#rolledBack(peer, mark)
    void this.#marks.begin(mark.life)
  }

  predates(jid: string): boolean {
    return this.voidMs > 0 && wallMsOf(jid) < this.voidMs
  }

  /** False for an event that this master may have reacted to before a rollback. Waits until that is known. */
  async isNews({ atMs, triedAtMs = atMs, tag, jid }: Occasion, signal: AbortSignal): Promise<boolean> {
    const own = jid !== null && masterNumberOf(jid) === this.#host.membership.self?.master?.number
    const jidMs = own && tag.startsWith('salt/job/') ? wallMsOf(jid) : Number.POSITIVE_INFINITY
    const sinceMs = Math.min(atMs, triedAtMs)
    if (sinceMs < this.#start.wallMs || jidMs < this.#start.jidMs)
      await this.#decided.until(() => this.#isSure, Number.POSITIVE_INFINITY, signal)
    return !signal.aborted && sinceMs >= this.#atMs && jidMs >= this.voidMs
  }

  warnings(): string[] {
    return this.#found && this.#host.clock.now() < this.#found.untilMs ? [this.#found.text] : []
  }

  /** A result that a minion still holds replaces `lost`, and only then is acknowledged. */
  takeLate(issuer: Issuer, signed: Signed, report: Report, via: string[], path: Key[]): void {
    const { tables, membership, log } = this.#host
    const amend = async (): Promise<void> => {
      const job = report.outcome !== 'running' && report.started ? await tables.jobs.get(report.jid) : undefined
      if (job) await issuer.hearTaken(job, membership.idOf(signed.by), signed, report, via)
      issuer.report(signed, report, via, path)
    }
    this.#host.jobStore
      .exclusively(amend)
      .catch((error) => log.warn({ cause: messageOf(error) }, 'cannot take a late result'))
  }

  #decide(): void {
    this.#isSure = true
    this.#trust.clear()
    this.#host.issuer.resume()
    this.#decided.notify()
  }

  #rolledBack(witness: Key, mark: Mark): void {
    const { clock, journal, tables, log, membership, jobStore, issuer } = this.#host
    const wallMs = Math.floor(clock.wall())
    // A mark from after this start means that the running agent itself came from a snapshot.
    const isOfThisStart = mark.atMs >= this.#start.jidMs
    this.#atMs = Math.max(this.#atMs, isOfThisStart ? wallMs : this.#start.wallMs)
    this.voidMs = isOfThisStart ? Math.max(wallMs, mark.atMs, issuer.lastJidMs) + 1 : this.#start.jidMs
    const floor = Math.max(this.voidMs, mark.serial + SERIAL_MARGIN)
    const { counters } = tables
    void journal.syncEventually([
      counters.put('restored', this.#atMs),
      counters.put('void', this.voidMs),
      counters.put('unsettled', 1),
    ])
    jobStore.skipTo(floor)
    issuer.skipTo(this.voidMs)
    issuer.abandon((jid) => this.predates(jid), RESTORED)
    const tokens = isOfThisStart ? [...membership.roster.tokens()].map(({ record }) => record.key) : this.#tokens
    jobStore
      .exclusively(() => this.#giveUp(tokens, false))
      .catch((error) => log.error({ cause: messageOf(error) }, 'cannot close the jobs of before the rollback'))
    this.#decide()

    const until = formatTime(mark.atMs, wallMs)
    this.#announce(`${membership.idOf(witness)} knows of its work until ${until}, which its disk lacks`)
  }

  #announce(detail: string): void {
    const { clock, log, membership, hooks } = this.#host
    const text = `this master was rolled back: ${detail}. Its open jobs are lost, and its sessions and tokens are void.`
    this.#found = { text, untilMs: clock.now() + WARN_FOR_MS }
    log.error({}, text)
    hooks.audit({ user: 'muster', action: 'master.rollback', target: membership.idOf(membership.key), detail })
  }

  /** `isAlone` says that the other masters may be gone too, and so cannot answer for the tokens that they made. */
  async #giveUp(tokens: Key[], isAlone: boolean): Promise<void> {
    const { tables, membership, journal, clock, jobStore, issuer } = this.#host
    const { self } = membership
    const live = tokens.filter((key) => {
      const token = membership.roster.token(key)
      if (!self || !token || token.record.expiresAtMs < clock.wall() || membership.roster.isTokenRevoked(key))
        return false
      return token.signed.by === self.key || (isAlone && mayEnrol(self, token.record))
    })
    membership.issue(...live.map((key) => ({ type: 'token-revocation', key }) as const))
    this.onVoid?.()
    await journal.syncEventually(
      [...(await tables.credentials.all()).keys()].map((hash) => tables.credentials.delete(hash)),
    )
    this.onVoid?.()
    await issuer.flushed().catch(() => {})
    const isLost = (jid: string): boolean => this.predates(jid) && !issuer.dispatchOf(jid)
    for await (const update of lostJobs(this.#host, jobStore, membership.key, isLost))
      await jobStore.record([update], 'retry')
    await journal.syncEventually([tables.counters.delete('unsettled')])
  }
}
