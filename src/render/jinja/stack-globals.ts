// What PillarStack gives its templates beside plain values.
import { traverse } from '../../value/traverse.ts'
import { isDict } from '../../value/value.ts'
import type { RenderContext } from '../context.ts'
import { asText, asValue, Callable, type Item } from './item.ts'

const traverseData = new Callable(([data = null, key = null, fallback = null, delimiter = ':'], kwargs) => {
  const found = traverse(asValue(data), asText(key), asText(kwargs.get('delimiter') ?? delimiter))
  return found === undefined ? (kwargs.get('default') ?? fallback) : found
})

/** Does nothing for any other template. */
export function addStackGlobals(globals: Map<string, Item>, { variables }: RenderContext): void {
  const stack = variables.get('__stack__')
  if (!isDict(stack)) return
  globals.set('__stack__', new Map<Item, Item>([...stack, ['traverse', traverseData]]))
  globals.set('__salt__', globals.get('salt') ?? null)
}
