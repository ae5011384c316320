// Formats counts, times and lists of hosts.
import { Fragment } from 'preact'
import { useEffect, useMemo, useState } from 'preact/hooks'
import { formatDuration } from '../../../base/duration.ts'
import { foldIds } from '../../../base/id-ranges.ts'
import { formatMoment } from '../../../base/moment.ts'
import { linkTo } from './route.ts'

/** More hosts than this are folded into ranges, and are no longer a tab stop each. */
const LINKED_MAX = 4
const RANGES_SHOWN = 8

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`
}

/** Times are in UTC, as they are in the agent's reasons. */
export function utc(atMs: number): string {
  return `${formatMoment(atMs)} UTC`
}

export function Ago({ atMs }: { atMs: number }) {
  const [nowMs, setNowMs] = useState(Date.now())
  useEffect(() => {
    const timer = setInterval(() => setNowMs(Date.now()), 1000)
    return () => clearInterval(timer)
  }, [])
  const agoMs = Math.max(1000, Math.round((nowMs - atMs) / 1000) * 1000)
  return <time title={utc(atMs)}>{formatDuration(agoMs)} ago</time>
}

export function HostLink({ id }: { id: string }) {
  return (
    <a class="id" href={linkTo('hosts', id)}>
      {id}
    </a>
  )
}

export function JobLink({ jid }: { jid: string }) {
  return (
    <a class="id" href={linkTo('jobs', jid)}>
      {jid}
    </a>
  )
}

export function HostNames({ ids }: { ids: string[] }) {
  const [all, setAll] = useState(false)
  const ranges = useMemo(() => foldIds(ids), [ids.join()])
  if (ids.length <= LINKED_MAX) {
    return (
      <span class="names">
        {ranges.map((id, index) => (
          <Fragment key={id}>
            {index > 0 && ', '}
            <HostLink id={id} />
          </Fragment>
        ))}
      </span>
    )
  }
  return (
    <span class="names">
      {(all ? ranges : ranges.slice(0, RANGES_SHOWN)).map((range, index) => (
        <Fragment key={range}>
          {index > 0 && ', '}
          <span class="id range">{range}</span>
        </Fragment>
      ))}{' '}
      {ranges.length > RANGES_SHOWN && (
        <button type="button" class="link" onClick={() => setAll(!all)}>
          {all ? 'fewer' : 'and more…'}
        </button>
      )}
    </span>
  )
}
