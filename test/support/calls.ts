import { mineOptions } from '../../src/features/mine/options.ts'
import type { Agent } from '../../src/node/agent.ts'
import { decodeValue } from '../../src/value/codec.ts'
import { toValue, type Value } from '../../src/value/value.ts'

function plain(value: Value): unknown {
  if (value instanceof Map) return Object.fromEntries([...value].map(([key, item]) => [key, plain(item)]))
  return Array.isArray(value) ? value.map(plain) : typeof value === 'bigint' ? Number(value) : value
}

/** As `muster call`, on an agent inside the test's own process. */
export async function callOn(agent: Agent | undefined, fun: string, ...words: string[]) {
  const calls = [{ fun, words, unparsed: [], typed: null }]
  for await (const reply of agent?.control({ type: 'call', calls, user: 'root' }, new AbortController().signal) ?? [])
    if (reply.type === 'value') return plain(decodeValue(reply.value))
  throw new Error(`${fun} gave no value`)
}

/** The settings of an agent with these grains and `mine_functions`. */
export function mining(grains: Record<string, string>, functions: object) {
  return { grains: new Map(Object.entries(grains)), ...mineOptions.given({ functions: toValue(functions) }) }
}
