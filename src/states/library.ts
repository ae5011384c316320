// Every state module. Each loads on first use.

import { MusterError } from '../base/errors.ts'
import { nearest } from '../base/nearest.ts'
import { byCodeUnit } from '../base/order.ts'
import type { FunctionContext } from '../modules/context.ts'
import type { Dict } from '../value/value.ts'
import type { PillarRequest } from './ask-pillar.ts'
import type { StateFunction } from './declare.ts'

export type StateTable = Record<string, () => Promise<Record<string, StateFunction>>>

/** Compiles a host's pillar from its own roots. `stackKeys` are the top-level keys that a stack looked up. */
export type LocalPillar = (
  request: PillarRequest,
  context: FunctionContext,
) => Promise<{ pillar: Dict; stackKeys?: string[] }>

const BUILT_IN: StateTable = {
  alias: () => import('./library/system/alias.ts'),
  alternatives: () => import('./library/packages/alternatives.ts'),
  archive: () => import('./library/archive.ts'),
  cmd: () => import('./library/cmd.ts'),
  cron: () => import('./library/system/cron.ts'),
  debconf: () => import('./library/packages/debconf.ts'),
  file: () => import('./library/file.ts'),
  git: () => import('./library/git.ts'),
  grains: () => import('./library/grains.ts'),
  group: () => import('./library/accounts/group.ts'),
  host: () => import('./library/system/host.ts'),
  locale: () => import('./library/system/locale.ts'),
  module: () => import('./library/module.ts'),
  pip: () => import('./library/python/pip.ts'),
  pkg: () => import('./library/packages/pkg.ts'),
  pkgrepo: () => import('./library/pkgrepo.ts'),
  service: () => import('./library/service.ts'),
  ssh_auth: () => import('./library/ssh/auth.ts'),
  ssh_known_hosts: () => import('./library/ssh/known-hosts.ts'),
  sysctl: () => import('./library/system/sysctl.ts'),
  test: () => import('./library/test.ts'),
  timezone: () => import('./library/system/timezone.ts'),
  user: () => import('./library/accounts/user.ts'),
  virtualenv: () => import('./library/python/virtualenv.ts'),
}

/** The built-in states, and what features add to a run. */
export class StateLibrary {
  readonly localPillar: LocalPillar | undefined
  readonly #modules: Map<string, StateTable[string]>
  readonly #loaded = new Map<string, StateFunction[]>()

  constructor(more: StateTable[], localPillar?: LocalPillar) {
    this.#modules = new Map([BUILT_IN, ...more].flatMap((table) => Object.entries(table)))
    this.localPillar = localPillar
  }

  async all(): Promise<StateFunction[]> {
    const all = await Promise.all([...this.#modules.keys()].map((module) => this.#functionsOf(module)))
    return all.flat().sort((a, b) => byCodeUnit(a.name, b.name))
  }

  async find(module: string, fun: string): Promise<StateFunction> {
    const name = `${module}.${fun}`
    const found = (await this.#functionsOf(module)).find((each) => each.name === name)
    if (found) return found
    const names = (await this.all()).map((each) => each.name)
    const meant = nearest(name, names)
    const hint = meant ? `Did you mean '${meant}'?` : 'sys.list_state_functions lists those that are.'
    throw new MusterError('usage', `State '${name}' is not available. ${hint}`)
  }

  async #functionsOf(module: string): Promise<StateFunction[]> {
    const load = this.#modules.get(module)
    if (load && !this.#loaded.has(module)) this.#loaded.set(module, Object.values(await load()))
    return this.#loaded.get(module) ?? []
  }
}
