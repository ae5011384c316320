// Reads the return of a state run. It comes from another host, so nothing about it is taken for granted.

import { type Dict, isDict, type Value } from '../value/value.ts'
import { textOf } from './returns.ts'

export type Verdict = 'failed' | 'would change' | 'changed' | 'clean'

export interface StateReturn {
  id: string
  name: string
  fun: string
  verdict: Verdict
  durationMs: number
  fields: Dict
}

export function hasChanges(fields: Dict): boolean {
  const changes = fields.get('changes')
  return isDict(changes) && changes.size > 0
}

/** The states in the order that they ran. Null if the value is no state run's return. */
export function readStateReturns(value: Value): StateReturn[] | null {
  if (!isDict(value) || value.size === 0) return null
  const states: StateReturn[] = []
  for (const [tag, fields] of value) {
    const parts = textOf(tag).split('_|-')
    if (parts.length < 4 || !isDict(fields) || !fields.has('__run_num__')) return null
    const result = fields.get('result')
    states.push({
      id: parts[1] ?? '',
      name: parts.slice(2, -1).join('_|-'),
      fun: `${parts[0]}.${parts.at(-1)}`,
      verdict: result === null ? 'would change' : result !== true ? 'failed' : hasChanges(fields) ? 'changed' : 'clean',
      durationMs: Number(textOf(fields.get('duration') ?? 0n)) || 0,
      fields,
    })
  }
  const place = ({ fields }: StateReturn) => Number(textOf(fields.get('__run_num__') ?? 0n))
  return states.sort((a, b) => place(a) - place(b))
}
