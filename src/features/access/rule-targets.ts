// The compound targets that access rules name, compiled once.

import { MusterError } from '../../base/errors.ts'
import { ruleTarget } from '../../fleet/rule-target.ts'
import { compileTarget, type Matcher } from '../../fleet/targeting.ts'
import type { Backend } from './backend.ts'
import { type AccessSettings, accessOptions } from './options.ts'

export class RuleTargets {
  readonly #backend: Backend
  readonly #rules: AccessSettings
  readonly #matchers = new Map<string, Matcher>()

  /** Throws on a target that cannot be honoured. */
  constructor(backend: Backend) {
    const { externalAuth, publisherAcl } = accessOptions.of(backend.settings)
    this.#backend = backend
    this.#rules = accessOptions.of(backend.settings)
    for (const { who, permits } of [...externalAuth.values()].flatMap(({ rules }) => rules).concat(publisherAcl)) {
      for (const { scope } of permits)
        if (scope.type === 'minion' && scope.targets !== null) this.#compile(scope.targets, who)
    }
  }

  /** Whether the config has been reloaded since the targets were compiled. */
  get isStale(): boolean {
    return this.#rules !== accessOptions.of(this.#backend.settings)
  }

  /** The ids that the target does not match. A host that has left the fleet is judged by its id alone. */
  without(expression: string, ids: string[]): string[] {
    const matcher = this.#matchers.get(expression)
    if (!matcher) return ids
    const hosts = ids.flatMap(
      (id) => this.#backend.host(id) ?? (matcher.usesGrains ? [] : { id, site: '', grains: new Map() }),
    )
    const matched = new Set(matcher.select(hosts).map(({ id }) => id))
    return ids.filter((id) => !matched.has(id))
  }

  #compile(expression: string, who: string): void {
    try {
      const matcher = compileTarget(ruleTarget(expression), this.#backend.settings.nodegroups)
      if (matcher.usesPillar)
        throw new MusterError('usage', 'rights cannot be given by pillar. Use ids or a nodegroup.')
      this.#matchers.set(expression, matcher)
    } catch (error) {
      if (!(error instanceof MusterError)) throw error
      throw new MusterError('usage', `the access rule of ${who} for '${expression}': ${error.message}`)
    }
  }
}
