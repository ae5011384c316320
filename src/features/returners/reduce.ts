// What a sink cannot hold is stored in a reduced form, with a mark that says how it differs.
import { dumpJson } from '../../value/json.ts'
import { type Dict, Float, isDict, type Value } from '../../value/value.ts'
import type { Item } from './sink.ts'

const MARK = 'muster_reduced'
const REPLACEMENT = '\ufffd'
/** Under the `u` flag, a surrogate that is half of a pair does not match. */
const LONE_SURROGATE = /\p{Cs}/gu

/** The fields of a job or result that a user's data fills. */
const BULKY: Value[] = ['return', 'fun_args', 'arg', 'tgt']
/** The fields that a reduced event keeps. */
const EVENT_FIELDS: Value[] = ['_stamp', 'id', 'jid', 'fun', 'success', 'retcode']
/** JSON that is short, and that a database of any encoding can hold. */
const PLAIN = /^[ -~]{0,255}$/

export function marked(data: Dict, ...reasons: string[]): Dict {
  if (reasons.length === 0) return data
  const earlier = data.get(MARK)
  return new Map(data).set(MARK, [...(Array.isArray(earlier) ? earlier : []), ...reasons])
}

/** The item with a notice in place of every field that may be large or unstorable. */
export function withoutContent(item: Item, why: string): Item {
  const notice = `[left out: ${why}]`
  const isPlain = (value: Value): boolean => PLAIN.test(toJson(value))
  const entries = [...item.data].flatMap(([key, value]): [Value, Value][] => {
    if (item.kind === 'event') return EVENT_FIELDS.includes(key) && isPlain(value) ? [[key, value]] : []
    return [[key, key === 'return' || (BULKY.includes(key) && !isPlain(value)) ? notice : value]]
  })
  return { ...item, data: marked(new Map(entries), why), bytes: 0 }
}

/** The data with all that JSON cannot hold replaced. PostgreSQL's `jsonb` cannot hold a NUL either. */
export function storable(data: Dict, nul: 'kept' | 'replaced'): Dict {
  const reasons = new Set<string>()
  const noting = <T>(reason: string, value: T): T => {
    reasons.add(reason)
    return value
  }
  const text = (raw: string): string => {
    const whole = raw.replace(LONE_SURROGATE, () => noting('a lone surrogate is replaced by U+FFFD', REPLACEMENT))
    if (nul === 'kept' || !whole.includes('\0')) return whole
    return noting('NUL is replaced by U+FFFD', whole.split('\0').join(REPLACEMENT))
  }
  const dict = (map: Dict): Dict => new Map([...map].map(([key, value]) => [clean(key), clean(value)]))
  const clean = (value: Value): Value => {
    if (typeof value === 'string') return text(value)
    if (value instanceof Uint8Array) return text(noting('bytes are read as UTF-8', Buffer.from(value).toString()))
    if (value instanceof Float && !Number.isFinite(value.value))
      return noting('NaN and the infinities are written as text', String(value.value))
    if (Array.isArray(value)) return value.map(clean)
    return isDict(value) ? dict(value) : value
  }
  const cleaned = dict(data)
  return marked(cleaned, ...reasons)
}

export function toJson(value: Value): string {
  return dumpJson(value, { strict: true })
}
