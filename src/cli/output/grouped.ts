// Folds hosts with the same result into one block, rarest last, so that the odd host stands out.

import { foldIds } from '../../base/id-ranges.ts'
import { byCodeUnit } from '../../base/order.ts'
import type { Outcome } from '../../protocol/outcome.ts'
import { OUTCOME_COLOURS } from './colour.ts'
import { inertLine } from './inert.ts'
import { nested, nestedOutputter } from './nested.ts'
import { type Outputter, type Style, shownValue } from './outputter.ts'

interface Group {
  outcome: Outcome
  body: string
  ids: string[]
}

export function groupedOutputter(style: Style): Outputter {
  const groups = new Map<string, Group>()
  return {
    ...nestedOutputter(style),
    target(target) {
      const { outcome } = target
      const body = nested(shownValue(target), 4, outcome !== 'ok', style)
      const key = `${outcome}\n${body}`
      const group = groups.get(key) ?? { outcome, body, ids: [] }
      group.ids.push(target.id)
      groups.set(key, group)
      return ''
    },
    end() {
      const blocks = [...groups.values()].map((group) => ({ ...group, names: foldIds(group.ids).join(', ') }))
      const trouble = (group: Group) => Number(group.outcome !== 'ok')
      blocks.sort((a, b) => b.ids.length - a.ids.length || trouble(a) - trouble(b) || byCodeUnit(a.names, b.names))
      const heading = ({ ids, names, outcome }: (typeof blocks)[number]) =>
        style.paint(OUTCOME_COLOURS[outcome], `${inertLine(names)} (${ids.length} ${outcome})`)
      return blocks.map((block) => `${heading(block)}:\n${block.body}`).join('')
    },
  }
}
