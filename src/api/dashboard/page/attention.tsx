// What is wrong, worst first. Hosts that are down for one cause make one line.
import type { ComponentChildren } from 'preact'
import { groupBy } from '../../../base/batches.ts'
import { hasProblem } from '../../../protocol/outcome.ts'
import type { Fleet, JobHead } from '../wire.ts'
import { useJobSearch } from './job-search.ts'
import { Sign, type Status, Tally } from './marks.tsx'
import { Awaited, Panel, Some } from './parts.tsx'
import { linkTo } from './route.ts'
import { Ago, counted, HostLink, HostNames } from './words.tsx'

/** How many jobs of each kind are listed. The jobs page has the rest. */
const JOBS_LISTED = 50
const EVERY_MS = 4000
const RECENT_MS = 3_600_000

interface Item {
  key: string
  status: Status
  what: ComponentChildren
  why: ComponentChildren
}

export function Attention({ fleet }: { fleet: Fleet }) {
  // Each kind has its own search, so that newer jobs cannot push out a paused rollout.
  const searches = [
    useJobSearch({ limit: JOBS_LISTED, open: true, paused: true }, EVERY_MS),
    useJobSearch({ limit: JOBS_LISTED, open: true, troubled: true }, EVERY_MS),
    useJobSearch({ limit: JOBS_LISTED, troubled: true, withinMs: RECENT_MS }, EVERY_MS),
  ]
  const found = searches.map(({ data }) => data?.jobs ?? [])
  const jobs = [...new Map(found.flat().map((job) => [job.jid, job])).values()]
  const total = fleet.clusters.reduce((sum, { ids }) => sum + ids.length, 0)
  const down = fleet.clusters.flatMap((cluster) => cluster.down)
  const outages = [...hubItems(fleet), ...hostItems(down)]
  const isCut = found.some((some) => some.filter(matters).length === JOBS_LISTED)
  const ofJobs = [...jobItems(jobs), ...(isCut ? [MORE_JOBS] : [])]
  const lists = [outages, warningItems(fleet), ofJobs]
  if (lists.flat().length === 0) {
    const awaited = searches.find(({ data }) => data?.reachedMs !== null)
    if (awaited)
      return (
        <div class="panel">
          <Awaited live={{ refusal: awaited.refusal }} />
        </div>
      )
    return (
      <p class="all-well">
        <Sign status="up" /> <b>Nothing needs attention.</b> {total > 0 && `${counted(total, 'host')} up, none down.`}
      </p>
    )
  }
  const aside = <span class="dim">{`${down.length.toLocaleString('en')} of ${counted(total, 'host')} down`}</span>
  return (
    <Panel title="Needs attention" aside={aside} tone={outages.length > 0 ? 'bad' : undefined}>
      {lists.map((items, index) => (
        <Some key={index} items={items} step={4}>
          {(shown) => (
            <ul class="attention">
              {shown.map(({ key, status, what, why }) => (
                <li key={key}>
                  <Sign status={status} />
                  <span>{what}</span>
                  <span class="why">{why}</span>
                </li>
              ))}
            </ul>
          )}
        </Some>
      ))}
    </Panel>
  )
}

function hubItems({ hubs }: Fleet): Item[] {
  return hubs
    .filter(({ down }) => down !== null)
    .map(({ id, role, site, down }) => ({
      key: `hub ${id}`,
      status: 'down',
      what: (
        <>
          <b>{role} down</b> <HostLink id={id} />
        </>
      ),
      why: role === 'master' ? down : `${down}, in site ${site}`,
    }))
}

function hostItems(down: [id: string, reason: string][]): Item[] {
  const groups = [...groupBy(down, ([, reason]) => reason)].sort(([, a], [, b]) => b.length - a.length)
  return groups.map(([reason, hosts]) => ({
    // Not keyed by the reason, whose text changes over time: a new key would lose the focus.
    key: `host ${hosts[0]?.[0]}`,
    status: 'down',
    what: (
      <>
        <b>{counted(hosts.length, 'host')} down</b> <HostNames ids={hosts.map(([id]) => id)} />
      </>
    ),
    why: reason,
  }))
}

function warningItems({ warnings, pendingKeys }: Fleet): Item[] {
  const items = warnings.map((text): Item => ({ key: text, status: 'interrupted', what: <b>Warning</b>, why: text }))
  if (!pendingKeys) return items
  const what = <a href={linkTo('keys')}>{counted(pendingKeys, 'key')} waiting</a>
  return [...items, { key: 'keys', status: 'lost', what, why: 'A host gets no job until its key is accepted' }]
}

const MORE_JOBS: Item = {
  key: 'more jobs',
  status: 'lost',
  what: <a href={linkTo('jobs', undefined, { problems: '1' })}>More jobs with problems</a>,
  why: 'Only the newest are listed here',
}

function matters({ state, counts, submittedAtMs }: JobHead): boolean {
  return state === 'paused' || (hasProblem(counts) && (state !== 'done' || Date.now() - submittedAtMs < RECENT_MS))
}

function jobItems(jobs: JobHead[]): Item[] {
  return jobs.filter(matters).map(({ jid, command, counts, state, submittedAtMs, user }) => ({
    key: jid,
    status: counts.failed ? 'failed' : 'lost',
    what: (
      <span>
        <b>{state === 'paused' ? 'Paused job' : 'Job'}</b>{' '}
        <a class="id" href={linkTo('jobs', jid)}>
          {command}
        </a>
      </span>
    ),
    why: (
      <>
        <Tally counts={counts} />{' '}
        <span class="dim when">
          <Ago atMs={submittedAtMs} />, by {user}
        </span>
      </>
    ),
  }))
}
