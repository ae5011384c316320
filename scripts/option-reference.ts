// Writes the end of docs/configuration.md from the options' declarations. Run it with `npm run docs:options`.

import { readFileSync, writeFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { type Key, listOf, type Option } from '../src/config/option.ts'
import { OPTIONS } from '../src/features/settings.ts'

export const PAGE = new URL('../docs/configuration.md', import.meta.url)

const HEADING = '## Keys\n'
const INTRODUCTION = `${HEADING}
The column "Reload" says when a change counts: after a [reload](#reloading) where it is empty, else after a \`restart\`, or
at the next \`start\` with no warning until then. \`npm run docs:options\` generates these tables.
`

const TIME_UNITS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000 }
const SIZE_UNITS = { ' GiB': 2 ** 30, ' MiB': 2 ** 20 }

function inUnits(amount: number, units: Record<string, number>): string {
  const [unit, size] = Object.entries(units).find(([, each]) => amount % each === 0) ?? ['', 1]
  return `${amount / size}${unit}`
}

/** A default as it would be written, or nothing if it is empty. A number's unit is in the name of its field. */
function written(value: unknown, field: string): string {
  if (typeof value === 'number' && field.endsWith('Ms')) return `\`${inUnits(value, TIME_UNITS)}\``
  if (typeof value === 'number' && field.endsWith('Bytes')) return inUnits(value, SIZE_UNITS)
  if (typeof value === 'number') return `${value}`
  if (value instanceof Map) return [...value].map(([name, items]) => `\`${name}: [${items}]\``).join(', ')
  if (Array.isArray(value)) return value.length > 0 ? `\`[${value}]\`` : ''
  if (typeof value === 'object' && value) throw new Error(`say with 'shown' how the default of ${field} is written`)
  return value === null || value === '' ? '' : `\`${value}\``
}

function row(key: Key, { keys: [own], byDefault }: Option<unknown>, field: string): string {
  const cells = [
    key.names.map((name) => `\`${name}\``).join(', '),
    key.shown ?? (key === own ? written(byDefault, field) : ''),
    key.help.startsWith('No effect') ? '' : (own.until ?? ''),
    [key.help, key.cost ?? []].flat().join('. '),
  ]
  return `|${cells.map((cell) => (cell ? ` ${cell.replaceAll('|', '\\|')} ` : ' ')).join('|')}|\n`
}

/** The page, with all from its heading "Keys" on made anew. */
export function optionReference(): string {
  const tables = new Map<string | undefined, string>()
  for (const [option, path] of listOf(OPTIONS)) {
    for (const key of option.keys) {
      const head = `### ${key.section}\n\n| Key | Default | Reload | Meaning |\n| --- | --- | --- | --- |\n`
      tables.set(key.section, (tables.get(key.section) ?? head) + row(key, option, path.at(-1) ?? ''))
    }
  }
  const [prose] = readFileSync(PAGE, 'utf8').split(`\n${HEADING}`)
  return [prose, INTRODUCTION, ...tables.values()].join('\n')
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(PAGE, optionReference())
