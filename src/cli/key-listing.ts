// Keys in the sections of salt-key, and three more for what Salt has no place for.

import { inIdOrder } from '../base/order.ts'
import { type Section, sectionOf } from '../protocol/control/key-selection.ts'
import type { KeyView } from '../protocol/control/views.ts'
import type { Dict } from '../value/value.ts'
import type { Paint } from './output/colour.ts'
import { inertLine } from './output/inert.ts'

const SECTIONS = [
  { name: 'local', heading: 'Local Keys', colour: 'magenta' },
  { name: 'minions', heading: 'Accepted Keys', colour: 'green' },
  { name: 'minions_denied', heading: 'Denied Keys', colour: 'magenta' },
  { name: 'minions_pre', heading: 'Unaccepted Keys', colour: 'red' },
  { name: 'minions_rejected', heading: 'Rejected Keys', colour: 'blue' },
  { name: 'masters', heading: 'Master Keys', colour: 'cyan' },
  { name: 'relays', heading: 'Relay Keys', colour: 'cyan' },
] as const

export interface Listing {
  value: Dict
  layout(paint: Paint): string
}

/** Without `sections`, lists every section that holds a key. With `detail`, each id has that text beside it. */
export function listKeys(
  keys: KeyView[],
  { sections, detail }: { sections?: Section[]; detail?: (key: KeyView) => string } = {},
): Listing {
  const names = sections ?? [...new Set(keys.map(sectionOf))]
  const keysIn = (name: Section) => keys.filter((key) => sectionOf(key) === name).sort(inIdOrder)
  const entry = (own: KeyView[]) => {
    if (!detail) return own.map(({ id }) => id)
    const byId = new Map<string, string>()
    for (const key of own) byId.set(key.id, [byId.get(key.id) ?? [], detail(key)].flat().join(', '))
    return byId
  }
  const line = (key: KeyView) => inertLine(detail ? `${key.id}:  ${detail(key)}` : key.id)
  return {
    value: new Map(names.map((name) => [name, entry(keysIn(name))])),
    layout: (paint) =>
      SECTIONS.filter(({ name }) => names.includes(name))
        .flatMap(({ name, heading, colour }) => [
          paint('bold', paint(colour, `${heading}:`)),
          ...keysIn(name).map((key) => paint(colour, line(key))),
        ])
        .map((text) => `${text}\n`)
        .join(''),
  }
}
