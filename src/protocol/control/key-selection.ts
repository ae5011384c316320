// Which keys an id, a glob or a fingerprint stands for. Anyone can ask to enrol under any id, so this errs toward fewer.

import { globToRegExp, hasWildcard } from '../../base/glob.ts'
import type { KeyView } from './views.ts'

export type KeyAction = 'accept' | 'reject' | 'delete'
export type KeyState = KeyView['state']

export type Section = 'local' | 'minions' | 'minions_denied' | 'minions_pre' | 'minions_rejected' | 'masters' | 'relays'

export const SALT_SECTIONS: Section[] = ['minions', 'minions_pre', 'minions_rejected', 'minions_denied']

export function sectionOf({ state, local, roles }: KeyView): Section {
  if (state !== 'accepted') return state === 'pending' ? 'minions_pre' : `minions_${state}`
  if (roles.includes('minion')) return 'minions'
  if (local) return 'local'
  return roles.includes('master') ? 'masters' : 'relays'
}

const FINGERPRINT = /^(?:[\da-f]{2}:){15,}[\da-f]{2}$/i

function patternsOf(expression: string): string[] {
  return expression.split(',').flatMap((pattern) => pattern.trim() || [])
}

/** An id may look like a fingerprint, and must never be taken for one. */
function matching(keys: KeyView[], pattern: string): KeyView[] {
  if (FINGERPRINT.test(pattern)) return keys.filter((key) => key.fingerprint === pattern.toLowerCase())
  const glob = globToRegExp(pattern)
  return keys.filter((key) => glob.test(key.id))
}

export function findKeys(keys: KeyView[], expression: string): KeyView[] {
  return [...new Set(patternsOf(expression).flatMap((pattern) => matching(keys, pattern)))]
}

/** The keys to act on, and a sentence for each that matched and is left alone. `states` are those that an id may take. */
export function selectKeys(
  keys: KeyView[],
  expression: string,
  action: KeyAction,
  states: KeyState[],
): { chosen: KeyView[]; passedOver: string[] } {
  const done = { accept: 'accepted', reject: 'rejected', delete: null }[action]
  const open = keys.filter(({ state }) => state !== done)
  const heldIds = new Set(keys.filter(({ state }) => state === 'accepted').map(({ id }) => id))
  const chosen = new Set<KeyView>()
  const reasons = new Map<KeyView, string>()
  for (const pattern of patternsOf(expression)) {
    for (const key of matching(open, pattern)) {
      const exact = FINGERPRINT.test(pattern)
      const evicts = action === 'accept' && heldIds.has(key.id)
      const reason = exact ? null : reasonToPassOver(key, hasWildcard(pattern), evicts, action, states)
      if (reason === null) chosen.add(key)
      else if (key.state === 'denied' || states.includes(key.state) || !hasWildcard(pattern)) reasons.set(key, reason)
    }
  }
  const named = new Set(patternsOf(expression).map((pattern) => pattern.toLowerCase()))
  const leave = (contenders: KeyView[]): void => {
    for (const key of contenders) {
      chosen.delete(key)
      reasons.set(key, `several keys have this id. Name one by its fingerprint, such as ${key.fingerprint}`)
    }
  }
  leave(rivals([...chosen], action).filter(({ fingerprint }) => !named.has(fingerprint)))
  // Naming two keys of one id by their fingerprints accepts neither.
  if (action === 'accept') leave(rivals([...chosen], action))
  const left = [...reasons].filter(([key]) => !chosen.has(key))
  return { chosen: [...chosen], passedOver: left.map(([key, why]) => `left the ${key.state} key of ${key.id}: ${why}`) }
}

function reasonToPassOver(
  key: KeyView,
  byGlob: boolean,
  evicts: boolean,
  action: KeyAction,
  states: KeyState[],
): string | null {
  if (!states.includes(key.state)) return `add --include-${key.state}, or name its fingerprint, ${key.fingerprint}`
  if (evicts && !states.includes('denied')) {
    return `it would replace the key that holds this id. Add --include-denied, or name its fingerprint, ${key.fingerprint}`
  }
  if (!byGlob) return null
  if (action === 'accept')
    return key.roles.includes('master') ? 'it was a master, and such a key is never accepted again' : null
  const role = key.state === 'accepted' && key.roles.find((name) => name !== 'minion')
  return role ? `it is a ${role}, so name it in full` : null
}

/** The keys that share an id. Only one can be accepted, and if a partition left two accepted, one must stay. */
function rivals(keys: KeyView[], action: KeyAction): KeyView[] {
  const contenders = keys.filter(({ state }) => action === 'accept' || state === 'accepted')
  const counts = new Map<string, number>()
  for (const { id } of contenders) counts.set(id, (counts.get(id) ?? 0) + 1)
  return contenders.filter(({ id }) => counts.get(id) !== 1)
}
