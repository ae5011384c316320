// A function is one declaration: name, typed parameters, one line of help, body.

import { repr } from '../value/python-text.ts'
import type { Plain } from '../value/value.ts'
import type { Param } from './params.ts'

/** In the order that positional arguments fill them. */
export type Params = Record<string, Param<unknown>>

export type Arguments<P extends Params> = { [Name in keyof P]: P[Name] extends Param<infer T> ? T : never }

/** What a function takes, without what it does. */
export interface Signature<P extends Params = Params> {
  /** `module.function` */
  readonly name: string
  readonly help: string
  readonly params: P
}

export interface Declaration<Context, P extends Params = Params> extends Signature<P> {
  /** Changes nothing and ends at once, so that it needs no record before it starts. */
  readonly readOnly?: boolean
  run(args: Arguments<P>, context: Context): Plain | Promise<Plain>
}

/** Returns the `declare` for one kind of function. Minion functions, runners and states differ in their context. */
export function declarer<Context>() {
  return <P extends Params>(declaration: Declaration<Context, P>): Declaration<Context, P> => declaration
}

/** As Python would write it: `grains.get(key, default='', delimiter=':')`. */
export function usage({ name, params }: Signature): string {
  const parts = Object.entries(params).map(([key, { kind, fallback }]) => {
    if (kind === 'optional') return `${key}=${repr(fallback)}`
    return { required: '', rest: '*', keywords: '**' }[kind] + key
  })
  return `${name}(${parts.join(', ')})`
}

/** The text of `sys.doc`. */
export function documentation(signature: Signature): string {
  const params = Object.entries(signature.params).map(
    ([key, { expects, help }]) => `\n    ${key}: ${expects}${help ? `. ${help}` : ''}`,
  )
  return `${signature.help}\n\n${usage(signature)}${params.join('')}`
}
