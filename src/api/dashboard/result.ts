// A target's return as the page shows it. Two returns count as equal if they are shown the same.
import { createHash } from 'node:crypto'
import { stripVTControlCharacters } from 'node:util'
import type { TargetView } from '../../protocol/control/views.ts'
import { readValue, textOf } from '../../protocol/returns.ts'
import { readStateReturns, type StateReturn } from '../../protocol/state-returns.ts'
import { isDict, type Value } from '../../value/value.ts'
import type { Result, StateResult } from './wire.ts'

/** The `---` and `+++` lines that begin a state's diff, which name no file. */
const NAMELESS_FILES = /^ *--- ?\n *\+\+\+ ?\n(?= *@@ )/gm

export function resultOf({ value: bytes, spooled }: TargetView, maxChars: number): Result {
  const value = readValue(bytes)
  const states = readStateReturns(value)?.map(stateResult)
  if (states) return cutStates(states, maxChars)
  const text = outline(value)
  return { text: text.slice(0, maxChars), cut: spooled !== undefined || text.length > maxChars }
}

/** `result` must not be cut. A large return is identified by the hash of its content, which is not read here. */
export function resultDigest(result: Result, { spooled }: TargetView): string {
  return createHash('sha256')
    .update(JSON.stringify([result, spooled]))
    .digest('base64url')
    .slice(0, 22)
}

/** Leaves out times and pids, which would make every host's result differ. */
function stateResult({ id, fun, name, verdict, fields }: StateReturn): StateResult {
  const changes = fields.get('changes')
  const told = isDict(changes) ? new Map([...changes].filter(([key]) => key !== 'pid')) : new Map()
  const comment = outline(fields.get('comment') ?? '')
  return { id, fun, name, verdict, comment, changes: told.size > 0 ? outline(told).replace(NAMELESS_FILES, '') : '' }
}

/** Cuts states to fit `maxChars`. Failures get their room first, then changes. */
function cutStates(states: StateResult[], maxChars: number): Result {
  const weight = ({ verdict }: StateResult): number => (verdict === 'failed' ? 0 : verdict === 'clean' ? 2 : 1)
  let room = maxChars
  const fit = (text: string): string => {
    const part = text.slice(0, Math.max(0, room))
    room -= text.length
    return part
  }
  const fitted = states
    .toSorted((a, b) => weight(a) - weight(b))
    .map((state) => ({ ...state, comment: fit(state.comment), changes: fit(state.changes) }))
  return { states: fitted, cut: room < 0 }
}

/** Like YAML, but text of several lines stays as it is, so that a diff or a log can be read. */
function outline(value: Value): string {
  const block = (label: string, item: Value): string => {
    const text = outline(item)
    const nested = (isDict(item) && item.size > 0) || (Array.isArray(item) && item.length > 0)
    return nested || text.includes('\n') ? `${label}\n  ${text.replaceAll('\n', '\n  ')}` : `${label} ${text}`
  }
  if (isDict(value) && value.size > 0) return [...value].map(([key, item]) => block(`${textOf(key)}:`, item)).join('\n')
  if (Array.isArray(value) && value.length > 0) return value.map((item) => block('-', item)).join('\n')
  return stripVTControlCharacters(textOf(value)).replace(/\n$/, '')
}
