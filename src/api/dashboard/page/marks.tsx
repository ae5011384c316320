// How outcomes and presence look. Each has a sign and a word of its own, so that colour is never the only difference.
import type { Counts, Outcome } from '../../../protocol/outcome.ts'
import type { StateResult } from '../wire.ts'

export type Status = Outcome | 'up' | 'down' | Exclude<StateResult['verdict'], 'failed'>
type Tone = 'bad' | 'warn' | 'idle' | 'busy' | 'good'

export const MARKS: Record<Status, { sign: string; tone: Tone }> = {
  failed: { sign: '✕', tone: 'bad' },
  interrupted: { sign: '!', tone: 'bad' },
  refused: { sign: '⊘', tone: 'bad' },
  lost: { sign: '?', tone: 'warn' },
  offline: { sign: '○', tone: 'warn' },
  cancelled: { sign: '■', tone: 'idle' },
  skipped: { sign: '–', tone: 'idle' },
  running: { sign: '▸', tone: 'busy' },
  sent: { sign: '›', tone: 'idle' },
  queued: { sign: '·', tone: 'idle' },
  ok: { sign: '✓', tone: 'good' },
  up: { sign: '✓', tone: 'good' },
  down: { sign: '✕', tone: 'bad' },
  changed: { sign: '±', tone: 'busy' },
  'would change': { sign: '~', tone: 'warn' },
  clean: { sign: '✓', tone: 'good' },
}

/** Outcomes in order of urgency. */
export const WORST_FIRST: Outcome[] = [
  'failed',
  'interrupted',
  'refused',
  'lost',
  'offline',
  'cancelled',
  'skipped',
  'running',
  'sent',
  'queued',
  'ok',
]

export function isTrouble(status: Status): boolean {
  return MARKS[status].tone === 'bad' || MARKS[status].tone === 'warn'
}

export function present(counts: Counts): [Outcome, number][] {
  return WORST_FIRST.flatMap((outcome): [Outcome, number][] => (counts[outcome] ? [[outcome, counts[outcome]]] : []))
}

export function Sign({ status }: { status: Status }) {
  return (
    <span class={`sign ${MARKS[status].tone}`} aria-hidden="true">
      {MARKS[status].sign}
    </span>
  )
}

export function Mark({ status, count }: { status: Status; count?: number }) {
  return (
    <span class={isTrouble(status) ? 'mark loud' : 'mark'}>
      <Sign status={status} />
      {count === undefined ? status : `${count.toLocaleString('en')} ${status}`}
    </span>
  )
}

export function Tally({ counts }: { counts: Counts }) {
  return (
    <span class="tally">
      {present(counts).map(([outcome, count]) => (
        <Mark key={outcome} status={outcome} count={count} />
      ))}
    </span>
  )
}
