import { toValue, type Value } from '../../value/value.ts'

/** One of the agent's views as a value for `--out`, with snake_case keys as in all other output. */
export function viewValue(view: unknown): Value {
  if (Array.isArray(view)) return view.map(viewValue)
  if (typeof view !== 'object' || view === null || view instanceof Uint8Array) return toValue(view)
  const snake = (key: string) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)
  return new Map(Object.entries(view).map(([key, item]) => [snake(key), viewValue(item)]))
}
