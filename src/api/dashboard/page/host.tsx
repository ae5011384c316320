// One host: what `muster why` says of it, its recent jobs and its grains.
import { Fragment } from 'preact'
import type { Diagnosis, Fleet, Grain, HostJob } from '../wire.ts'
import { useLive } from './live.ts'
import { Mark, Sign } from './marks.tsx'
import { Awaited, Panel, SearchBox, Some } from './parts.tsx'
import { linkTo, type Route, useFilters } from './route.ts'
import { Ago } from './words.tsx'

export function HostPage({ id, route, fleet }: { id: string; route: Route; fleet: Fleet | undefined }) {
  const query = `id=${encodeURIComponent(id)}`
  const diagnosis = useLive<Diagnosis>(`host/story?${query}`)
  const mayRun = fleet?.clusters.some(({ ids }) => ids.includes(id)) && !fleet.barred.includes(id)
  const healthy = diagnosis.data?.healthy
  return (
    <>
      <div class="heading">
        <h1 class="id">{id}</h1>
        {mayRun && (
          <div class="actions">
            <a class="button" href={linkTo('run', undefined, { type: 'list', target: id })}>
              Run a job here
            </a>
          </div>
        )}
      </div>
      {diagnosis.data && <Summary diagnosis={diagnosis.data} />}
      <div class="columns">
        <div>
          <Panel title="Why" aside={<code class="dim">muster why {id}</code>}>
            <Awaited live={diagnosis} />
            <dl class="pairs">
              {diagnosis.data?.lines
                .filter(({ label }) => label !== 'job' && (healthy || label !== 'next'))
                .map(({ label, text }, index) => (
                  <Fragment key={index}>
                    <dt>{label}</dt>
                    <dd>{text}</dd>
                  </Fragment>
                ))}
            </dl>
          </Panel>
          <RecentJobs query={query} />
        </div>
        <Grains query={query} route={route} />
      </div>
    </>
  )
}

function Summary({ diagnosis: { healthy, lines } }: { diagnosis: Diagnosis }) {
  const textsOf = (name: string): string[] => lines.filter(({ label }) => label === name).map(({ text }) => text)
  const causes = [
    ...textsOf('clone'),
    ...textsOf('link')
      .filter((text) => !/^up\b/.test(text))
      .map((text) => text.replace(/^down: /, '')),
    ...textsOf('key')
      .filter((text) => !text.startsWith('accepted as'))
      .map((text) => text.replace(/^(?=pending|denied|rejected|deleted)/, 'its key is ')),
    ...textsOf('grains'),
  ]
  const [cause] = causes
  const [next] = textsOf('next')
  return (
    <p class={healthy ? 'all-well' : 'all-well unwell'}>
      <Sign status={healthy ? 'up' : 'down'} /> <b>{healthy ? 'Up.' : `Needs attention${cause ? ':' : '.'}`}</b>{' '}
      {!healthy && cause}
      {!healthy && next && <span class="next">Next: {next}</span>}
    </p>
  )
}

function RecentJobs({ query }: { query: string }) {
  const live = useLive<HostJob[]>(`host/jobs?${query}`, { everyMs: 4000 })
  return (
    <Panel title="Recent jobs">
      <Awaited live={live} />
      {live.data?.length === 0 && <p class="note">None lately.</p>}
      {live.data?.map(({ job, outcome, reason }) => (
        <div class="group" key={job.jid}>
          <div class="group-head">
            <Mark status={outcome} />
            <a class="id" href={linkTo('jobs', job.jid)}>
              {job.command}
            </a>
            <span class="dim count">
              <Ago atMs={job.submittedAtMs} />
            </span>
          </div>
          {reason && <p class="reason">{reason}</p>}
        </div>
      ))}
    </Panel>
  )
}

function Grains({ query, route }: { query: string; route: Route }) {
  const live = useLive<Grain[]>(`host/grains?${query}`, { everyMs: 10_000 })
  const [filter, setFilter] = useFilters(route, ['search'])
  const search = filter('search')
  const text = search.trim().toLowerCase()
  const grains =
    live.data?.filter(({ path, values }) => `${path}:${values.join(' ')}`.toLowerCase().includes(text)) ?? []
  const aside = <SearchBox label="Search grains" value={search} onChange={(search) => setFilter({ search })} />
  return (
    <Panel title="Grains" aside={aside}>
      <Awaited live={live} />
      {live.data && grains.length === 0 && <p class="note">No grain to show.</p>}
      <Some items={grains} step={100}>
        {(shown) => (
          <dl class="pairs id">
            {shown.map(({ path, values }) => (
              <Fragment key={path}>
                <dt>{path}</dt>
                <dd>{values.join(', ')}</dd>
              </Fragment>
            ))}
          </dl>
        )}
      </Some>
    </Panel>
  )
}
