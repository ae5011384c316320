// A route's only way to the fleet: the control that is limited to its user's rights.

import * as v from 'valibot'
import { MusterError } from '../../base/errors.ts'
import type { Reply, ReplyOf, Request } from '../../features/control.ts'
import { Jid } from '../../protocol/names.ts'
import { readText } from '../bodies.ts'
import type { Exchange } from '../context.ts'
import { controlOf } from '../context.ts'

function is<T extends Reply['type']>(reply: Reply, type: T): reply is ReplyOf<T> {
  return reply.type === type
}

/** Reads up to the first reply of this type, and gives the notices that came before it. */
export async function askWithNotices<T extends Reply['type']>(
  c: Exchange,
  request: Request,
  type: T,
): Promise<{ reply: ReplyOf<T> | undefined; notices: string[] }> {
  const notices: string[] = []
  for await (const reply of controlOf(c)(request, c.var.signal)) {
    if (is(reply, type)) return { reply, notices }
    if (reply.type === 'notice') notices.push(reply.text)
  }
  return { reply: undefined, notices }
}

export async function ask<T extends Reply['type']>(c: Exchange, request: Request, type: T): Promise<ReplyOf<T>> {
  const { reply } = await askWithNotices(c, request, type)
  if (!reply) throw new MusterError('failed', `the master gave no answer to ${request.type}.`)
  return reply
}

/** `what` names the data for the error. */
export function checked<S extends v.GenericSchema>(schema: S, data: unknown, what: string): v.InferOutput<S> {
  const result = v.safeParse(schema, data)
  if (result.success) return result.output
  const [issue] = result.issues
  throw new MusterError('usage', `${v.getDotPath(issue) ?? what} is wrong: ${issue.message.slice(0, 200)}.`)
}

export function jidOf(c: Exchange): string {
  const jid = c.req.param('jid')
  if (v.is(Jid, jid)) return jid
  throw new MusterError('usage', 'that is not a job id, which has 20 digits.')
}

export async function checkedBody<S extends v.GenericSchema>(c: Exchange, schema: S): Promise<v.InferOutput<S>> {
  return checked(schema, checked(v.pipe(v.string(), v.parseJson()), await readText(c), 'the body'), 'the body')
}
