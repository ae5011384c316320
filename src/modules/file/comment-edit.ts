// The edits that the functions and the states `file.comment` and `file.uncomment` both make.
import { pythonRegExp } from '../../value/python-regex.ts'

export function commentEdits(regex: string, char: string) {
  const [atStart, anywhere] = [pythonRegExp(regex, { anchored: true }), pythonRegExp(regex)]
  const isComment = (line: string) => line.trimStart().startsWith(char)
  const bare = (line: string) => line.replace(char, '')
  const stripped = (line: string): string => (char && bare(line).startsWith(char) ? stripped(bare(line)) : bare(line))
  const starts = (line: string) => atStart.test(line) || atStart.test(line.trimStart())
  const isDormant = (line: string) => isComment(line) && starts(bare(line))
  return {
    /** Whether the regex matches any line, commented out or not. */
    finds: (lines: string[]) =>
      lines.some((line) => anywhere.test(line) || anywhere.test(line.trimStart()) || isDormant(line)),
    /** The regex is matched at the start of lines, and within lines only if it starts none. */
    comment(lines: string[]): string[] {
      const pattern = lines.some((line) => atStart.test(line) || isDormant(line)) ? atStart : anywhere
      return lines.map((line) => (!isComment(line) && pattern.test(line) ? char + line : line))
    },
    /** An indented comment is often an example, so it is uncommented only if the regex matches no other line. */
    uncomment(lines: string[]): string[] {
      const hasOther = lines.some((line) => (isComment(line) ? line.startsWith(char) && isDormant(line) : starts(line)))
      return lines.map((line) => (isDormant(line) && (!hasOther || line.startsWith(char)) ? stripped(line) : line))
    },
  }
}
