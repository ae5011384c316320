// What the agent and a plug-in's process say to each other. Values travel encoded.
import * as v from 'valibot'
import { Bytes } from '../../protocol/names.ts'

export const Task = v.variant('type', [
  v.object({ type: v.literal('describe'), file: v.string() }),
  v.object({ type: v.literal('grains'), file: v.string(), grains: Bytes }),
  v.object({ type: v.picklist(['run', 'react']), file: v.string(), fun: v.string(), args: Bytes, facts: Bytes }),
])
export type Task = v.InferOutput<typeof Task>

export const Answer = v.object({ id: v.number(), value: Bytes, error: v.nullable(v.string()) })

const Param = v.object({
  key: v.string(),
  expects: v.string(),
  verbatim: v.boolean(),
  kind: v.picklist(['required', 'optional', 'rest', 'keywords']),
  fallback: Bytes,
})

export const Report = v.variant('type', [
  v.object({
    type: v.literal('signatures'),
    functions: v.array(v.object({ name: v.string(), help: v.string(), params: v.array(Param), reacts: v.boolean() })),
  }),
  v.object({ type: v.literal('value'), value: Bytes }),
  v.object({ type: v.literal('error'), message: v.string() }),
  v.object({ type: v.literal('fail'), reason: v.string(), retcode: v.pipe(v.number(), v.safeInteger()) }),
  v.object({ type: v.literal('output'), text: v.string() }),
  v.object({ type: v.literal('call'), id: v.number(), fun: v.string(), typed: Bytes }),
])
export type Report = v.InferOutput<typeof Report>
