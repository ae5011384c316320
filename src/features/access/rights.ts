// What one user's rules allow. Nothing is allowed unless a permit says so.

import type { Permit } from '../../config/permits.ts'
import { compileTarget } from '../../fleet/targeting.ts'
import { fitsArguments } from '../../functions/permit-arguments.ts'
import { bareCall, typedCall } from '../../protocol/calls.ts'
import { Denied } from '../../protocol/control/caller.ts'
import type { Call, Target } from '../../protocol/job.ts'
import type { Value } from '../../value/value.ts'
import type { Backend } from './backend.ts'
import { type AccessRule, accessOptions } from './options.ts'
import type { RuleTargets } from './rule-targets.ts'

export type CallKind = 'minion' | 'runner' | 'wheel'

/**
 * Functions that act with a minion's or the master's rights instead of the user's: they start other jobs, or read or
 * fire any event. A wildcard gives them only to a user who may run anything anywhere.
 */
const FAR_REACHING: Record<CallKind, RegExp | null> = {
  minion: /^(publish\.|saltutil\.(cmd|cmd_iter|runner|wheel)$)/,
  runner: /^(state|salt|saltutil|event|reactor)\./,
  wheel: null,
}

/**
 * Runners that a wildcard gives only to a user who may also delete keys. They run the caller's own states on the
 * master, fire events on which a reactor may delete a key, or decide whose pillar a host gets.
 */
const MASTERS_OWN = /^(state\.orchestrate_(single|high)|event\.send|grains\.\w+)$/

export class Rights {
  readonly user: string
  /** The rules as they were written. */
  readonly written: Value[]
  /** May run any function, with any arguments, on any host. */
  readonly unlimited: boolean
  readonly #permits: Permit[]
  readonly #backend: Backend
  readonly #targets: RuleTargets

  constructor(user: string, rules: AccessRule[], backend: Backend, targets: RuleTargets) {
    const banned = accessOptions.of(backend.settings).blacklist.users.some((pattern) => pattern.test(user))
    this.user = user
    this.written = rules.flatMap(({ written }) => written)
    this.#permits = banned ? [] : rules.flatMap(({ permits }) => permits)
    this.#backend = backend
    this.#targets = targets
    this.unlimited = this.#permits.some(
      (permit) => isEverywhere(permit) && permit.arguments === null && /^\^?\.[*+]\$?$/.test(permit.fun),
    )
  }

  get isEmpty(): boolean {
    return this.#permits.length === 0
  }

  requireAny(): void {
    if (this.isEmpty) throw new Denied(`${this.user} may do nothing here: no rule gives this user any rights.`)
  }

  /** Another user's runner call may hold any job's results, so only a user with unlimited rights sees it. */
  seesCall(user: string, fun: string): boolean {
    const [, kind, name = ''] = /^(runner|wheel)\.(.*)$/s.exec(fun) ?? []
    if (user === this.user) return !this.isEmpty
    return this.unlimited && (kind === 'runner' || kind === 'wheel') && this.mayCall(kind, bareCall(name))
  }

  /** A minion's function counts if the user may run it on at least one host. */
  mayCall(kind: CallKind, call: Call): boolean {
    return this.#permitsFor(kind, call).length > 0
  }

  require(kind: CallKind, call: Call): void {
    if (this.mayCall(kind, call)) return
    const what = { minion: '', runner: 'the runner ', wheel: 'the wheel function ' }[kind] + call.fun
    throw new Denied(`${this.user} may not run ${what}: ${this.#whyNot(kind, call)}.`)
  }

  /** The ids of the hosts on which the call may not run. */
  outside(call: Call, ids: string[]): string[] {
    return this.#uncovered(this.#permitsFor('minion', call), ids)
  }

  /** Whether a rule gives the function on that host for certain arguments only. */
  limitsArguments(fun: string, id: string): boolean {
    const limited = this.#permits.filter((permit) => gives(permit, 'minion', fun) && permit.arguments !== null)
    return this.#uncovered(limited, [id]).length === 0
  }

  /** Whether a minion's function may run with some arguments, on some host. */
  givesFunction(fun: string): boolean {
    const limited = (permit: Permit) => gives(permit, 'minion', fun) && permit.arguments !== null
    return this.mayCall('minion', bareCall(fun)) || this.#permits.some(limited)
  }

  mayRunEverywhere(call: Call): boolean {
    return this.#permitsFor('minion', call).some(isEverywhere)
  }

  /** Whether a rule gives the function, for whatever arguments. */
  hasRuleFor(kind: CallKind, fun: string): boolean {
    return this.#permits.some((permit) => gives(permit, kind, fun))
  }

  namesRunner(fun: string): boolean {
    return this.#permits.some((permit) => gives(permit, 'runner', fun) && names(permit, fun))
  }

  /** Whether every host may be shown to this user. */
  get seesFleet(): boolean {
    return this.#permits.some(isEverywhere) || this.mayCall('runner', bareCall('manage.status'))
  }

  /** The ids of the hosts that the user may be shown. */
  visible(ids: string[]): string[] {
    return this.seesFleet ? ids : this.within(ids)
  }

  /** The ids of the hosts on which the user may run something. */
  within(ids: string[]): string[] {
    const hidden = new Set(this.#uncovered(this.#permits, ids))
    return ids.filter((id) => !hidden.has(id))
  }

  /** Refuses a pillar target, whose matches reveal pillar data. Nodegroups pass, since the config defines them. */
  requireTarget(target: Target): void {
    if (this.mayRunEverywhere(bareCall('pillar.items'))) return
    const groups = new Map([...this.#backend.settings.nodegroups.keys()].map((name) => [name, '*']))
    if (compileTarget(target, groups).usesPillar)
      throw new Denied(`${this.user} may not target by pillar: that needs the right to pillar.items on every host.`)
  }

  #uncovered(permits: Permit[], ids: string[]): string[] {
    if (permits.some(isEverywhere)) return []
    const expressions = permits.flatMap(({ scope }) => (scope.type === 'minion' ? (scope.targets ?? []) : []))
    return [...new Set(expressions)].reduce((left, expression) => this.#targets.without(expression, left), ids)
  }

  #permitsFor(kind: CallKind, call: Call): Permit[] {
    if (this.#isBlacklisted(kind, call)) return []
    const mustBeNamed = this.#mustBeNamed(kind, call.fun)
    return this.#permits.filter(
      (permit) =>
        gives(permit, kind, call.fun) && (!mustBeNamed || names(permit, call.fun)) && fitsArguments(permit, call),
    )
  }

  #mustBeNamed(kind: CallKind, fun: string): boolean {
    if (kind === 'runner' && MASTERS_OWN.test(fun))
      return !this.unlimited || !this.mayCall('wheel', typedCall('key.delete', ['*']))
    return !this.unlimited && (FAR_REACHING[kind]?.test(fun) ?? false)
  }

  #isBlacklisted(kind: CallKind, { fun }: Call): boolean {
    return (
      kind === 'minion' &&
      accessOptions.of(this.#backend.settings).blacklist.functions.some((pattern) => pattern.test(fun))
    )
  }

  #whyNot(kind: CallKind, call: Call): string {
    if (this.#isBlacklisted(kind, call)) return 'publisher_acl_blacklist forbids it'
    const giving = this.#permits.filter((permit) => gives(permit, kind, call.fun))
    if (giving.length === 0) return "no rule in the master's config allows it"
    if (giving.every((permit) => permit.arguments !== null)) return 'no rule allows these arguments'
    return "it acts beyond the user's own rights, so a rule must name it in full"
  }
}

function isEverywhere({ scope }: Permit): boolean {
  return scope.type === 'minion' && (scope.targets === null || scope.targets === '*')
}

function gives({ scope, pattern }: Permit, kind: CallKind, fun: string): boolean {
  if (scope.type !== 'module') return scope.type === kind && pattern.test(fun)
  return kind !== 'minion' && fun.startsWith(`${scope.name}.`) && pattern.test(fun.slice(scope.name.length + 1))
}

function names({ scope, fun: written }: Permit, fun: string): boolean {
  return scope.type === 'module' || written.replace(/[\\^$]|\.\*$/g, '') === fun
}
