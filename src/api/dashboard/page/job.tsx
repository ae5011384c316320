// One job: its results, worst and rarest first, beside a grid of its targets.
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import { groupBy } from '../../../base/batches.ts'
import { formatDuration } from '../../../base/duration.ts'
import { inIdOrder } from '../../../base/order.ts'
import { type Counts, countOutcomes, type Outcome } from '../../../protocol/outcome.ts'
import type { JobHead, JobTarget, Offers } from '../wire.ts'
import { Grid, NAMED_MAX } from './grid.tsx'
import { JobActions } from './job-actions.tsx'
import { type JobFeed, type OutputLine, useJobFeed } from './job-feed.ts'
import { useLive } from './live.ts'
import { MARKS, Mark, present, Tally } from './marks.tsx'
import { Awaited, Dialog, Notices, Panel, Problem } from './parts.tsx'
import { ResultGroups, ResultOf } from './results.tsx'
import { Ago, counted, HostLink, JobLink } from './words.tsx'

const ID_COLUMN_MAX_CHARS = 24
const PAUSED = 'The rollout is paused: no further host gets the job until it is resumed.'

export function JobPage({ jid }: { jid: string }) {
  const feed = useJobFeed(jid)
  const [only, setOnly] = useState<Outcome | null>(null)
  const [opened, setOpened] = useState<string | null>(null)
  const { job } = feed
  const [dialogs, setDialogs] = useState(0)
  const isDone = job?.state === 'done'
  const retries = useLive<JobHead[]>(job && `jobs/${jid}/retries`).data ?? []
  const nudge = JSON.stringify([dialogs, isDone && job.counts, retries.map(({ state }) => state)])
  const offers = useLive<Offers>(isDone ? `jobs/${jid}/offers` : null, { everyMs: null, nudge }).data
  if (!job) return <Awaited live={{ refusal: feed.refusal ?? undefined }} />

  const all = [...feed.targets.values()].sort(inIdOrder)
  const counts = all.length < job.targetCount ? job.counts : countOutcomes(all)
  const shown = only && counts[only] ? all.filter(({ outcome }) => outcome === only) : all
  const target = opened === null ? undefined : feed.targets.get(opened)
  return (
    <>
      <div class="heading">
        <h1 class="id command">{job.command}</h1>
        <JobActions job={job} counts={counts} offers={offers} onClosed={() => setDialogs(dialogs + 1)} />
      </div>
      <Facts job={job} retries={retries} />
      <Problem
        text={
          feed.refusal ?? (feed.broken ? 'The stream of this job has broken, so it may be behind. Trying again…' : null)
        }
      />
      <Notices texts={job.state === 'done' ? [] : job.state === 'paused' ? [PAUSED, ...feed.notices] : feed.notices} />
      <Notices texts={offers?.retryObstacle ? [`No retry here: ${offers.retryObstacle}`] : []} />
      <Progress counts={counts} only={only} onChoose={setOnly} />
      <div class="columns">
        <ResultGroups feed={feed} jid={jid} targets={shown} />
        <div>
          {feed.lines.length > 0 && <Output lines={feed.lines} />}
          <Targets targets={shown} onOpen={setOpened} />
        </div>
      </div>
      {target && <TargetDialog feed={feed} jid={jid} target={target} onClose={() => setOpened(null)} />}
    </>
  )
}

function Facts({ job, retries }: { job: JobHead; retries: JobHead[] }) {
  return (
    <p class="facts">
      <span class={`badge ${job.state === 'done' ? 'idle' : job.state === 'active' ? 'busy' : 'warn'}`}>
        {job.state}
      </span>
      <span class="aim">
        {counted(job.targetCount, 'target')}: <span class="id">{job.target}</span>
      </span>
      {job.rollout && <span>{job.rollout}</span>}
      <span>
        <Ago atMs={job.submittedAtMs} />, by {job.user} on {job.issuer}
      </span>
      <span class="id">{job.jid}</span>
      {job.retryOf && (
        <span>
          retry of <JobLink jid={job.retryOf} />
        </span>
      )}
      {retries.map(({ jid, counts }) => (
        <span key={jid}>
          retried by <JobLink jid={jid} /> <Tally counts={counts} />
        </span>
      ))}
    </p>
  )
}

interface ProgressProps {
  counts: Counts
  only: Outcome | null
  onChoose(outcome: Outcome | null): void
}

/** The counts are the grid's legend, and clicking one filters the page by its outcome. */
function Progress({ counts, only, onChoose }: ProgressProps) {
  return (
    <div class="progress">
      <fieldset aria-label="Outcomes">
        {present(counts).map(([outcome, count]) => (
          <button
            key={outcome}
            type="button"
            aria-pressed={only === outcome}
            title={`Show only the ${outcome}`}
            onClick={() => onChoose(only === outcome ? null : outcome)}
          >
            <Mark status={outcome} count={count} />
          </button>
        ))}
      </fieldset>
      <div class="meter" aria-hidden="true">
        {present(counts).map(([outcome, count]) => (
          <span key={outcome} class={MARKS[outcome].tone} style={{ flexGrow: count }} />
        ))}
      </div>
    </div>
  )
}

function Targets({ targets, onOpen }: { targets: JobTarget[]; onOpen(id: string): void }) {
  const sites = [...groupBy(targets, ({ site }) => (site === null ? 'unknown ids' : `site ${site}`))]
  return (
    <Panel title="Hosts" aside={<span class="dim">Choose one for its own result</span>}>
      {sites
        .sort(([a], [b]) => a.localeCompare(b))
        .map(([site, members]) => (
          <div class="branch" key={site}>
            <div class="hub dim">
              {site} <span class="count">{counted(members.length, 'host')}</span>
            </div>
            <Grid
              label={`Targets in ${site}`}
              named={targets.length <= NAMED_MAX}
              onOpen={onOpen}
              cells={members.map(({ id, outcome, reason }) => ({ id, status: outcome, reason }))}
            />
          </div>
        ))}
    </Panel>
  )
}

/** Stays scrolled to the newest line, unless the reader has scrolled up. */
function Output({ lines }: { lines: OutputLine[] }) {
  const element = useRef<HTMLPreElement>(null)
  const following = useRef(true)
  useLayoutEffect(() => {
    if (following.current) element.current?.scrollTo(0, element.current.scrollHeight)
  }, [lines])
  const scrolled = ({ scrollHeight, scrollTop, clientHeight }: HTMLElement): void => {
    following.current = scrollHeight - scrollTop - clientHeight < 24
  }
  const width = Math.min(ID_COLUMN_MAX_CHARS, Math.max(...lines.map(({ id }) => id.length)))
  return (
    <Panel title="Live output" aside={<span class="dim">The last lines from all hosts</span>}>
      <pre ref={element} class="stream" onScroll={(event) => scrolled(event.currentTarget)}>
        {lines.map(({ serial, id, text }) => (
          <div key={serial}>
            <span class="dim">{`${id.padEnd(width)} │ `}</span>
            {text}
          </div>
        ))}
      </pre>
    </Panel>
  )
}

interface TargetProps {
  feed: JobFeed
  jid: string
  target: JobTarget
  onClose(): void
}

function TargetDialog({ feed, jid, target, onClose }: TargetProps) {
  const { id, outcome, reason, retcode, durationMs, via, digest } = target
  const tail = feed.tails.get(id)
  return (
    <Dialog title={<span class="id">{id}</span>} wide onClose={onClose}>
      <div class="body">
        <p class="facts">
          <Mark status={outcome} />
          {durationMs !== null && <span>took {formatDuration(durationMs)}</span>}
          {retcode !== null && <span>retcode {retcode}</span>}
          {via.length > 0 && <span>via {via.join(' > ')}</span>}
          <span>
            host page: <HostLink id={id} />
          </span>
        </p>
        {reason && <p>{reason}</p>}
        {digest === null ? tail && <pre>{tail}</pre> : <ResultOf feed={feed} jid={jid} target={target} />}
      </div>
    </Dialog>
  )
}
