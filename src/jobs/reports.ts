import type { Report } from '../protocol/statements.ts'

const REASON_MAX_CHARS = 1000

export function makeReport(jid: string, outcome: Report['outcome'], details: Partial<Report> = {}): Report {
  const empty = { retcode: null, value: null, durationMs: null, pid: null, absenceMs: null, onlyBoot: null }
  return {
    jid,
    outcome,
    started: true,
    ...empty,
    ...details,
    reason: details.reason?.slice(0, REASON_MAX_CHARS) ?? null,
  }
}
