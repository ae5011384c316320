import { Float, type Value } from './value.ts'

/** Python's `bool()`. An absent value is false. */
export function isTruthy(value: Value | undefined): boolean {
  if (value instanceof Float) return value.value !== 0
  if (value instanceof Map) return value.size > 0
  return Array.isArray(value) || value instanceof Uint8Array ? value.length > 0 : Boolean(value)
}
