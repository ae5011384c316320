// A master's answer to `muster events`.

import { globToRegExp } from '../../base/glob.ts'
import type { Master } from '../../jobs/master/master.ts'
import type { Reply, RequestOf } from '../../protocol/control/control.ts'
import { encodeValue } from '../../value/codec.ts'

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
