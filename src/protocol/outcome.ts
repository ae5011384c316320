export const OUTCOMES = [
  'queued',
  'sent',
  'running',
  'lost',
  'ok',
  'failed',
  'cancelled',
  'interrupted',
  'refused',
  'offline',
  'skipped',
] as const

export type Outcome = (typeof OUTCOMES)[number]

export function isFinal(outcome: Outcome): boolean {
  return outcome !== 'queued' && outcome !== 'sent' && outcome !== 'running' && outcome !== 'lost'
}

/** The text that Salt's scripts look for in the place of a return. */
export function didNotReturn(outcome: Outcome, reason: string | null): string {
  return `Minion did not return. [${outcome}${reason ? `: ${reason}` : ''}]`
}

export type Counts = Partial<Record<Outcome, number>>

const PROBLEMS = ['failed', 'interrupted', 'refused', 'lost', 'offline'] as const

export function hasProblem(counts: Counts): boolean {
  return PROBLEMS.some((outcome) => counts[outcome])
}

export function countOutcomes(targets: Iterable<{ outcome: Outcome }>): Counts {
  const counts: Counts = {}
  for (const { outcome } of targets) counts[outcome] = (counts[outcome] ?? 0) + 1
  return counts
}
