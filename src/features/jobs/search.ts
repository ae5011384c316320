// Searches the job history, a bounded part for each request, so that no search holds up the master.

import { limits } from '../../base/limits.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { searchedText } from '../../jobs/requests/job-text.ts'
import { issuerDoubt, jobView, type StoredJob } from '../../jobs/requests/views.ts'
import type { Permissions } from '../../protocol/control/caller.ts'
import type { JobView } from '../../protocol/control/views.ts'
import type { Job } from '../../protocol/history.ts'
import { hasProblem } from '../../protocol/outcome.ts'
import type { JobQuery, JobsReply } from './protocol.ts'

type Services = Pick<
  MasterContext,
  'clock' | 'hub' | 'jobControl' | 'jobStore' | 'membership' | 'presenceTracker' | 'retries' | 'startedMs' | 'tables'
>

/** The jobs come without their lists of retries, which would cost a look-up each. */
export async function searchJobs(
  master: Services,
  query: JobQuery,
  limit: number,
  permissions: Permissions,
): Promise<JobsReply> {
  const words = query.text.toLowerCase().split(/\s+/).filter(Boolean)
  const hasWords = (job: Job): boolean => {
    const text = words.length > 0 ? searchedText(job).toLowerCase() : ''
    return words.every((word) => text.includes(word))
  }
  const jobs: JobView[] = []
  const undecided: string[] = []
  const answer = (next: string | null): JobsReply => ({ type: 'jobs', jobs, end: { next, undecided } })
  let searched = 0
  for await (const whole of candidates(master, query)) {
    const page = whole.slice(0, limits.jobsSearchedAtOnce - searched)
    searched += page.length
    for (const stored of await withProgress(master, page.filter(hasWords))) {
      const { job, progress } = stored
      if ((query.open && !progress.open) || (query.paused && !(progress.open && progress.paused))) continue
      const isWell = query.troubled && !isTroubled(master, stored)
      if ((isWell && !progress.open) || !(await permissions.seesJob(job.jid))) continue
      if (isWell) undecided.push(job.jid)
      else if (jobs.push(await jobView(master, stored, [])) >= limit) return answer(job.jid)
    }
    if (searched === limits.jobsSearchedAtOnce) return answer(page.at(-1)?.jid ?? null)
  }
  return answer(null)
}

/** The jobs to search, newest first. A full jid and the open jobs are looked up, with no scan of the history. */
async function* candidates({ tables }: Services, { text, open, before, among }: JobQuery): AsyncIterable<Job[]> {
  const read = async (jids: string[]) => (await tables.jobs.getMany(jids)).filter((job) => job !== undefined)
  const range = { reverse: true, after: before ?? undefined }
  const named = among ?? (/^\d{20}$/.test(text.trim()) ? [text.trim()] : null)
  if (named) {
    const older = [...new Set(named)].filter((jid) => before === null || jid < before)
    yield await read(older.sort().reverse())
  } else if (open) {
    for await (const page of tables.open.pages(range)) yield await read(page.map(([jid]) => jid))
  } else {
    for await (const page of tables.jobs.pages(range)) yield page.map(([, job]) => job)
  }
}

async function withProgress({ tables }: Services, jobs: Job[]): Promise<StoredJob[]> {
  const progresses = await tables.progress.getMany(jobs.map(({ jid }) => jid))
  return jobs.flatMap((job, at) => {
    const progress = progresses[at]
    return progress ? [{ job, progress }] : []
  })
}

/** Open targets show as lost while their issuer is out of reach, which the issuer's own counts cannot say. */
function isTroubled(master: Services, { job, progress }: StoredJob): boolean {
  return hasProblem(progress.counts) || (progress.open && issuerDoubt(master, job) !== null)
}
