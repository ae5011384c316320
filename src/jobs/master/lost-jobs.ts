// Closes the jobs that a master can no longer answer for, since it came from a backup or was rolled back.

import type { AgentContext } from '../../net/agent-context.ts'
import type { Row, Update } from '../../protocol/history.ts'
import type { Key } from '../../protocol/names.ts'
import type { JobStore } from './job-store.ts'

export const RESTORED = 'its master was restored from a backup, or rolled back'

export function lostRow(row: Row): Row {
  return { ...row, outcome: 'lost', reason: `${RESTORED}; it may have run`, open: false, revision: row.revision + 1 }
}

export function isGivenUp({ outcome, reason }: Row): boolean {
  return outcome === 'lost' && reason?.startsWith(RESTORED) === true
}

/** For each such job that is open on this disk: the update that leaves its open targets `lost` for good. */
export async function* lostJobs(
  { tables }: Pick<AgentContext, 'tables'>,
  jobStore: JobStore,
  issuer: Key,
  isLost: (jid: string) => boolean,
): AsyncIterable<Update> {
  for (const jid of [...(await tables.open.all()).keys()].filter(isLost)) {
    const [job, before] = await Promise.all([tables.jobs.get(jid), tables.progress.get(jid)])
    if (job?.issuer !== issuer || !before?.open) continue
    const counts = { ...before.counts }
    const rows: Row[] = []
    // Even a target that this disk shows as queued may have been sent the job since.
    for await (const page of jobStore.rows(jid)) {
      for (const row of page.filter(({ open }) => open)) {
        counts[row.outcome] = Math.max(0, (counts[row.outcome] ?? 0) - 1)
        counts.lost = (counts.lost ?? 0) + 1
        rows.push(lostRow(row))
      }
    }
    yield { job, isNew: false, progress: { ...before, counts, open: false, revision: before.revision + 1 }, rows }
  }
}
