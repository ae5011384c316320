// Groups hosts by what a state run changed or failed on them, rarest last, so that the odd host stands out.

import { append } from '../../base/batches.ts'
import { foldIds } from '../../base/id-ranges.ts'
import { plural } from '../../base/plural.ts'
import type { Paint } from './colour.ts'
import { type ShownState, VERDICT_COLOURS } from './highstate-results.ts'
import { inertLine } from './inert.ts'

const STATES_SHOWN = 8

export class FleetChanges {
  /** Host ids, by the lines that describe their changes. */
  readonly #groups = new Map<string, string[]>()
  readonly #paint: Paint
  #count = 0

  constructor(paint: Paint) {
    this.#paint = paint
  }

  add(id: string, states: ShownState[]): void {
    const lines = (['failed', 'changed', 'would change'] as const).flatMap((verdict) => {
      const ids = [...new Set(states.filter((state) => state.verdict === verdict).map((state) => state.id))]
      const more = ids.length > STATES_SHOWN ? `, and ${ids.length - STATES_SHOWN} more` : ''
      const line = `    ${this.#paint(VERDICT_COLOURS[verdict], verdict)}: ${ids.slice(0, STATES_SHOWN).join(', ')}${more}\n`
      return ids.length > 0 ? line : []
    })
    const body = lines.join('') || '    no changes\n'
    append(this.#groups, body, id)
    this.#count++
  }

  /** Empty for a single host, whose own summary is enough. */
  summary(): string {
    if (this.#count < 2) return ''
    const groups = [...this.#groups].sort(([, a], [, b]) => b.length - a.length)
    const blocks = groups.map(
      ([body, ids]) => `${inertLine(foldIds(ids).join(', '))} (${plural(ids.length, 'host')})\n${body}`,
    )
    return `\n${blocks.join('')}`
  }
}
