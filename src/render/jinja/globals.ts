// The names that every template starts with.

import type { RenderContext, SaltFunctions } from '../context.ts'
import { bind, type Library } from './builtin.ts'
import { update } from './collection-methods.ts'
import {
  Attributes,
  asInteger,
  asText,
  Callable,
  checkCount,
  fail,
  type Item,
  marked,
  Native,
  show,
  truthy,
  Undefined,
  type Work,
} from './item.ts'
import { addStackGlobals } from './stack-globals.ts'

export function globalsFor(context: RenderContext, library: Library): Map<string, Item> {
  const globals = new Map<string, Item>(Object.entries(FUNCTIONS).map(([name, call]) => [name, new Callable(call)]))
  globals.set('salt', new Salt(context.salt, library, ''))
  globals.set('ifelse', new Callable((args) => ifElse(args, library)))
  globals.set('show_full_context', new Callable(() => new Map(context.variables)))
  for (const [name, value] of context.variables) if (typeof name === 'string') globals.set(name, value)
  addStackGlobals(globals, context)
  return globals
}

/** `salt`, or one module of it. */
class Salt extends Native {
  readonly typeName = 'salt'
  readonly #functions: SaltFunctions
  readonly #library: Library
  readonly #prefix: string

  constructor(functions: SaltFunctions, library: Library, prefix: string) {
    super()
    this.#functions = functions
    this.#library = library
    this.#prefix = prefix
  }

  override attribute(key: string): Item {
    const name = this.#prefix + key
    if (name === 'get')
      return new Callable(([wanted = null, fallback = null]) =>
        this.holds(wanted) ? this.attribute(asText(wanted)) : fallback,
      )
    if (!name.includes('.')) return new Salt(this.#functions, this.#library, `${name}.`)
    if (!this.#functions.has(name)) return new Undefined(`there is no function ${name} on this host`)
    return new Callable((args, kwargs) => this.#library.callSalt(name, args, kwargs))
  }

  override holds(name: Item): boolean {
    return typeof name === 'string' && this.#functions.has(this.#prefix + name)
  }
}

const FUNCTIONS: Record<string, Callable['call']> = {
  range,
  cycler,
  dict: (args, kwargs) => update(new Map(), args, kwargs),
  odict: (args, kwargs) => update(new Map(), args, kwargs),
  namespace: (args, kwargs) => new Attributes('namespace', update(new Map(), args, kwargs)),
  raise: ([message = 'the template raised an error']) => fail(show(message)),
  joiner(args, kwargs) {
    const [separator = ', '] = bind('joiner', ['sep'], 0, args, kwargs)
    let calls = 0
    return new Callable(() => (calls++ === 0 ? '' : separator))
  },
}

function range(args: Item[]): Item[] {
  if (args.length < 1 || args.length > 3) fail('range takes one, two or three arguments')
  const [start = 0n, stop = 0n, step = 1n] = (args.length === 1 ? [0n, ...args] : args).map(asInteger)
  if (step === 0n) fail("a range's step cannot be zero")
  const length = Math.ceil(Number(stop - start) / Number(step))
  checkCount(length)
  return marked(
    'view',
    Array.from({ length }, (_, index) => start + BigInt(index) * step),
  )
}

function cycler(items: Item[]): Item {
  if (items.length === 0) fail('cycler needs items')
  const object = new Attributes('cycler', [])
  let position = 0
  const moveTo = (index: number) => {
    const previous = items[position] ?? null
    position = index % items.length
    object.attributes.set('current', items[position] ?? null)
    return previous
  }
  object.attributes.set('next', new Callable(() => moveTo(position + 1)))
  object.attributes.set(
    'reset',
    new Callable(() => {
      moveTo(0)
      return null
    }),
  )
  moveTo(0)
  return object
}

/** Pairs of a compound target, or a boolean, and a value; then a default. */
function* ifElse(args: Item[], library: Library): Work<Item> {
  if (args.length % 2 === 0) fail('ifelse takes pairs of a target and a value, and then a default')
  for (let index = 0; index + 1 < args.length; index += 2) {
    const condition = args[index] ?? null
    const matches =
      typeof condition === 'string' ? yield library.callSalt('match.compound', [condition], new Map()) : condition
    if (truthy(matches)) return args[index + 1] ?? null
  }
  return args.at(-1) ?? null
}
