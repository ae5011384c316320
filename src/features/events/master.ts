import type { Part } from '../../functions/parts.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { Events } from './bus.ts'
import { EventReplication } from './replication.ts'
export function open(master: MasterContext): Part[] {
  const { hooks, hub } = master
  const events = new Events(master)
  hooks.emit = (...event) => events.relay(...event)
  hooks.withUpdates = (updates) => events.log.pointTo(updates)
  hooks.skipTo = (serial) => events.log.skipTo(serial)
  return [events, new EventReplication(master, hub, events.log)]
}
