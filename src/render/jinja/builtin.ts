// How filters, tests and methods are declared, and how Python's arguments reach them.
import { fail, type Item, type Kwargs, type Result, type Work } from './item.ts'

/** What a builtin may ask of the render that calls it. */
export interface Library {
  apply(kind: 'filter' | 'test', name: string, self: Item, args: Item[], kwargs: Kwargs): Result
  /** As `apply`, for one of many items: the render may first yield to other work, or be stopped. */
  applyInTurn(...call: Parameters<Library['apply']>): Work<Item>
  defines(kind: 'filter' | 'test', name: string): boolean
  callSalt(name: string, args: Item[], kwargs: Kwargs): Promise<Item>
}

export type Builtin<Self> = (self: Self, args: Item[], kwargs: Kwargs, library: Library) => Result
export type Method<Self> = (self: Self, args: Item[], kwargs: Kwargs) => Result

/**
 * Each key is a signature, such as `default|d(default_value, boolean)`: the names, then the parameters after the
 * first. A parameter is optional where the function gives it a default.
 */
export function signatures<Self>(
  table: Record<string, (self: Self, ...args: Item[]) => Result>,
): [string, Method<Self>][] {
  return Object.entries(table).flatMap(([signature, run]) => {
    const [names = '', list = ''] = signature.split(/[()]/)
    const params = list.split(', ').filter(Boolean)
    return names
      .split('|')
      .map((name): [string, Method<Self>] => [
        name,
        (self, args, kwargs) => run(self, ...bind(name, params, run.length - 1, args, kwargs)),
      ])
  })
}

/** Builtins that take any arguments, or need the library. */
export function variadic<Self>(table: Record<string, Builtin<Self>>): [string, Builtin<Self>][] {
  return Object.entries(table)
}

/** The arguments in the order of `params`, with holes for those left out. */
export function bind(name: string, params: string[], required: number, args: Item[], kwargs: Kwargs): Item[] {
  if (args.length > params.length)
    fail(`${name} takes at most ${params.length} arguments, and was given ${args.length}`)
  const bound = [...args]
  for (const [key, item] of kwargs) {
    const index = params.indexOf(key)
    if (index < args.length) fail(index < 0 ? `${name} has no argument '${key}'` : `${name} got '${key}' twice`)
    bound[index] = item
  }
  for (let index = 0; index < required; index++)
    if (bound[index] === undefined) fail(`${name} needs the argument '${params[index]}'`)
  return bound
}

/** A keyword's value. Unlike `??`, it keeps a None that was given. */
export function keyword(kwargs: Kwargs, name: string, fallback: Item): Item {
  const item = kwargs.get(name)
  return item === undefined ? fallback : item
}
