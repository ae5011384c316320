import { groupBy } from '../../base/batches.ts'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { inIdOrder } from '../../base/order.ts'
import { governs, scopeOf } from '../../fleet/authority.ts'
import { compileTarget, type Matcher } from '../../fleet/targeting.ts'
import type { Grains } from '../../inventory/grains.ts'
import type { PresenceTracker } from '../../inventory/presence-tracker.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import { formatAmount } from '../../protocol/amount.ts'
import type { Permissions } from '../../protocol/control/caller.ts'
import type { Job, Row } from '../../protocol/history.ts'
import type { Rollout, Submission, Target } from '../../protocol/job.ts'
import type { Grant } from '../../protocol/records.ts'
import { encode } from '../../value/codec.ts'
import type { Dict } from '../../value/value.ts'
import { fanOutMsOf } from '../rollout.ts'
import { queuedRow, unknownRow } from '../rows.ts'
import type { MasterHooks } from './hooks.ts'

type Services = Pick<AgentContext, 'clock' | 'membership' | 'random' | 'settings'>

export interface Matches {
  minions: Grant[]
  /** Ids that were listed by name, and that this master cannot send to. */
  strangers: { id: string; reason: string }[]
  notices: string[]
}

export interface ResolveOptions {
  /** Whether the target may read the pillar. */
  pillar: boolean
  /** The only minions whose pillars are worth compiling. */
  among?: Grant[]
  /** Narrows `minions` to those whose grains and pillar the caller's target may read. Null stands for all. */
  within?(minions: Grant[]): Promise<Grant[] | null>
  signal: AbortSignal
}

/** Keeps a user's target to the hosts on which they may run something. */
export function withinRights(permissions: Permissions): ResolveOptions['within'] {
  if (!permissions.isLimited) return undefined
  return async (minions) => {
    const ids = new Set(permissions.within(minions.map(({ id }) => id)))
    return minions.filter(({ id }) => ids.has(id))
  }
}

const NARROWED = 'a target that reads grains or pillar is matched only among the hosts that your rules cover'

export interface JobPlan {
  job: Omit<Job, 'jid' | 'user' | 'origin' | 'depth'>
  rows: Row[]
  notices: string[]
}

export class LazyCandidate {
  readonly grant: Grant
  readonly id: string
  readonly site: string
  readonly #grains: Grains

  constructor(grant: Grant, grains: Grains) {
    this.grant = grant
    this.id = grant.id
    this.site = grant.site
    this.#grains = grains
  }

  get grains(): Dict {
    return this.#grains.of(this.grant)
  }
}

/** Turns a submission into a job with a fixed set of targets, from the roster and the stored grains. */
export class Selection {
  readonly #host: Services
  readonly #hooks: MasterHooks
  readonly #grains: Grains
  readonly #presenceTracker: PresenceTracker
  #minions: Grant[] | undefined

  constructor(host: Services, grains: Grains, presenceTracker: PresenceTracker, hooks: MasterHooks) {
    this.#hooks = hooks
    this.#host = host
    this.#grains = grains
    this.#presenceTracker = presenceTracker
    host.membership.onChange(() => {
      this.#minions = undefined
    })
  }

  /** Every minion that this master may run jobs on, in the order of their ids. */
  minions(): Grant[] {
    const { roster } = this.#host.membership
    this.#minions ??= [...roster.members()]
      .filter((grant) => this.#mayTarget(grant) && roster.holder(grant.id)?.key === grant.key)
      .sort(inIdOrder)
    return this.#minions
  }

  /** The minions that a target matches. Throws for a target that reads the pillar. */
  match(target: Target, among?: Grant[]): Matches {
    const matcher = this.#compile(target)
    // With no pillar to match, `not I@env:prod` would take in every host.
    if (matcher.usesPillar)
      throw new MusterError(
        'usage',
        'only a job that is submitted on a master can be aimed by pillar, with I@ or J@. Use grains, or a nodegroup of ids.',
      )
    const named = matcher.listed ?? (matcher.exact === null ? null : [matcher.exact])
    const { roster } = this.#host.membership
    const pool =
      named?.flatMap((id) => roster.holder(id) ?? []).filter((grant) => this.#mayTarget(grant)) ??
      among ??
      this.minions()
    return this.#matches(
      target,
      matcher,
      matcher.select(this.#candidates(pool)).map(({ grant }) => grant),
    )
  }

  /** As `match`, but with `pillar` the target may read the pillar. Matches reveal its values, so few callers may. */
  async resolve(target: Target, options: ResolveOptions): Promise<Matches> {
    const { usesGrains, usesPillar } = options.within ? this.#compile(target) : { usesGrains: false, usesPillar: false }
    const among = usesGrains || usesPillar ? await options.within?.(this.minions()) : null
    if (!among) return this.#resolve(target, options)
    // Minions outside `among` are not even tried, so that no match, count or error can depend on their data.
    const matches = await this.#resolve(target, { ...options, among })
    return among.length < this.minions().length ? { ...matches, notices: [...matches.notices, NARROWED] } : matches
  }

  async #resolve(target: Target, { pillar, among, signal }: ResolveOptions): Promise<Matches> {
    const matcher = pillar ? this.#compile(target) : null
    if (!matcher?.usesPillar) return this.match(target, among)
    const pool = among ?? this.minions()
    const ids = await this.#hooks.matchByPillar(matcher, this.#candidates(pool), signal)
    // Keys may have been revoked or replaced meanwhile.
    const keys = new Set(pool.filter(({ id }) => ids.has(id)).map(({ key }) => key))
    return this.#matches(
      target,
      matcher,
      this.minions().filter(({ key }) => keys.has(key)),
    )
  }

  #compile(target: Target): Matcher {
    const scope = this.#scope()
    if (scope !== null && target.site !== null && target.site !== scope) {
      throw new MusterError(
        'unavailable',
        `this is a site master of ${scope}, and cannot run jobs on site ${target.site}. Use a master of the whole fleet.`,
      )
    }
    return compileTarget(target, this.#host.settings.nodegroups)
  }

  #scope(): string | null {
    const { self } = this.#host.membership
    return self ? scopeOf(self) : null
  }

  #candidates(grants: Grant[]): LazyCandidate[] {
    return grants.map((grant) => new LazyCandidate(grant, this.#grains))
  }

  #matches(target: Target, matcher: Matcher, minions: Grant[]): Matches {
    const { roster } = this.#host.membership
    const scope = this.#scope()
    const strangers = (matcher.listed ?? []).flatMap((id) => {
      const grant = roster.holder(id)
      if (grant && this.#mayTarget(grant)) return []
      if (!grant) return [{ id, reason: 'no accepted key has this id' }]
      return [
        {
          id,
          reason: grant.roles.includes('minion')
            ? `it is in site ${grant.site}, and this master runs jobs only on ${scope}`
            : 'it does not have the minion role',
        },
      ]
    })
    return {
      minions,
      strangers,
      notices:
        scope !== null && !matcher.listed
          ? this.#leftOut(matcher.usesGrains || matcher.usesPillar ? null : target, scope)
          : [],
    }
  }

  plan(submission: Submission, { minions: matched, strangers, notices }: Matches): JobPlan {
    const { membership, settings, clock } = this.#host
    const { target, calls, deliverWithinMs, subset } = submission
    if (encode(calls).length > limits.argumentsMaxBytes) {
      throw new MusterError(
        'usage',
        `the arguments are larger than ${limits.argumentsMaxBytes / 1024} KiB. Send the data as a file.`,
      )
    }
    const minions = subset === null ? matched : this.#sample(matched, subset)
    const rows = [
      ...minions.map(queuedRow),
      ...(subset === null ? strangers : []).map(({ id, reason }) => unknownRow(id, reason)),
    ]
    const safe = submission.rollout?.window ? null : this.#safeRollout(submission, minions.length)
    const job = {
      issuer: membership.key,
      issuerId: membership.idOf(membership.key),
      target,
      calls,
      submittedAtMs: Math.max(0, Math.floor(clock.wall())),
      timeoutMs: submission.timeoutMs ?? settings.timeoutMs,
      deliverWithinMs,
      rollout: safe ?? submission.rollout,
      ...(submission.returners && { returners: submission.returners }),
      sites: [...groupBy(rows, ({ site }) => site)].map(([site, group]): [string | null, number] => [
        site,
        group.length,
      ]),
    }
    // A deadline that an operator chose is kept to the letter.
    const fanOutMs = submission.timeoutMs === null && !settings.raw.has('timeout') ? fanOutMsOf(job) : 0
    const size = safe?.window && formatAmount(safe.window)
    return {
      job: fanOutMs > 0 ? { ...job, fanOutMs } : job,
      rows,
      notices: size
        ? [...notices, `${minions.length} targets reach batch_safe_limit, so the job runs on ${size} at a time`]
        : notices,
    }
  }

  #mayTarget(grant: Grant): boolean {
    return grant.roles.includes('minion') && governs(this.#host.membership.self, grant.site)
  }

  /** A site master knows other sites' ids, though not their grains, and names those that it must leave out. */
  #leftOut(target: Target | null, scope: string): string[] {
    if (!target) return []
    const { membership, settings } = this.#host
    const others = [...membership.roster.members()].filter(
      (grant) => grant.roles.includes('minion') && grant.site !== scope,
    )
    const matched = compileTarget(target, settings.nodegroups).select(this.#candidates(others))
    if (matched.length === 0) return []
    const names = matched
      .slice(0, 5)
      .map(({ id }) => id)
      .join(', ')
    return [
      `this site master runs jobs only on ${scope}, and leaves out ${names}${matched.length > 5 ? ` and ${matched.length - 5} more` : ''}`,
    ]
  }

  /** Picks minions at random, preferring those that are up. */
  #sample(minions: Grant[], size: number): Grant[] {
    const dice = Buffer.from(this.#host.random(4 * minions.length))
    const drawn = minions.map((grant, index) => ({
      grant,
      lot: dice.readUInt32BE(4 * index) + (this.#presenceTracker.absence(grant.key) ? 2 ** 32 : 0),
    }))
    return drawn
      .sort((a, b) => a.lot - b.lot)
      .slice(0, size)
      .map(({ grant }) => grant)
  }

  #safeRollout({ safeLimit, safeWindow, rollout }: Submission, count: number): Rollout | null {
    const { batchSafeLimit, batchSafeSize } = this.#host.settings
    const limit = safeLimit ?? batchSafeLimit
    if (limit === 0 || count < limit || rollout?.siteWindow) return null
    const plain = { siteWindow: null, waitMs: 0, canary: 0, maxFail: null, lostWaitMs: limits.lostWaitMs }
    return { ...plain, ...rollout, window: safeWindow ?? batchSafeSize }
  }
}
