// A runner's or a wheel function's result, found by its jid among the events.

import { str } from '../../value/python-text.ts'
import type { Dict } from '../../value/value.ts'
import { Events, parseCursor } from '../events/index.ts'
import type { RunnerContext } from '../runner.ts'

/** A call's `new` event is logged within this long of the time in its jid, even if another master ran it. */
const NEAR_MS = 60_000

export interface PastCall {
  /** Salt's name for the master that ran the call. */
  id: string
  /** The data of its `ret` event, or of its `new` event while it has not ended. */
  data: Dict
  ended: boolean
}

export async function findCall(
  { master, permissions, signal }: RunnerContext,
  jid: string,
): Promise<PastCall | undefined> {
  const madeMs = Date.parse(
    jid.replace(/^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d{3})\d{3}$|.*/s, '$1-$2-$3T$4:$5:$6.$7Z'),
  )
  if (!(madeMs > NEAR_MS)) return undefined
  const tags = new RegExp(`^salt/(run|wheel)/${jid}/(new|ret)$`)
  const query = {
    since: new Date(madeMs - NEAR_MS).toISOString(),
    follow: false,
    matches: (tag: string) => tags.test(tag),
  }
  let found: PastCall | undefined
  for await (const { events, cursor } of master.parts.get(Events).read(query, signal)) {
    // Only a master's own events count, and none that a minion sent.
    for (const { tag, data, owner } of events.filter(({ minion }) => minion === null))
      found = { id: `${master.membership.idOf(owner)}_master`, data, ended: tag.endsWith('/ret') }
    if (found ? found.ended : (parseCursor(cursor)?.atMs ?? 0) > madeMs + NEAR_MS) break
  }
  const told = (key: string): string => str(found?.data.get(key) ?? '')
  return permissions.seesCall(told('user'), told('fun')) ? found : undefined
}
