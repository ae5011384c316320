import type { Part } from '../../functions/parts.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { Events } from '../events/index.ts'
import { reapEphemeral } from './ephemeral.ts'
import { Registrar } from './registrar.ts'
export function open(master: MasterContext): Part[] {
  const { hub, hooks, parts, presenceTracker } = master
  const registrar = new Registrar(master, hub.router, hooks, parts.get(Events))
  return [registrar, { start: () => reapEphemeral(master, presenceTracker, registrar) }]
}
