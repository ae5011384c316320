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

/** What Salt's scripts look for in the place of a return. */
export function didNotReturn(outcome: Outcome, reason: string | null): string {
  return `Minion did not return. [${outcome}${reason ? `: ${reason}` : ''}]`
}
