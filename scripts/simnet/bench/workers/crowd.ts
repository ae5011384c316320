// Real minions, many to this process, in groups that each join one relay.
import { Crowd, type CrowdOptions } from '../../crowd.ts'
import { obey } from './orders.ts'

const crowd = new Crowd()

obey<CrowdOptions[]>(async (groups) => {
  for (const group of groups) await crowd.start(group)
})
