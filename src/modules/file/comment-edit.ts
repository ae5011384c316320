// The edits that the functions and the states `file.comment` and `file.uncomment` both make.
import { pythonRegExp } from '../../value/python-regex.ts'

export function commentEdits(regex: string, char: string) {
  const [atStart, anywhere] = [pythonRegExp(regex, { anchored: true }), pythonRegExp(regex)]
  const isComment = (line: string) => line.trimStart().startsWith(char)
  const bare = (line: string) => line.replace(char, '')
  const isDormant = (line: string) =>
    isComment(line) && (atStart.test(bare(line)) || atStart.test(bare(line).trimStart()))
  return {
    /** Whether the regex means any line, in force or not. */
    finds: (lines: string[]) =>
      lines.some((line) => anywhere.test(line) || anywhere.test(line.trimStart()) || isDormant(line)),
    /** The regex is for the start of a line. It is looked for within lines only if it starts none. */
    comment(lines: string[]): string[] {
      const pattern = lines.some((line) => atStart.test(line) || isDormant(line)) ? atStart : anywhere
      return lines.map((line) => (!isComment(line) && pattern.test(line) ? char + line : line))
    },
    uncomment: (lines: string[]) => lines.map((line) => (isDormant(line) ? bare(line) : line)),
  }
}
