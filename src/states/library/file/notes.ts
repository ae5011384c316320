import type { StateResult } from '../../declare.ts'

/** A note says what a state keeps or leaves out on purpose, and why. */
export function noted(result: StateResult, notes: string[]): StateResult {
  return notes.length > 0 ? { ...result, comment: [result.comment, ...notes].join('\n') } : result
}
