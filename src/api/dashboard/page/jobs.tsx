import { useState } from 'preact/hooks'
import type { JobHead } from '../wire.ts'
import { useLive } from './live.ts'
import { hasTrouble, Tally } from './marks.tsx'
import { Awaited, SearchBox } from './parts.tsx'
import { linkTo } from './route.ts'
import { Ago, counted } from './words.tsx'

const FEW = 50
const MANY = 500

export function JobsPage() {
  const [limit, setLimit] = useState(FEW)
  const [search, setSearch] = useState('')
  const [onlyTrouble, setOnlyTrouble] = useState(false)
  const live = useLive<JobHead[]>(`jobs?limit=${limit}`)
  const text = search.trim().toLowerCase()
  const jobs = live.data?.filter(
    ({ jid, command, target, user, counts }) =>
      [jid, command, target, user].some((field) => field.toLowerCase().includes(text)) &&
      (!onlyTrouble || hasTrouble(counts)),
  )
  return (
    <>
      <h1>Jobs</h1>
      <search class="filters">
        <SearchBox label="Search jobs" hint="Search by command, target or user" value={search} onChange={setSearch} />
        <label>
          <input type="checkbox" checked={onlyTrouble} onChange={() => setOnlyTrouble(!onlyTrouble)} /> Only with
          problems
        </label>
        {live.data && jobs && (
          <span class="dim">
            {jobs.length < live.data.length && `${jobs.length} of `}
            {live.data.length === limit && 'the newest '}
            {counted(live.data.length, 'job')}
          </span>
        )}
      </search>
      <div class="panel">
        <Awaited live={live} />
        {jobs && jobs.length > 0 && <JobTable jobs={jobs} />}
        {jobs?.length === 0 && <p class="note">No job to show.</p>}
        {live.data?.length === FEW && limit === FEW && (
          <button type="button" class="more" onClick={() => setLimit(MANY)}>
            Show the newest {MANY}
          </button>
        )}
      </div>
    </>
  )
}

function JobTable({ jobs }: { jobs: JobHead[] }) {
  return (
    <table class="rows jobs">
      <thead>
        <tr>
          <th>Command</th>
          <th>Target</th>
          <th>Outcomes</th>
          <th>User</th>
          <th>Started</th>
        </tr>
      </thead>
      <tbody>
        {jobs.map(({ jid, command, target, counts, state, user, submittedAtMs }) => (
          <tr key={jid}>
            <td class="lead">
              <a class="id one-line" href={linkTo('jobs', jid)}>
                {command}
              </a>
            </td>
            <td>
              <span class="id one-line target">{target}</span>
            </td>
            <td class="lead">
              {state !== 'done' && <span class="badge busy">{state}</span>} <Tally counts={counts} />
            </td>
            <td class="dim">{user}</td>
            <td class="dim">
              <Ago atMs={submittedAtMs} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  )
}
