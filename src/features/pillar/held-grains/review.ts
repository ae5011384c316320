// Compiles a minion's pillar from its claimed grains, leaving out the changes that would select other pillar data.

import { digest } from '../../../fleet/keys.ts'
import type { MasterContext } from '../../../jobs/master/context.ts'
import type { AcceptedGrains } from '../../../protocol/held-grains.ts'
import type { Key } from '../../../protocol/names.ts'
import type { Grant } from '../../../protocol/records.ts'
import { encodeValue } from '../../../value/codec.ts'
import { str } from '../../../value/python-text.ts'
import type { Dict } from '../../../value/value.ts'
import { compileFor, pillarFiles } from '../compile-for.ts'
import { PillarFault } from '../compiler.ts'
import type { AcceptedGrainsStore } from './accepted.ts'
import { type Change, changesBetween, decodeClaims, ownClaims, withChanges } from './changes.ts'
import { isFact } from './interpolation.ts'
import type { JobOrders } from './job-orders.ts'
import { type Outcome, Trial } from './trial.ts'

type Services = Pick<
  MasterContext,
  | 'bulk'
  | 'grains'
  | 'hasPillar'
  | 'hooks'
  | 'identity'
  | 'log'
  | 'membership'
  | 'parts'
  | 'random'
  | 'serve'
  | 'settings'
  | 'tables'
>

export interface CompileRequest {
  grant: Grant
  /** The minion's grains, with `id` and `site` taken from its grant. */
  claimed: Dict
  pillarenv: string | null
  /** Whether the minion has just sent these grains, in which case holds on changes that it no longer claims end. */
  isFresh: boolean
  compile(grains: Dict): Promise<Dict>
}

/** The cached result of a minion's last trial. It is valid while the grains and their pillars stay the same. */
interface Verdict {
  stamp: string
  served: string
  held: Change[]
}

const NEVER = new AbortController().signal

const digestOf = (outcome: Outcome): string => (outcome instanceof PillarFault ? '' : digest(encodeValue(outcome)))

/** Where a review finds what was accepted so far, and leaves what it decides. */
interface Decisions {
  accepted: AcceptedGrainsStore
  recordOf(grant: Grant): Promise<AcceptedGrains>
  found(key: Key, claimed: Dict, pillarenv: string | null, held: Change[], record: AcceptedGrains): void
  accept(grant: Grant, changes: (Change & { atMs: number })[]): Promise<void>
}

export class Review {
  readonly #master: Services
  readonly #held: Decisions
  readonly #verdicts = new Map<Key, Verdict>()
  #orders: Promise<JobOrders> | undefined

  constructor(master: Services, held: Decisions) {
    this.#held = held
    this.#master = master
    master.membership.onChange((added) => {
      for (const { record } of added) if (record.type === 'revocation') this.#verdicts.delete(record.key)
    })
  }

  /** Reviews grains that have just changed. Their job is sought now, as it may be pruned before they matter. */
  async changed(grant: Grant, changes: Change[]): Promise<void> {
    const { hasPillar, bulk, grains } = this.#master
    await this.#takeOrdered(
      grant,
      changes.filter(({ name }) => !isFact(name)),
    )
    if (!hasPillar?.()) return
    const files = pillarFiles(this.#master, await bulk?.revisions?.newest(NEVER))
    const compile = (some: Dict) =>
      compileFor(this.#master, { id: grant.id, grains: some, pillarenv: null }, files, NEVER)
    await this.pillar({ grant, claimed: grains.of(grant), pillarenv: null, isFresh: true, compile }).catch((error) => {
      if (!(error instanceof PillarFault)) throw error
    })
  }

  async pillar(compiling: CompileRequest): Promise<Dict> {
    const { grant, pillarenv, isFresh } = compiling
    const record = await this.#held.recordOf(grant)
    const [accepted, claimed] = [decodeClaims(record.grains), ownClaims(compiling.claimed)]
    const changes = changesBetween(accepted, claimed)
    const { outcome, held } = await this.#judge(compiling, accepted, changes, record.rank)
    if (held && held.length > 0) await this.#takeOrdered(grant, held)
    if (this.#held.accepted.rankOf(grant.key) > record.rank) return this.pillar(compiling)
    if (held && (isFresh || held.length > 0)) this.#held.found(grant.key, claimed, pillarenv, held, record)
    if (outcome instanceof PillarFault) throw outcome
    return outcome
  }

  /** `held` is null where the pillar fails with and without the changes, which says nothing about them. */
  async #judge(
    { grant, claimed, pillarenv, compile }: CompileRequest,
    accepted: Dict,
    changes: Change[],
    rank: number,
  ): Promise<{ outcome: Outcome; held: Change[] | null }> {
    const given = ['id', 'site', 'pid'].map((name) => ({ name, value: claimed.get(name) }))
    const base = withChanges(
      accepted,
      given.filter(({ name, value }) => name !== 'pid' || typeof value === 'bigint'),
    )
    const attempt = (some: Change[]): Promise<Outcome> =>
      compile(withChanges(base, some)).catch((error) => {
        if (error instanceof PillarFault && error.kind !== 'unavailable') return error
        throw error
      })
    const wanted = await attempt(changes)
    if (changes.length === 0) return { outcome: wanted, held: [] }

    const stamp = digest(`${rank} ${str(pillarenv)} ${digestOf(wanted)}`, encodeValue(ownClaims(claimed)))
    const last = this.#verdicts.get(grant.key)
    if (last?.stamp === stamp) {
      const free = changes.filter(({ name }) => !last.held.some((held) => held.name === name))
      const outcome = last.held.length === 0 ? wanted : await attempt(free)
      if (digestOf(outcome) === last.served) return { outcome, held: last.held }
    }
    const verdict = await new Trial(accepted, attempt, this.#master.random).run(changes, wanted)
    if (verdict.held) this.#verdicts.set(grant.key, { stamp, served: digestOf(verdict.outcome), held: verdict.held })
    return verdict
  }

  /** Accepts what masters' jobs have ordered for these grains, and audits it under each job. */
  async #takeOrdered(grant: Grant, changes: Change[]): Promise<void> {
    if (changes.length === 0) return
    this.#orders ??= import('./job-orders.ts').then(({ JobOrders }) => new JobOrders(this.#master))
    const ordered = await (await this.#orders).behind(grant, await this.#held.recordOf(grant), changes)
    if (ordered.length === 0) return
    await this.#held.accept(
      grant,
      ordered.map(({ name, value, job }) => ({ name, value, atMs: job.submittedAtMs })),
    )
    for (const { name, job } of ordered) {
      const { user, jid } = job
      this.#master.hooks.audit({
        user,
        action: 'grains.set',
        jid,
        target: grant.id,
        minions: [grant.id],
        detail: str(name),
      })
    }
  }
}
