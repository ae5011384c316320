// Real minions, many to this process, in groups that each join one relay.
import { batches } from '../../../../src/base/batches.ts'
import { Crowd, type CrowdOptions } from '../../crowd.ts'
import { until } from '../../until.ts'
import { obey } from './orders.ts'

/** These minions share one thread. With a thousand handshakes open at once, each would outlast its time-out. */
const JOINS_AT_ONCE = 40

const crowd = new Crowd()
const hasJoined = (id: string): boolean => (crowd.agents.get(id)?.node.channel.reach().size ?? 0) > 0

obey<CrowdOptions[]>(async (groups) => {
  for (const group of groups) {
    for (const ids of batches(group.ids, JOINS_AT_ONCE)) {
      await crowd.start({ ...group, ids })
      await until('minions to join', () => ids.every(hasJoined))
    }
  }
})
