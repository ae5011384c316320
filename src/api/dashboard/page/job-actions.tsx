// Cancel, pause, resume, retry, and run again.
import { useState } from 'preact/hooks'
import { type Counts, isFinal } from '../../../protocol/outcome.ts'
import type { Again, JobHead, Offers, RetryOffer, RunForm } from '../wire.ts'
import { send } from './connection.ts'
import { present, Tally } from './marks.tsx'
import { type Action, Confirm, Notices } from './parts.tsx'
import { go, linkTo } from './route.ts'
import { openRunForm } from './run-draft.ts'
import { counted, HostNames, JobLink } from './words.tsx'

const STEERING = {
  cancel: ['Cancel', 'It is stopped where it runs, and skipped where it was not sent. What it has done stays done.'],
  pause: ['Pause', 'Hosts that have the job finish it. No further host gets it until you resume.'],
  resume: ['Resume', 'The hosts that wait get the job in their turn.'],
} as const

interface Props {
  job: JobHead
  counts: Counts
  offers: Offers | undefined
  /** A dialog has closed, so what is offered may be out of date. */
  onClosed(): void
}

export function JobActions({ job, counts, offers, onClosed }: Props) {
  const [action, setAction] = useState<Action | null>(null)
  /** The notices that a cancel gave. Those of other actions would only repeat the job's state, and then go stale. */
  const [ofCancel, setOfCancel] = useState<string[]>([])

  const steer = (name: keyof typeof STEERING) => {
    const [verb, effect] = STEERING[name]
    const asked: Action = {
      title: `${verb} this job?`,
      verb: `${verb} the job`,
      details: (
        <>
          <pre>{job.command}</pre>
          <p>{effect}</p>
        </>
      ),
      path: `jobs/${job.jid}/steer`,
      body: { action: name, shownSteers: job.steers },
      done: ({ notices }) => name === 'cancel' && setOfCancel(notices),
    }
    return (
      <button type="button" onClick={() => setAction(asked)}>
        {verb}
      </button>
    )
  }
  const close = (): void => {
    setAction(null)
    onClosed()
  }
  /** The button may be hours old, so the offer is fetched again before the dialog shows it. */
  const askToRetry = async (offer: RetryOffer): Promise<void> => {
    const { retries } = await send<Offers>(`jobs/${job.jid}/offers`).catch(() => ({ retries: [offer] }))
    const now = retries.find(({ again, includeLost }) => again === offer.again && includeLost === offer.includeLost)
    if (now) setAction(retryAction(job, now))
    else close()
  }

  const isOpen = present(counts).some(([outcome]) => !isFinal(outcome))
  return (
    <div class="actions">
      {job.pausable && job.state === 'paused' && steer('resume')}
      {job.pausable && job.state === 'active' && steer('pause')}
      {isOpen && job.state !== 'cancelling' && steer('cancel')}
      {offers?.retries.map((offer) => (
        <button key={retryLabel(offer)} type="button" onClick={() => askToRetry(offer)}>
          {retryLabel(offer)}
        </button>
      ))}
      {offers?.again && <RunAgain job={job} again={offers.again} />}
      <Notices texts={job.state === 'cancelling' ? ofCancel : []} />
      {action && <Confirm action={action} onClose={close} />}
    </div>
  )
}

function retryLabel({ ids, again, includeLost }: RetryOffer): string {
  const extras = [includeLost && 'the lost', again && 'those retried before'].filter(Boolean).join(' and ')
  return `Retry ${ids.length.toLocaleString('en')}${extras && `, with ${extras}`}`
}

function retryAction(job: JobHead, { includeLost, again, ids, counts, served, shown }: RetryOffer): Action {
  return {
    title: `Retry on ${counted(ids.length, 'host')}?`,
    verb: 'Run it again',
    details: (
      <>
        <pre>{job.command}</pre>
        <p>
          <HostNames ids={ids} />
        </p>
        <p>
          <Tally counts={counts} />
        </p>
        {includeLost && <p class="problem">A lost host may have run the job already, and would then run it twice.</p>}
        {served.map((retry) => (
          <p key={retry.jid} class={again ? 'problem' : 'dim'}>
            Retry <JobLink jid={retry.jid} /> already went to <HostNames ids={retry.ids} />.{' '}
            {again ? 'The job would run there once more.' : 'This one does not.'}
          </p>
        ))}
      </>
    ),
    path: `jobs/${job.jid}/retry`,
    body: { includeLost, again, shown },
    done: ({ jid }) => go(linkTo('jobs', jid ?? undefined)),
  }
}

/** These buttons only fill in the run form, which shows the hosts that the target matches now. */
function RunAgain({ job: { jid, targetCount }, again }: { job: JobHead; again: Again }) {
  const [asked, setAsked] = useState(false)
  const fill = (form: RunForm, wasTest: boolean) => openRunForm({ form, from: { jid, targetCount, wasTest } })
  const forReal = 'form' in again && again.forReal
  return (
    <>
      <button type="button" onClick={() => ('form' in again ? fill(again.form, false) : setAsked(true))}>
        Run again…
      </button>
      {forReal && (
        <button type="button" class="primary" onClick={() => fill(forReal, true)}>
          Run for real…
        </button>
      )}
      <Notices texts={asked && 'obstacle' in again ? [again.obstacle] : []} />
    </>
  )
}
