import { isDict } from '../value/value.ts'
import type { Entry } from './entry.ts'

const OPERATORS = new Set(['and', 'or', 'not', '(', ')'])

/** Salt writes a group as a compound target, as a list of its words, or as bare ids or regular expressions. */
export function readNodegroups(entry: Entry): Map<string, string> {
  return new Map(entry.entries().map(([name, group]) => [name, compoundOf(group)]))
}

function compoundOf(group: Entry): string {
  if (group.value === null || isDict(group.value)) throw group.wrong('expected a compound target or a list of ids.')
  const words = group.items().flatMap((item) => item.text().split(/\s+/).filter(Boolean))
  if (words.length === 0) return 'not *'
  if (words.some((word) => OPERATORS.has(word) || /^\(*[A-Z]\W?@|\*/.test(word))) return words.join(' ')
  if (words.some((word) => /[()[\]{}\\?]/.test(word))) return words.map((word) => `E@${word}`).join(' or ')
  return `L@${words.flatMap((word) => word.split(',').filter(Boolean)).join(',')}`
}
