import type { Difference } from '../plan.ts'

const onlyIn = (lines: string[], others: string[]) => lines.filter((line) => !others.includes(line)).join('\n') || null

/** For one entry of a list that many states share: only the lines that go, and those that come. */
export function lineDifference(resource: string, name: string, before: string[], after: string[]): Difference {
  return { resource, name, old: onlyIn(before, after), new: onlyIn(after, before) }
}
