// A master's answer to `muster events`.
import { encodeValue } from '../../core/codec.ts'
import type { Reply, RequestOf } from '../../core/control.ts'
import { globToRegExp } from '../../core/glob.ts'
import type { Master } from '../master/master.ts'

export async function* showEvents(
  { events }: Master,
  { glob, since, follow }: RequestOf<'events'>,
  signal: AbortSignal,
): AsyncIterable<Reply> {
  const pattern = globToRegExp(glob)
  for await (const page of events.read({ since, follow, matches: (tag) => pattern.test(tag) }, signal)) {
    if (page.gap) yield { type: 'notice', text: page.gap }
    for (const { tag, data, cursor } of page.events) yield { type: 'event', tag, data: encodeValue(data), cursor }
  }
}
