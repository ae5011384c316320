// Replaces a minion's damaged records where a gap would break a promise.
import * as v from 'valibot'
import { limits } from '../../base/limits.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { InboxEntry } from '../../protocol/inbox-entry.ts'
import { masterNumberOf } from '../../protocol/jid.ts'
import { Jid } from '../../protocol/names.ts'
import { makeReport } from '../reports.ts'
import { isAbridged } from './recent-jobs.ts'

const REASON = "its record on the minion's disk is damaged; it may have run"

/** A job with no record could be run again, so one whose record is damaged counts as having run. */
export function repairInbox(
  { tables, membership }: Pick<AgentContext, 'membership' | 'tables'>,
  goesOn: (jid: string) => boolean,
): void {
  tables.inbox.repairWith(async (jid): Promise<InboxEntry | undefined> => {
    if (!v.is(Jid, jid) || membership.fleet === null) return undefined
    const recent = await tables.recent.get(jid)
    const master = membership.roster.masters().find(({ master }) => master?.number === masterNumberOf(jid))
    // No deadline of a job is longer than this.
    const common = { jid, issuer: recent?.issuer ?? master?.key ?? membership.key, windowMs: limits.openJobMaxAgeMs }
    if (goesOn(jid)) return { ...common, state: 'started', resume: null }
    const known = recent && recent.report.outcome !== 'running' && !isAbridged(recent.report) && recent.report
    return {
      ...common,
      state: 'finished',
      report: known || makeReport(jid, 'interrupted', { reason: REASON }),
      sole: false,
    }
  })
}
