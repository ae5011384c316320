// The functions whose purpose is to give data to their caller, who must get no mask in it.
import type { Call } from '../protocol/job.ts'
import { str } from '../value/python-text.ts'
import { isDict, type Value } from '../value/value.ts'
import { readTyped } from './arguments.ts'
import { maskByKey, textsIn } from './find.ts'
import { kindOf } from './names.ts'

const READER =
  /^(?:pillar\.(?:get|fetch|item|items|data|raw|filter_by|show_pillar)|config\.(?:get|option|items)|nacl\.(?:dec|keygen)|state\.show_(?:sls|low_sls|highstate|lowstate))$/
const PASSES_ON = /^(?:publish\.\w+|saltutil\.(?:cmd|runner))$/

export const textsOf = (call: Call) => [...call.words, ...textsIn(readTyped(call) ?? [])]

export function readsSecrets(call: Call): boolean {
  if (!PASSES_ON.test(call.fun)) return READER.test(call.fun)
  return textsOf(call).some((text) => READER.test(text.replace(/^\w+=/, '')))
}

/** Masks in a reader's return all that its keys, or the path that was asked for, mark as secret, however short. */
export function maskAnswer(call: Call, value: Value, keys: readonly string[], found: string[]): Value {
  if (call.fun === 'nacl.dec') return maskByKey(value, keys, found, 'secret')
  if (call.fun === 'nacl.keygen') return maskByKey(value, ['sk'], found)
  const isLookUp = /\.(?:get|fetch|raw|option)$/.test(call.fun)
  const path = isLookUp ? (textsOf(call)[0] ?? '').replace(/^\w+=/, '').split(':') : []
  // The value is nested under its path again, so that it is judged as it would be in the whole pillar.
  const steps = path.filter((step, at) => at === path.length - 1 || kindOf(step, keys) !== 'plain')
  let shown = maskByKey(
    steps.reduceRight((inner: Value, step) => new Map([[step, inner]]), value),
    keys,
    found,
  )
  for (const step of steps) shown = isDict(shown) ? (shown.get(str(step)) ?? null) : shown
  return shown
}
