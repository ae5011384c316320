import { type Counts, OUTCOMES, type Outcome } from '../protocol/outcome.ts'

/** Final outcomes come first. */
export const OUTCOME_ORDER = [...OUTCOMES.slice(OUTCOMES.indexOf('ok')), 'lost', 'running', 'sent', 'queued'] as const

/** Such as `3 ok, 1 offline`. */
export function formatCounts(counts: Counts, decorate = (_outcome: Outcome, text: string) => text): string {
  const present = OUTCOME_ORDER.filter((outcome) => counts[outcome])
  return present.map((outcome) => decorate(outcome, `${counts[outcome]} ${outcome}`)).join(', ')
}
