// Finds the secrets in a unified diff that are not known yet: above all, the old value of a changed line.
import { limits } from '../base/limits.ts'
import { assignments } from './patterns.ts'
import { around, gapsIn, type Span, shifted } from './spans.ts'

interface Line {
  sign: string
  body: string
  /** The offset of the line's body in the diff. */
  at: number
}

export interface DiffSecrets {
  spans: Span[]
  /** The old values that stood just where a secret now does. */
  replaced: string[]
}

export function isDiff(text: string): boolean {
  return text.includes('@@ -') && /^@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@/m.test(text)
}

function linesOf(diff: string): Line[] {
  const first = diff.search(/^@@ -/m)
  return [...diff.matchAll(/^([^\n])([^\n]*)/gm)]
    .filter(({ index }) => index >= first)
    .map(({ 1: sign = '', 2: body = '', index }) => ({ sign, body, at: index + 1 }))
    .filter(({ sign }) => sign !== '\\')
}

const isContent = ({ sign }: Line) => '+- '.includes(sign)
const wholeOf = ({ at, body }: Line): Span[] => (body.trim() ? [[at, at + body.length]] : [])

export function everyLine(diff: string): Span[] {
  return linesOf(diff).filter(isContent).flatMap(wholeOf)
}

export function oldText(diff: string): string {
  return linesOf(diff)
    .flatMap(({ sign, body }) => (sign === '-' ? body : []))
    .join('\n')
}

/** `find` locates the known secrets in a text. */
export function diffSecrets(diff: string, find: (text: string) => Span[], more: readonly string[]): DiffSecrets {
  const lines = linesOf(diff)
  const result: DiffSecrets = { spans: privateKeys(lines), replaced: [] }
  for (const line of lines.filter(isContent))
    result.spans.push(...shifted(assignments(line.body, 'config', more), line.at))

  const frames = new Map<Line, string[]>()
  for (const line of lines) {
    const spans = line.sign === '+' ? find(line.body) : []
    if (spans.length > 0) frames.set(line, around(line.body, spans))
  }
  const paired = pairByFrame(lines, frames, result)
  for (const block of blocksOf(lines)) {
    const added = block.filter(({ sign }) => sign === '+')
    const unpaired = added.flatMap((line) => (paired.has(line) ? [] : (frames.get(line)?.[0] ?? [])))
    // In a truncated diff, the replacement of the last line cannot be seen, so that line is masked whole.
    const isCut = lines.at(-1)?.body.startsWith('muster: cut') && block.at(-1) === lines.at(-2)
    if (isCut) result.spans.push(...block.slice(-1).flatMap(wholeOf))
    if (unpaired.length === 0 && !isCut) continue
    const ordinary = new Set(added.filter((line) => !frames.has(line)).map(({ body }) => labelOf(body)))
    const labels = new Set(unpaired.map(labelOf))
    for (const line of block.filter((each) => each.sign === '-' && !paired.has(each))) {
      const label = labelOf(line.body)
      if (label !== '' && labels.has(label)) result.spans.push([line.at + label.length, line.at + line.body.length])
      else if (label === '' || !ordinary.has(label)) result.spans.push(...wholeOf(line))
    }
  }
  return result
}

/** The name that a line begins with, and the separator between it and the value. */
function labelOf(body: string): string {
  return /^[\s"'<#;-]{0,64}[A-Za-z][\w.-]{0,63}["']?[ \t=:>]{1,64}(?=[^=\s]|$)(?<!^\S{24,}=)/.exec(body)?.[0] ?? ''
}

/** A frame is the text around the secrets of an added line. A removed line with that frame holds their old values. */
function pairByFrame(lines: Line[], frames: Map<Line, string[]>, result: DiffSecrets): Set<Line> {
  const paired = new Set<Line>()
  const removed = lines.filter(({ sign }) => sign === '-')
  const named = [...frames].filter(([, frame]) => /\p{L}/u.test(frame.join('')))
  for (const [added, frame] of named.slice(0, limits.secretDiffPairsMax)) {
    for (const line of removed) {
      const gaps = gapsIn(line.body, frame)
      if (!gaps) continue
      paired.add(added).add(line)
      result.spans.push(...shifted(gaps, line.at))
      result.replaced.push(...gaps.map((gap) => line.body.slice(...gap)))
    }
  }
  return paired
}

/** Each run of removed and added lines. */
function blocksOf(lines: Line[]): Line[][] {
  const blocks: Line[][] = [[]]
  for (const line of lines) {
    if (line.sign === '+' || line.sign === '-') blocks.at(-1)?.push(line)
    else if (blocks.at(-1)?.length) blocks.push([])
  }
  return blocks
}

/** A hunk may show only the start of a key, or only its end. */
function privateKeys(lines: Line[]): Span[] {
  const spans: Span[] = []
  for (const [order, edge] of [
    [lines, /-----BEGIN [A-Z ]*PRIVATE KEY/],
    [lines.toReversed(), /-----END [A-Z ]*PRIVATE KEY/],
  ] as const) {
    let isInside = false
    for (const line of order) {
      if (isInside && isContent(line) && /^\s*[\w+/=]*\s*$/.test(line.body)) spans.push(...wholeOf(line))
      else isInside = edge.test(line.body)
    }
  }
  return spans
}
