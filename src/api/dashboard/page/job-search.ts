// Keeps a search of the master's jobs fresh. The master looks at a part of its history for each request.
import { useEffect, useState } from 'preact/hooks'
import { limits } from '../../../base/limits.ts'
import type { FoundJobs, JobHead } from '../wire.ts'
import { hasExpired, Refusal, read, rest } from './connection.ts'
import type { Live } from './live.ts'

/** Another master's older jobs may arrive late, so the search starts from scratch this often. */
const FROM_SCRATCH_EVERY_MS = 300_000

export interface JobSearch {
  limit: number
  text?: string
  open?: boolean
  paused?: boolean
  troubled?: boolean
  before?: string | null
  /** The search need not go further back than this. */
  withinMs?: number
}

export interface Found {
  /** Newest first. */
  jobs: JobHead[]
  /** Set while the search goes on: how far back it has come. */
  reachedMs: number | null
}

interface Round {
  jobs: JobHead[]
  undecided: string[]
  /** By the master's clock. */
  startMs: number
}

/** One round of the search. Of the jobs that the last round covered, it rechecks only the found and undecided. */
async function searchOnce(
  { limit, withinMs = Number.POSITIVE_INFINITY, ...query }: JobSearch,
  last: Round | null,
  onTheWay: (found: Found) => void,
  signal: AbortSignal,
): Promise<Round> {
  const round: Round = { jobs: [], undecided: [], startMs: 0 }
  const look = async (before: string | null, among: string[] | null): Promise<FoundJobs['next']> => {
    const body = { text: '', open: false, paused: false, troubled: false, ...query }
    const part: FoundJobs = JSON.parse(
      await read('search', { ...body, before, among, limit: limit - round.jobs.length }, signal),
    )
    round.jobs.push(...part.jobs)
    round.undecided.push(...part.undecided)
    round.startMs ||= part.nowMs
    return part.next
  }
  const known = last && [...last.jobs.map(({ jid }) => jid), ...last.undecided]
  // Any open job may be paused at any time, and there are few, so they are always searched anew.
  const mayReuse = last && known && !query.open && known.length <= limits.jobsSearchedAtOnce
  let next = await look(query.before ?? null, null)
  while (next && round.jobs.length < limit && next.atMs > round.startMs - withinMs) {
    if (mayReuse && next.atMs < last.startMs) {
      const { before } = next
      if (known.some((jid) => jid < before)) await look(before, known)
      const hasRoomAgain = last.jobs.length === limit && round.jobs.length < limit
      return hasRoomAgain ? searchOnce({ ...query, limit, withinMs }, null, onTheWay, signal) : round
    }
    onTheWay({ jobs: [...round.jobs], reachedMs: next.atMs })
    next = await look(next.before, null)
  }
  return round
}

export function useJobSearch(search: JobSearch, everyMs: number, delayMs = 0): Live<Found> {
  const question = JSON.stringify(search)
  const [answer, setAnswer] = useState<Live<Found> & { question?: string }>({})
  useEffect(() => {
    const stop = new AbortController()
    const { signal } = stop
    const tell = (news: Live<Found>) => signal.aborted || hasExpired() || setAnswer({ question, ...news })
    const follow = async (): Promise<void> => {
      let last: Round | null = null
      let scratchMs = Date.now()
      await rest(delayMs, signal)
      while (!signal.aborted && !hasExpired()) {
        const isDue = Date.now() - scratchMs > FROM_SCRATCH_EVERY_MS
        if (isDue) scratchMs = Date.now()
        try {
          last = await searchOnce(search, isDue ? null : last, (data) => last || tell({ data }), signal)
          tell({ data: { jobs: last.jobs, reachedMs: null } })
        } catch (error) {
          if (error instanceof Refusal) tell({ refusal: error.message })
        }
        await rest(everyMs, signal)
      }
    }
    void follow()
    return () => stop.abort()
  }, [question])
  return { ...answer, stale: answer.question !== question }
}
