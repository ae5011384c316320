// What is wrong, worst first. Hosts that are down for one cause make one line.
import type { ComponentChildren } from 'preact'
import { groupBy } from '../../../core/batches.ts'
import type { Fleet, JobHead } from '../wire.ts'
import { useLive } from './live.ts'
import { hasTrouble, Sign, type Status, Tally } from './marks.tsx'
import { Panel, Some } from './parts.tsx'
import { linkTo } from './route.ts'
import { Ago, counted, HostLink, HostNames } from './words.tsx'

const JOBS_LOOKED_AT = 20
const RECENT_MS = 3_600_000

interface Item {
  key: string
  status: Status
  what: ComponentChildren
  why: ComponentChildren
}

export function Attention({ fleet }: { fleet: Fleet }) {
  const jobs = useLive<JobHead[]>(`jobs?limit=${JOBS_LOOKED_AT}`, { everyMs: 4000 }).data ?? []
  const total = fleet.clusters.reduce((sum, { ids }) => sum + ids.length, 0)
  const down = fleet.clusters.flatMap((cluster) => cluster.down)
  const outages = [...hubItems(fleet), ...hostItems(down)]
  const others = [...warningItems(fleet), ...jobItems(jobs)]
  if (outages.length + others.length === 0) {
    return (
      <p class="all-well">
        <Sign status="up" /> <b>Nothing needs attention.</b> {total > 0 && `${counted(total, 'host')} up, none down.`}
      </p>
    )
  }
  const aside = <span class="dim">{`${down.length.toLocaleString('en')} of ${counted(total, 'host')} down`}</span>
  return (
    <Panel title="Needs attention" aside={aside} tone={outages.length > 0 ? 'bad' : undefined}>
      {[outages, others].map((items, index) => (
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
    // A reason changes as time passes, and the line must keep the focus.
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

function jobItems(jobs: JobHead[]): Item[] {
  const matters = ({ state, counts, submittedAtMs }: JobHead): boolean =>
    state === 'paused' || (hasTrouble(counts) && (state !== 'done' || Date.now() - submittedAtMs < RECENT_MS))
  return jobs.filter(matters).map(({ jid, command, counts, state, submittedAtMs, user }) => ({
    key: jid,
    status: counts.failed ? 'failed' : 'lost',
    what: (
      <span class="one-line">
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
