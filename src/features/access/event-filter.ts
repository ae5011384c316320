// Which events a user's rights cover.

import { limits } from '../../base/limits.ts'
import { bareCall } from '../../protocol/calls.ts'
import { str } from '../../value/python-text.ts'
import type { EventPage, FleetEvent } from '../events/index.ts'
import type { Rights } from './rights.ts'

type CoversJob = (jid: string) => Promise<boolean>

export async function* coveredEvents(
  pages: AsyncIterable<EventPage>,
  rights: Rights,
  coversJob: CoversJob,
): AsyncIterable<EventPage> {
  const covers = eventFilter(rights, coversJob)
  for await (const page of pages) {
    const events: FleetEvent[] = []
    for (const event of page.events) if (await covers(event)) events.push(event)
    yield { ...page, events }
  }
}

/** Makes one reader's filter. `coversJob` reads the disk, so its answers for recent jobs are cached. */
function eventFilter(rights: Rights, coversJob: CoversJob): (event: FleetEvent) => Promise<boolean> {
  const jobs = new Map<string, boolean>()
  const seesKeys = rights.mayCall('wheel', bareCall('key.list_all'))

  async function seesJob(jid: string): Promise<boolean> {
    if (jobs.size >= limits.openJobsMax) jobs.clear()
    const seen = jobs.get(jid) ?? (await coversJob(jid))
    jobs.set(jid, seen)
    return seen
  }

  return async ({ tag, data, jid, minion }: FleetEvent): Promise<boolean> => {
    // A minion chooses its events' tags and data, so only a master's own events are judged by tag and data.
    if (minion === null && /^salt\/(run|wheel)\//.test(tag))
      return rights.seesCall(str(data.get('user') ?? ''), str(data.get('fun') ?? ''))
    if (rights.unlimited) return true
    if (jid !== null) return seesJob(jid)
    if (tag === 'salt/auth' || tag === 'salt/key') return seesKeys
    if (minion !== null)
      return rights.outside(bareCall('event.send'), [minion]).length === 0 || isStart(tag, minion, rights)
    if (tag.startsWith('salt/presence/')) return rights.seesFleet
    return tag.startsWith('salt/netapi/hook') && data.get('user') === rights.user
  }
}

function isStart(tag: string, minion: string, rights: Rights): boolean {
  return (tag === `salt/minion/${minion}/start` || tag === 'minion_start') && rights.visible([minion]).length > 0
}
