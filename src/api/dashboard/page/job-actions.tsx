// Cancel, pause, resume and retry.
import { useState } from 'preact/hooks'
import { type Counts, isFinal } from '../../../core/outcome.ts'
import type { Done, JobHead } from '../wire.ts'
import { present, Tally } from './marks.tsx'
import { type Action, Confirm, Notices } from './parts.tsx'
import { go, linkTo } from './route.ts'
import { counted } from './words.tsx'

const STEERING = {
  cancel: ['Cancel', 'It is stopped where it runs, and skipped where it was not sent. What it has done stays done.'],
  pause: ['Pause', 'Hosts that have the job finish it. No further host gets it until you resume.'],
  resume: ['Resume', 'The hosts that wait get the job in their turn.'],
} as const

export function JobActions({ job, counts }: { job: JobHead; counts: Counts }) {
  const [action, setAction] = useState<Action | null>(null)
  const [notices, setNotices] = useState<string[]>([])
  const command = <pre>{job.command}</pre>

  const steer = (name: keyof typeof STEERING) => {
    const [verb, effect] = STEERING[name]
    const asked: Action = {
      title: `${verb} this job?`,
      verb: `${verb} the job`,
      details: (
        <>
          {command}
          <p>{effect}</p>
        </>
      ),
      path: `jobs/${job.jid}/steer`,
      body: { action: name },
      done: (done) => setNotices(done.notices),
    }
    return (
      <button type="button" onClick={() => setAction(asked)}>
        {verb}
      </button>
    )
  }

  const retry = (includeLost: boolean) => {
    const again = present(counts).filter(([outcome]) =>
      outcome === 'lost' ? includeLost : isFinal(outcome) && outcome !== 'ok',
    )
    const count = again.reduce((sum, [, number]) => sum + number, 0)
    const asked: Action = {
      title: `Retry on ${counted(count, 'host')}?`,
      verb: 'Run it again',
      details: (
        <>
          {command}
          <p>
            <Tally counts={Object.fromEntries(again)} />
          </p>
          {includeLost && <p class="problem">A lost host may have run the job already, and would then run it twice.</p>}
        </>
      ),
      path: `jobs/${job.jid}/retry`,
      body: { includeLost },
      done: ({ jid }: Done) => go(linkTo('jobs', jid ?? undefined)),
    }
    const label = `Retry ${count.toLocaleString('en')}${includeLost ? ', with the lost' : ''}`
    return (
      count > 0 && (
        <button type="button" onClick={() => setAction(asked)}>
          {label}
        </button>
      )
    )
  }

  const isOpen = present(counts).some(([outcome]) => !isFinal(outcome))
  return (
    <div class="actions">
      {job.state === 'paused' ? steer('resume') : job.rollout !== null && job.state === 'active' && steer('pause')}
      {isOpen && job.state !== 'cancelling' && steer('cancel')}
      {job.state === 'done' && retry(false)}
      {job.state === 'done' && !!counts.lost && retry(true)}
      <Notices texts={notices} />
      {action && <Confirm action={action} onClose={() => setAction(null)} />}
    </div>
  )
}
