// Salt's layout for state runs. Any other return is shown as `nested` shows it.

import { textOf } from '../../protocol/returns.ts'
import { hasChanges } from '../../protocol/state-returns.ts'
import { type Dict, isDict, type Value } from '../../value/value.ts'
import { writeError } from '../terminal.ts'
import { FleetChanges } from './highstate-fleet.ts'
import { readStates, type ShownState, VERDICT_COLOURS } from './highstate-results.ts'
import { inertLine, inertLines } from './inert.ts'
import { nested } from './nested.ts'
import { type Outputter, type Style, shownValue } from './outputter.ts'

const LABEL_WIDTH = 12

export function highstateOutputter(style: Style): Outputter {
  const fleet = new FleetChanges(style.paint)
  return {
    strict: false,
    document(value, failed) {
      const hosts = orchestrated(value) ?? value
      const holdsStates = isDict(hosts) && [...hosts.values()].some(readStates)
      return holdsStates ? eachHost(hosts, failed, style) : nested(hosts, 0, failed, style)
    },
    target: (target) => host(target.id, shownValue(target), target.outcome !== 'ok', style, fleet),
    end() {
      const summary = fleet.summary()
      if (summary) writeError(summary)
      return ''
    },
  }
}

function host(id: string, value: Value, failed: boolean, style: Style, fleet?: FleetChanges): string {
  const states = readStates(value)
  if (!states) return nested(new Map([[id, value]]), 0, failed, style)
  fleet?.add(id, states)
  const colour = states.some(({ verdict }) => verdict === 'failed') ? 'red' : 'green'
  const shown = states.filter(({ verdict }) => style.states?.verbose !== false || verdict !== 'clean')
  const body = shown.map((state) => (getsBlock(state, style) ? block(state, style) : line(state, style)))
  return `${style.paint(colour, `${inertLine(id)}:`)}\n${body.join('')}${totals(inertLine(id), states, style)}`
}

function eachHost(hosts: Dict, failed: boolean, style: Style): string {
  return [...hosts].map(([id, each]) => host(textOf(id), each, failed, style)).join('')
}

/** The runs by host, if this is the return of an orchestration. */
function orchestrated(value: Value | undefined): Dict | null {
  const data = isDict(value) && value.get('outputter') === 'highstate' ? value.get('data') : null
  return isDict(data) ? data : null
}

/** The changes of a step of an orchestration hold whole runs, which are laid out as runs. */
function changesOf({ fields, verdict }: ShownState, style: Style): string {
  const changes = fields.get('changes')
  if (!isDict(changes) || changes.size === 0) return ''
  const runs = changes.get('out') === 'highstate' ? changes.get('ret') : orchestrated(changes.get('return'))
  if (!isDict(runs)) return nested(changes, LABEL_WIDTH + 2, false, style)
  return eachHost(runs, verdict === 'failed', style).replace(/^(?=.)/gm, ' '.repeat(LABEL_WIDTH + 2))
}

function getsBlock({ verdict }: ShownState, { states }: Style): boolean {
  const layout = states?.layout ?? 'full'
  return (
    layout === 'full' || (layout === 'mixed' && verdict === 'failed') || (layout === 'changes' && verdict !== 'clean')
  )
}

const WORDS = { failed: 'Failed', 'would change': 'Differs', changed: 'Changed', clean: 'Clean' }

function line({ id, name, fun, verdict, durationMs, fields }: ShownState, { paint, states }: Style): string {
  const started = inertLine(textOf(fields.get('start_time') ?? ''))
  const text = `  Name: ${states?.byId ? id : name} - Function: ${fun} - Result: ${WORDS[verdict]}`
  return `${paint(VERDICT_COLOURS[verdict], `${text} - Started: ${started} - Duration: ${durationMs} ms`)}\n`
}

function block(state: ShownState, style: Style): string {
  const { id, name, fun, verdict, durationMs, fields } = state
  const paint = (text: string) => `${style.paint(VERDICT_COLOURS[verdict], text)}\n`
  const row = (label: string, value: Value | undefined) => {
    const lines = inertLines([value ?? ''].flat().map(textOf).join('\n'))
    return paint(`${label.padStart(LABEL_WIDTH)}: ${lines.join(`\n${' '.repeat(LABEL_WIDTH + 2)}`)}`)
  }
  return [
    paint('----------'),
    row('ID', id),
    row('Function', fun),
    name === id ? '' : row('Name', name),
    row('Result', textOf(fields.get('result') ?? null)),
    row('Comment', fields.get('comment')),
    row('Started', fields.get('start_time')),
    row('Duration', `${durationMs} ms`),
    row('Changes', '  '),
    changesOf(state, style),
    fields.has('warnings') ? row('Warnings', fields.get('warnings')) : '',
  ].join('')
}

function totals(id: string, states: ShownState[], { paint }: Style): string {
  const count = (test: (state: ShownState) => boolean) => states.filter(test).length
  const failed = count(({ verdict }) => verdict === 'failed')
  const warned = count(({ fields }) => fields.has('warnings'))
  const notes = Object.entries({
    unchanged: count(({ verdict }) => verdict === 'would change'),
    changed: count(({ fields }) => hasChanges(fields)),
  }).flatMap(([word, number]) => (number > 0 ? `${word}=${number}` : []))
  const width = String(states.length).length
  const figure = (label: string, number: number) => label.padEnd(11) + String(number).padStart(width)
  const totalMs = states.reduce((sum, { durationMs }) => sum + durationMs, 0)
  const time = totalMs > 999 ? `${(totalMs / 1000).toFixed(3).padStart(7)} s` : `${totalMs.toFixed(3).padStart(7)} ms`
  const rule = '-'.repeat(11 + width)
  return [
    `\n${paint('cyan', `Summary for ${id}`)}`,
    rule,
    paint('green', figure('Succeeded:', states.length - failed)) + (notes.length > 0 ? ` (${notes.join(', ')})` : ''),
    paint(failed > 0 ? 'red' : 'cyan', figure('Failed:', failed)),
    ...(warned > 0 ? [paint('yellow', figure('Warnings:', warned))] : []),
    rule,
    `Total states run: ${String(states.length).padStart(width + 4)}`,
    `Total run time: ${time}\n`,
  ].join('\n')
}
