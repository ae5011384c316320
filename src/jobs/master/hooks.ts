import { MusterError } from '../../base/errors.ts'
import type { Matcher, TargetCandidate } from '../../fleet/targeting.ts'
import type { Act } from '../../protocol/audit.ts'
import type { Job, Update } from '../../protocol/history.ts'
import type { Grant } from '../../protocol/records.ts'
import type { Time } from '../../protocol/statements.ts'
import type { Write } from '../../store/disk.ts'
import type { Value } from '../../value/value.ts'

/** The points at which features take part in a master's own work. A feature replaces those that it needs. */
export class MasterHooks {
  /** Records what someone did, in the audit trail. A job's submission needs no call. */
  audit: (act: Act) => void = () => {}
  /** Fires what `event.send` sends from this master's own host. */
  emit: ((tag: string, data: Value, depth: number) => Promise<void>) | undefined
  /** What else is written, in the same write, with a job that this master issues. */
  withNewJob: (update: Update) => Write[] = () => []
  /** What else is written with any updates of jobs. `stored` is called once the write is synced. */
  withUpdates: (updates: Update[]) => { writes: Write[]; stored(): void } = () => ({ writes: [], stored() {} })
  /** The master was rolled back, and may have handed out any serial up to this one. */
  skipTo: (serial: number) => void = () => {}
  /** Whether a job that is old enough to be deleted has yet to be read. */
  isNeeded: (job: Job) => Promise<boolean> = async () => false
  /** Hears that a job is about to be deleted, read or not. */
  forfeit: (job: Job) => void = () => {}
  /** Deletes other old records, after each sweep of the jobs. */
  prune: () => Promise<void> = async () => {}
  /** Throws unless a job may ask for these returners. */
  checkReturners: (names: string[]) => void = ([name]) => {
    if (name) throw new MusterError('unavailable', 'this master has no returners')
  }
  /** The ids of the candidates that match a target which reads the pillar. */
  matchByPillar: (
    matcher: Matcher,
    among: (TargetCandidate & { grant: Grant })[],
    signal: AbortSignal,
  ) => Promise<Set<string>> = () => Promise.reject(new MusterError('unavailable', 'this master has no pillar'))
  /** The pillar's fields in each answer to a minion's question about the time. */
  pillarNotice: () => Pick<Time, 'pillarSpreadMs'> = () => ({})
}
