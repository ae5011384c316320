// The hosts that a rule gives its functions on.
import type { Target } from '../protocol/job.ts'
import { compoundWords } from './target-compound.ts'

const ID_PATTERN = /^(E@|P@id:)(.+)$/s

/** Rewrites each regular expression for ids in a compound target. */
export function withIdPatterns(expression: string, change: (pattern: string) => string): string {
  const words = compoundWords(expression)
  if (!words.some((word) => ID_PATTERN.test(word))) return expression
  return words.map((word) => word.replace(ID_PATTERN, (_, kind, pattern) => kind + change(pattern))).join(' ')
}

/**
 * In a job's target `E@web1` matches every id that starts so, and in a rule's only the whole id. A host must match both
 * readings, so that `not E@db` still keeps db1 out.
 */
export function ruleTarget(written: string): Target {
  const whole = withIdPatterns(written, (pattern) => `(?:${pattern})\\Z`)
  const expression = whole === written ? written : `( ${written} ) and ( ${whole} )`
  return { type: 'compound', expression, delimiter: ':', site: null }
}
