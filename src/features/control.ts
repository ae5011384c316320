// Every request and reply, as the features declare them. A client needs only these types, so that it loads no schema.

import type * as v from 'valibot'
import type { FEATURES } from './list.ts'

type Declared<Feature> = Feature extends { requests?: infer Table }
  ? { [Type in keyof Table]: Table[Type] extends () => Promise<infer Declaration> ? Declaration : never }[keyof Table]
  : never

type Rpcs = Declared<(typeof FEATURES)[number]>

export type Request = v.InferOutput<Rpcs['request']>
export type RequestOf<Type extends Request['type']> = Extract<Request, { type: Type }>
export type Reply = v.InferOutput<Rpcs['replies'][number]>
export type ReplyOf<Type extends Reply['type']> = Extract<Reply, { type: Type }>

/** Throws a `MusterError` for the client to show. The signal fires when the client has gone. */
export type Control = (request: Request, signal: AbortSignal) => AsyncIterable<Reply>
