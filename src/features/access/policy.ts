// Gives each identity the `Access` that the config's rules grant it.

import type { Settings } from '../../config/settings.ts'
import { Access } from './access.ts'
import type { Backend } from './backend.ts'
import { type AccessRule, accessOptions } from './options.ts'
import { Rights } from './rights.ts'
import { RuleTargets } from './rule-targets.ts'

export interface Identity {
  user: string
  groups: string[]
}

function applies({ who, pattern }: AccessRule, { user, groups }: Identity): boolean {
  return who.endsWith('%') ? groups.includes(who.slice(0, -1)) : pattern.test(user)
}

export class Policy {
  readonly #backend: Backend
  #targets: RuleTargets

  /** Throws on a rule that cannot be honoured. */
  constructor(backend: Backend) {
    this.#backend = backend
    this.#targets = new RuleTargets(backend)
  }

  /** Checks the settings of a reload, and throws on a rule that could not be honoured. */
  vet(settings: Settings): void {
    new RuleTargets({ ...this.#backend, settings })
  }

  /** Access under one section of `external_auth`. As in Salt, `*` applies only to users whom no other rule names. */
  external(eauth: string, identity: Identity): Access {
    const { externalAuth, permissive } = accessOptions.of(this.#backend.settings)
    const rules = externalAuth.get(eauth)?.rules.filter((rule) => applies(rule, identity)) ?? []
    const named = !permissive && rules.some(({ who }) => who !== '*' && !who.endsWith('%'))
    return this.#access(identity, named ? rules.filter(({ who }) => who !== '*') : rules)
  }

  /** Access under `publisher_acl`. */
  local(identity: Identity): Access {
    const rules = accessOptions.of(this.#backend.settings).publisherAcl.filter((rule) => applies(rule, identity))
    return this.#access(identity, rules)
  }

  /** The sections of `external_auth` that give any rights. */
  sectionsOf(identity: Identity): string[] {
    const sections = [...accessOptions.of(this.#backend.settings).externalAuth.keys()]
    return sections.filter((eauth) => !this.external(eauth, identity).rights.isEmpty)
  }

  #access({ user }: Identity, rules: AccessRule[]): Access {
    if (this.#targets.isStale) this.#targets = new RuleTargets(this.#backend)
    return new Access(new Rights(user, rules, this.#backend, this.#targets), this.#backend)
  }
}
