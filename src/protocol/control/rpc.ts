// A client sends one request, and the agent answers with a series of replies. `defineRpc` declares each kind.

import * as v from 'valibot'
import type { ErrorKind } from '../../base/errors.ts'
import { MusterError } from '../../base/errors.ts'
import { Count } from '../names.ts'

/** Throws a usage error that names the field at fault. */
export function checkRequest<T>(schema: v.GenericSchema<unknown, T>, message: unknown): T {
  const result = v.safeParse(schema, message, { abortEarly: true })
  if (result.success) return result.output
  const [issue] = result.issues
  const field = issue.path?.findLast(({ key }) => typeof key === 'string')?.key
  // Our own schemas word their messages to follow the value; the library's begin with "Invalid".
  if (!issue.message.startsWith('Invalid')) {
    throw new MusterError('usage', `${String(field)}: '${String(issue.input)}' ${issue.message}.`)
  }
  throw new MusterError(
    'usage',
    `the agent cannot take the request's ${v.getDotPath(issue) ?? 'form'}. If muster was upgraded, restart the agent.`,
  )
}

/** A request or a reply, before its kind is known. */
export interface Tagged {
  /** With a plain `string`, the compiler would widen the literal that a handler yields. */
  type: Lowercase<string>
}

export function isTagged(item: unknown): item is Tagged {
  return typeof item === 'object' && item !== null && 'type' in item && typeof item.type === 'string'
}

/** The schema of one kind of request or reply. */
export const tagged = <Type extends string, Entries extends v.ObjectEntries>(type: Type, entries: Entries) =>
  v.object({ type: v.literal(type), ...entries })

/** Who asks, as Salt writes it: `root`, or `sudo_NAME` under sudo. */
export const UserField = v.pipe(v.string(), v.maxLength(300))

/** How many reactions and jobs lie between an operator and the request. */
export const DepthField = v.optional(Count)

/** On the socket, an `Ending` follows the replies. If none comes, the agent went away. */
export type Ending = { type: 'end' } | { type: 'error'; kind: ErrorKind; message: string }

/**
 * A way to an agent, for any request. The caller names the type of the replies, which their declaration fixes.
 * It throws a `MusterError` for the client to show. The signal fires when the client has gone.
 */
export type Transport = <Reply extends Tagged>(request: Tagged, signal: AbortSignal) => AsyncIterable<Reply>

/** Asks a master, and yields only its replies of this kind. Throws for one that does not fit the schema. */
export async function* askFor<Reply extends Tagged>(
  via: { askMaster(request: Tagged): AsyncIterable<Tagged> },
  request: Tagged,
  kind: v.GenericSchema<unknown, Reply> & { entries: { type: { literal: string } } },
): AsyncIterable<Reply> {
  for await (const reply of via.askMaster(request))
    if (reply.type === kind.entries.type.literal) yield v.parse(kind, reply)
}
