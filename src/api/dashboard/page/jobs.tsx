import type { JobHead } from '../wire.ts'
import { useJobSearch } from './job-search.ts'
import { Tally } from './marks.tsx'
import { Awaited, SearchBox } from './parts.tsx'
import { linkTo, type Route, useFilters } from './route.ts'
import { Ago, counted } from './words.tsx'

const PAGE_JOBS = 50

export function JobsPage({ route }: { route: Route }) {
  const [filter, setFilter] = useFilters(route, ['search', 'open', 'problems', 'before'])
  const [search, open, problems, before] = [filter('search'), filter('open'), filter('problems'), filter('before')]
  const text = search.trim()
  // Asking for one job more than fits on a page tells whether there is another page.
  const query = { text, open: open !== '', troubled: problems !== '', before: before || null, limit: PAGE_JOBS + 1 }
  const live = useJobSearch(query, 2000, text ? 250 : 0)
  const jobs = live.data?.jobs.slice(0, PAGE_JOBS)
  const reachedMs = live.data?.reachedMs ?? null
  const hasOlder = !live.stale && (live.data?.jobs.length ?? 0) > PAGE_JOBS
  const pageFrom = (jid = '') => linkTo('jobs', undefined, { search, open, problems, before: jid })
  const checkbox = (name: 'open' | 'problems', label: string) => (
    <label>
      <input
        type="checkbox"
        checked={filter(name) !== ''}
        onChange={() => setFilter({ [name]: filter(name) ? '' : '1', before: '' })}
      />{' '}
      {label}
    </label>
  )
  return (
    <>
      <h1>Jobs</h1>
      <search class="filters">
        <SearchBox
          label="Search jobs"
          hint="Search by id, command, target or user"
          value={search}
          onChange={(search) => setFilter({ search, before: '' })}
        />
        {checkbox('open', 'Only open')}
        {checkbox('problems', 'Only with problems')}
        <span class="dim" role="status">
          {jobs &&
            !live.stale &&
            reachedMs === null &&
            `${counted(jobs.length, 'job')}${hasOlder || before ? ' on this page' : ''}`}
        </span>
      </search>
      <div class={live.stale && jobs ? 'panel stale' : 'panel'}>
        <Awaited live={live} />
        {jobs && jobs.length > 0 && <JobTable jobs={jobs} />}
        {reachedMs !== null && (
          <p class="note">
            Searching, and now at <Ago atMs={reachedMs} />…
          </p>
        )}
        {jobs?.length === 0 && reachedMs === null && !live.stale && <p class="note">No job to show.</p>}
        {(before || hasOlder) && (
          <p class="pager">
            {before && <a href={pageFrom()}>Newest jobs</a>}
            {hasOlder && <a href={pageFrom(jobs?.at(-1)?.jid)}>Older jobs</a>}
          </p>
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
        {jobs.map(({ jid, command, target, counts, state, user, submittedAtMs, retryOf }) => (
          <tr key={jid}>
            <td class="lead">
              <a class="id" href={linkTo('jobs', jid)}>
                {command}
              </a>
            </td>
            <td>
              <span class="id target">{target}</span>
            </td>
            <td class="lead">
              {retryOf && <span class="badge idle">retry</span>}{' '}
              {state !== 'done' && <span class={state === 'active' ? 'badge busy' : 'badge warn'}>{state}</span>}{' '}
              <Tally counts={counts} />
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
