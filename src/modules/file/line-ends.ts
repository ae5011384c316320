// An edit sees every line end as LF, and the file gets its own ends back.
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'

/** The end that most lines of a text have. */
export function lineEndOf(text: string): string {
  if (!text.includes('\r\n')) return '\n'
  const [all, crlf] = [text.split('\n').length - 1, text.split('\r\n').length - 1]
  return 2 * crlf >= all ? '\r\n' : '\n'
}

export const withLf = (text: string) => text.replaceAll('\r\n', '\n')

/** `edited` has LF. An unchanged line gets its old end back, and a changed one that of the line it replaces. */
export async function restoreLineEnds(old: string, edited: string): Promise<string> {
  if (!old.includes('\r\n')) return edited
  if (!/(?<!\r)\n/.test(old)) return edited.replaceAll('\n', '\r\n')
  const { diffArrays } = await import('diff')
  const usual = lineEndOf(old)
  const ends = old.match(/\r?\n/g) ?? []
  const lines = edited.split('\n')
  const parts = diffArrays(withLf(old).split('\n'), lines, { maxEditLength: limits.mixedEndsMaxChangedLines })
  if (!parts)
    throw new MusterError(
      'failed',
      'The edit changes too many lines of a file with mixed line ends. Give the file one kind first.',
    )
  const restored: string[] = []
  let [next, replaced] = [0, 0]
  for (const { added, removed, count } of parts) {
    for (let index = 0; index < count && !removed; index++) {
      const own = !added ? ends[next + index] : index < replaced ? ends[next - replaced + index] : usual
      restored.push(own ?? usual)
    }
    if (!added) next += count
    replaced = removed ? count : 0
  }
  return lines.map((line, index) => (index < lines.length - 1 ? line + (restored[index] ?? usual) : line)).join('')
}

export const splitLines = (text: string): string[] => (text === '' ? [] : text.replace(/\n$/, '').split('\n'))

export const joinLines = (lines: string[]) => lines.map((line) => `${line}\n`).join('')

export const ended = (text: string) => (text === '' || text.endsWith('\n') ? text : `${text}\n`)

/** `change` gets the lines without their ends. A last line that has none gets one only if a line comes after it. */
export function changeLines(old: string, change: (lines: string[]) => string[]): string {
  const before = splitLines(old)
  const after = change(before)
  const isLastKept =
    after.length === before.length || (after.at(-1) === before.at(-1) && after[before.length - 1] !== before.at(-1))
  return ended(old) !== old && isLastKept && after.at(-1) ? after.join('\n') : joinLines(after)
}
