import type { Paint } from './colour.ts'
import { inertLine } from './inert.ts'

export function table(headings: string[], rows: string[][], paint: Paint): string {
  const cells = [headings, ...rows].map((row) => row.map(inertLine))
  const widths = headings.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0))
  const lines = cells.map((row) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  '))
  return lines.map((line, index) => `${index === 0 ? paint('bold', line.trimEnd()) : line.trimEnd()}\n`).join('')
}
