// Turns samples into medians, ratios and verdicts.
import type { Comparison, Row, Unit } from './rows.ts'

interface Spread {
  median: number
  min: number
  max: number
  runs: number
}

interface Versus {
  peer: string
  figure: Spread | null
  /** muster's median over the peer's. */
  ratio: number | null
  maxRatio: number | null
  holds: boolean | null
}

export interface Summary {
  work: string
  unit: Unit
  figure: Spread
  max: number | null
  holds: boolean | null
  against: Versus[]
}

function spreadOf(samples: number[]): Spread {
  const sorted = samples.toSorted((a, b) => a - b)
  const at = (index: number): number => sorted[index] ?? Number.NaN
  const middle = (sorted.length - 1) / 2
  const median = (at(Math.floor(middle)) + at(Math.ceil(middle))) / 2
  return { median, min: at(0), max: at(sorted.length - 1), runs: sorted.length }
}

export function summarise({ work, unit, samples, max, against = [] }: Row): Summary {
  const figure = spreadOf(samples)
  const versus = ({ peer, samples: theirs, maxRatio }: Comparison): Versus => {
    const other = theirs && spreadOf(theirs)
    const ratio = other && other.median > 0 ? figure.median / other.median : null
    const holds = ratio === null || maxRatio === undefined ? null : ratio <= maxRatio
    return { peer, figure: other, ratio, maxRatio: maxRatio ?? null, holds }
  }
  const holds = max === undefined ? null : figure.max <= max
  return { work, unit, figure, max: max ?? null, holds, against: against.map(versus) }
}

export function missesTarget({ holds, against }: Summary): boolean {
  return holds === false || against.some((versus) => versus.holds === false)
}

const round = (number: number): string =>
  number.toLocaleString('en', number < 1000 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 })

function formatSpread({ median, min, max }: Spread, unit: Unit): string {
  const [divisor, suffix] = unit === 'ms' && median >= 1000 ? [1000, ' s'] : [1, unit === 'count' ? '' : ` ${unit}`]
  const range = min === max ? '' : ` (${round(min / divisor)} to ${round(max / divisor)})`
  return `${round(median / divisor)}${suffix}${range}`
}

function formatRatio(ratio: number): string {
  return ratio < 0.5 ? `1/${round(1 / ratio)}` : round(ratio)
}

function verdict(bound: string, holds: boolean | null): string {
  return `at most ${bound}${holds === null ? '' : holds ? ': holds' : ': MISSED'}`
}

function linesOf({ work, unit, figure, max, holds, against }: Summary): string[][] {
  const bound = max === null ? '' : verdict(formatSpread(spreadOf([max]), unit), holds)
  const peers = against.map((versus) => [
    versus.peer,
    versus.figure ? formatSpread(versus.figure, unit) : 'not measured',
    versus.ratio === null ? '' : formatRatio(versus.ratio),
    versus.maxRatio === null ? '' : verdict(formatRatio(versus.maxRatio), versus.holds),
  ])
  const lines = bound || peers.length === 0 ? [['', '', '', bound], ...peers] : peers
  return lines.map((line, index) => [
    ...(index === 0 ? [work, figure.runs > 0 ? formatSpread(figure, unit) : 'not measured'] : ['', '']),
    ...line,
  ])
}

/** Markdown that also reads well in a terminal. */
export function formatTable(summaries: Summary[]): string {
  const heading = ['Work', 'muster', 'Against', 'Its figure', 'Ratio', 'Target']
  const body = summaries.flatMap(linesOf)
  const widths = heading.map((title, column) =>
    Math.max(title.length, ...body.map((line) => line[column]?.length ?? 0)),
  )
  return [heading, widths.map((width) => '-'.repeat(width)), ...body]
    .map((line) => `| ${line.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`)
    .join('\n')
}
