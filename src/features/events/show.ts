// A master's answer to `muster events`.

import { globToRegExp } from '../../base/glob.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { Reply, RequestOf } from '../../protocol/control/control.ts'
import { encodeValue } from '../../value/codec.ts'
import { Events } from './bus.ts'

export async function* showEvents(
  { parts }: MasterContext,
  { glob, since, follow }: RequestOf<'events'>,
  signal: AbortSignal,
): AsyncIterable<Reply> {
  const pattern = globToRegExp(glob)
  for await (const page of parts.get(Events).read({ since, follow, matches: (tag) => pattern.test(tag) }, signal)) {
    if (page.gap) yield { type: 'notice', text: page.gap }
    for (const { tag, data, cursor } of page.events) yield { type: 'event', tag, data: encodeValue(data), cursor }
  }
}
