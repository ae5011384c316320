// The shape of a state file that has not been rendered: its lines, nested by their indentation, with every branch of
// its Jinja laid end to end. That is seldom valid YAML, so no YAML parser can read it.
import type { Statement } from '../../render/jinja/syntax.ts'

/** Stands in the text for an expression whose value only rendering can tell. */
export const HOLE = '\ufffc'

export interface Outline {
  line: number
  /** The line begins with a dash. */
  isItem: boolean
  /** Null for a line that has only a value. */
  key: string | null
  /** As it is written, with its quotes. */
  value: string
  /** The `if` branches that the line is in, outermost first. */
  branch: string
  children: Outline[]
}

interface Piece {
  text: string
  line: number
  branch: string
}

/** The top-level lines of the file, and of each macro in it. */
export function outlineOf(body: Statement[]): Outline[] {
  const macros: Statement[][] = []
  let branches = 0
  const flatten = (statements: Statement[], branch: string): Piece[] =>
    statements.flatMap((statement): Piece[] => {
      const { line } = statement
      const hole = [{ text: HOLE, line, branch }]
      switch (statement.kind) {
        case 'text':
          return statement.text.split(/(?<=\n)/).map((text, index) => ({ text, line: line + index, branch }))
        case 'print':
        case 'include':
        case 'call':
          return hole
        case 'if':
        case 'for': {
          const pieces = [statement.body, statement.otherwise].flatMap((each) =>
            flatten(each, `${branch}${++branches}/`),
          )
          const text = pieces.map((piece) => piece.text).join('')
          return text.trim() === '' || text.includes('\n') ? pieces : hole
        }
        case 'with':
        case 'group':
          return flatten(statement.body, branch)
        case 'block':
          return flatten(statement.block.body, branch)
        case 'capture':
          return statement.target === null ? hole : []
        case 'macro':
          macros.push(statement.macro.body)
          return []
        default:
          return []
      }
    })
  const outline = nest(linesOf(flatten(body, '')))
  for (const macro of macros) outline.push(...nest(linesOf(flatten(macro, ''))))
  return outline
}

/** Joins pieces into lines. A line's number is that of the place where its first word was written. */
function linesOf(pieces: Piece[]): Piece[] {
  const lines: Piece[] = []
  for (const piece of pieces) {
    const open = lines.at(-1)
    if (!open || open.text.endsWith('\n')) lines.push({ ...piece })
    else Object.assign(open, open.text.trim() === '' && piece, { text: open.text + piece.text })
  }
  return lines
}

const PAIR = /^("[^"]*"|'[^']*'|[^\s"'[{].*?)(?<! ) *:(?:\s+(.*))?$/

function nest(lines: Piece[]): Outline[] {
  const top: Outline[] = []
  const open: { depth: number; children: Outline[] }[] = []
  for (const { text, line, branch } of lines) {
    const content = text.replace(/(^|\s)#.*/s, '').trim()
    if (content.replaceAll(HOLE, '').trim() === '' || content === '---') continue
    const rest = content.replace(/^-(\s+|$)/, '')
    const isItem = rest !== content
    const [, key, value = ''] = PAIR.exec(rest) ?? [rest, undefined, rest]
    // A list may be indented no further than its key.
    const depth = text.search(/\S/) + (isItem ? 0.5 : 0)
    while ((open.at(-1)?.depth ?? -1) >= depth) open.pop()
    const node: Outline = { line, isItem, key: key === undefined ? null : unquoted(key), value, branch, children: [] }
    ;(open.at(-1)?.children ?? top).push(node)
    open.push({ depth, children: node.children })
  }
  return top
}

export function unquoted(text: string): string {
  return text.replace(/^(["'])(.*)\1$/, '$2')
}

/** The value of a line, with those of the list under it. */
export function valuesOf(node: Outline): { line: number; text: string }[] {
  const own = node.value.replace(/^\[(.*)\]$/, '$1').split(node.value.startsWith('[') ? ',' : '\n')
  return [
    ...own.map((text) => ({ line: node.line, text: unquoted(text.trim()) })),
    ...node.children.map(({ line, key, value }) => ({ line, text: key ?? unquoted(value) })),
  ].filter(({ text }) => text !== '')
}
