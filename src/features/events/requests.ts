import * as v from 'valibot'
import { globToRegExp } from '../../base/glob.ts'
import { NoticeReply } from '../../protocol/control/fleet-requests.ts'
import { tagged } from '../../protocol/control/rpc.ts'
import { Bytes } from '../../protocol/names.ts'
import { encodeValue } from '../../value/codec.ts'
import { always, defineRpc } from '../rpc.ts'
import { Events } from './bus.ts'
import { SendRequest, TakenReply } from './protocol.ts'

/** An `event` for each that matches, and a `notice` for each gap. `since` is a cursor, a duration or a time. */
export const showEvents = defineRpc({
  request: tagged('events', { glob: v.string(), since: v.nullable(v.string()), follow: v.boolean() }),
  replies: [NoticeReply, tagged('event', { tag: v.string(), data: Bytes, cursor: v.string() })],
  allow: { owner: always },
  async *master({ glob, since, follow }, { master, signal }) {
    const pattern = globToRegExp(glob)
    const query = { since, follow, matches: (tag: string) => pattern.test(tag) }
    for await (const page of master.parts.get(Events).read(query, signal)) {
      if (page.gap) yield { type: 'notice', text: page.gap }
      for (const { tag, data, cursor } of page.events) yield { type: 'event', tag, data: encodeValue(data), cursor }
    }
  },
})

export const takeEvents = defineRpc({
  request: SendRequest,
  replies: [TakenReply],
  allow: { minion: always },
  isRepeatable: () => true,
  async *master({ events }, { master, caller: { minion } }) {
    if (minion) yield { type: 'taken', count: await master.parts.get(Events).take(minion.grant, events) }
  },
})
