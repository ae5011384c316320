// Every state module. Each loads on first use.

import { MusterError } from '../base/errors.ts'
import { nearest } from '../base/nearest.ts'
import { byCodeUnit } from '../base/order.ts'
import type { StateFunction } from './declare.ts'

const MODULES = new Map<string, () => Promise<Record<string, StateFunction>>>([
  ['alias', () => import('./library/alias.ts')],
  ['alternatives', () => import('./library/packages/alternatives.ts')],
  ['archive', () => import('./library/archive.ts')],
  ['cmd', () => import('./library/cmd.ts')],
  ['cron', () => import('./library/cron.ts')],
  ['debconf', () => import('./library/packages/debconf.ts')],
  ['event', () => import('../features/events/states.ts')],
  ['file', () => import('./library/file.ts')],
  ['git', () => import('./library/git.ts')],
  ['grains', () => import('./library/grains.ts')],
  ['group', () => import('./library/accounts/group.ts')],
  ['host', () => import('./library/host.ts')],
  ['locale', () => import('./library/locale.ts')],
  ['module', () => import('./library/module.ts')],
  ['pip', () => import('./library/python/pip.ts')],
  ['pkg', () => import('./library/packages/pkg.ts')],
  ['pkgrepo', () => import('./library/pkgrepo.ts')],
  ['salt', () => import('../features/orchestrate/states.ts')],
  ['schedule', () => import('../features/schedule/states.ts')],
  ['service', () => import('./library/service.ts')],
  ['ssh_auth', () => import('./library/ssh/auth.ts')],
  ['ssh_known_hosts', () => import('./library/ssh/known-hosts.ts')],
  ['sysctl', () => import('./library/sysctl.ts')],
  ['test', () => import('./library/test.ts')],
  ['timezone', () => import('./library/timezone.ts')],
  ['user', () => import('./library/accounts/user.ts')],
  ['virtualenv', () => import('./library/python/virtualenv.ts')],
])

const loaded = new Map<string, StateFunction[]>()

async function functionsOf(module: string): Promise<StateFunction[]> {
  const load = MODULES.get(module)
  if (load && !loaded.has(module)) loaded.set(module, Object.values(await load()))
  return loaded.get(module) ?? []
}

export async function allStateFunctions(): Promise<StateFunction[]> {
  const all = (await Promise.all([...MODULES.keys()].map(functionsOf))).flat()
  return all.sort((a, b) => byCodeUnit(a.name, b.name))
}

export async function findStateFunction(module: string, fun: string): Promise<StateFunction> {
  const name = `${module}.${fun}`
  const found = (await functionsOf(module)).find((each) => each.name === name)
  if (found) return found
  const names = (await allStateFunctions()).map((each) => each.name)
  const meant = nearest(name, names)
  const hint = meant ? `Did you mean '${meant}'?` : 'sys.list_state_functions lists those that are.'
  throw new MusterError('usage', `State '${name}' is not available. ${hint}`)
}
