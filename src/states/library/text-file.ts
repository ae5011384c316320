// For the states that keep an entry in one of the host's text files.

import { nullIfMissing } from '../../base/errors.ts'
import { readText } from '../../modules/file/edit-text.ts'
import { splitLines, withLf } from '../../modules/file/line-ends.ts'

/** Empty for a missing file. */
export async function readLines(path: string): Promise<string[]> {
  return splitLines(withLf((await readText(path).catch(nullIfMissing)) ?? ''))
}

/** Puts `line` in the place of the first line that matches, or else at the end, and drops the other matches. */
export function withEntry(lines: string[], matches: (line: string) => boolean, line: string): string[] {
  const first = lines.findIndex(matches)
  if (first < 0) return [...lines, line]
  return lines.with(first, line).filter((each, index) => index === first || !matches(each))
}

export const wordsOf = (line: string) => line.replace(/#.*/s, '').split(/\s+/).filter(Boolean)
