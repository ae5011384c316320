// Elects the one master that reacts to an event or announces presence, where several could.

import { globToRegExp } from '../../base/glob.ts'
import { byCodeUnit } from '../../base/order.ts'
import type { ReactorRule } from '../../protocol/events.ts'
import type { Key } from '../../protocol/names.ts'

export interface MasterCandidate {
  key: Key
  /** The site of a site master. */
  scope: string | null
  inReach: boolean
  rules: ReactorRule[]
  presence: boolean
}

/** Globs come from config files, so there are few, and every event meets each of them. */
const patterns = new Map<string, RegExp>()

export function globMatches(glob: string, tag: string): boolean {
  const pattern = patterns.get(glob) ?? globToRegExp(glob)
  patterns.set(glob, pattern)
  return pattern.test(tag)
}

/**
 * Gives each glob that matches an event to one of the masters that list it. Only the event's owner, `self`, decides.
 * A master of the whole fleet goes before a site master even while it is out of reach, as only it can act on other sites.
 */
export function assignGlobs(
  { tag, site }: { tag: string; site: string | null },
  self: Key,
  masters: MasterCandidate[],
): Map<Key, string[]> {
  const merit = ({ key, scope, inReach }: MasterCandidate) =>
    4 * Number(scope === null) + 2 * Number(key === self) + Number(inReach)
  const eligible = masters.filter(({ key, scope }) => key === self || scope === null || scope === site)
  const given = new Set<string>()
  const assignment = new Map<Key, string[]>()
  for (const { key, rules } of eligible.sort((a, b) => merit(b) - merit(a))) {
    const globs = [...new Set(rules.map(({ glob }) => glob))].filter(
      (glob) => !given.has(glob) && globMatches(glob, tag),
    )
    for (const glob of globs) given.add(glob)
    if (globs.length > 0) assignment.set(key, globs)
  }
  return assignment
}

/** The master that announces presence: one in reach that sees this scope, fleet masters first, then by key. */
export function announcerFor(scope: string | null, masters: MasterCandidate[]): MasterCandidate | undefined {
  const able = masters.filter((each) => each.presence && each.inReach && (each.scope === null || each.scope === scope))
  return able.sort((a, b) => Number(b.scope === null) - Number(a.scope === null) || byCodeUnit(a.key, b.key))[0]
}
