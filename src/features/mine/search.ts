// What `mine.get` is given and returns, as a function and as a runner.

import type { Arguments } from '../../functions/declare.ts'
import { listOf, param, text } from '../../functions/params.ts'
import { targetParam, targetType } from '../../modules/shared/ask-fleet.ts'
import { readValue } from '../../protocol/returns.ts'
import type { Dict } from '../../value/value.ts'
import type { MineReply, MineRequest } from './protocol.ts'

/** One name returns `{id: value}`. Several names, or a list, return such a dict under each name. */
const names = param('a name, or a list of names', false, (value) => {
  const list = listOf(text()).read(value)?.value
  return list && { list, nested: Array.isArray(value) || new Set(list).size > 1 }
})

export const searchParams = { tgt: targetParam(), fun: names, tgt_type: targetType }

type Search = Arguments<typeof searchParams>

export function mineQuestion({ tgt, fun, tgt_type }: Search): MineRequest {
  return { type: 'mine-get', target: { type: tgt_type, expression: tgt, delimiter: ':', site: null }, names: fun.list }
}

export function mineAnswer({ fun }: Search, found: MineReply['found']): Dict {
  const byName = new Map<string, Dict>()
  for (const [id, name, value] of found) byName.set(name, (byName.get(name) ?? new Map()).set(id, readValue(value)))
  return fun.nested ? byName : ([...byName.values()][0] ?? new Map())
}
