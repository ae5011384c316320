import type { Part } from '../../functions/parts.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { shareAudit } from './replication.ts'
import { Audit } from './trail.ts'
export function open(master: MasterContext): Part[] {
  const { hooks, hub } = master
  const audit = new Audit(master)
  shareAudit(master, hub, audit)
  hooks.audit = (act) => audit.record(act)
  hooks.withNewJob = (update) => audit.withNewJob(update)
  hooks.prune = () => audit.prune()
  return [audit]
}
