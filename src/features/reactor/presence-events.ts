// Salt's presence events. Every master sees who is up, so they elect one to announce it.

import { sleep } from '../../base/clock.ts'
import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { scopeOf } from '../../fleet/authority.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { str } from '../../value/python-text.ts'
import { Events, formatStamp } from '../events/index.ts'
import type { ReactorAssignments } from './assignments.ts'
import { announcerFor } from './election.ts'

type Services = Pick<MasterContext, 'clock' | 'log' | 'membership' | 'parts' | 'presenceTracker' | 'selection'>

const PRESENT = 'salt/presence/present'
const LOOK_EVERY_MS = 1000

/** Changes are counted from the last list that any master announced, so a restart or a takeover repeats none. */
export class PresenceEvents {
  readonly #master: Services
  readonly #events: Events
  readonly #assignments: ReactorAssignments
  readonly #everyMs: number
  #cursor: string
  #announced = new Set<string>()
  #announcedAtMs = Number.NEGATIVE_INFINITY

  constructor(master: Services, assignments: ReactorAssignments, everyMs: number) {
    this.#master = master
    this.#events = master.parts.get(Events)
    this.#assignments = assignments
    this.#everyMs = everyMs
    this.#cursor = formatStamp(Math.max(0, this.#events.log.lastAtMs - 2 * everyMs - limits.doubtMs))
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, membership, log } = this.#master
    // Another master may be announcing already, and not be linked to this one yet.
    if (this.#assignments.candidates().some(({ key, presence }) => presence && key !== membership.key))
      await sleep(clock, 2 * limits.redialMaxMs)
    while (!signal.aborted) {
      await sleep(clock, LOOK_EVERY_MS)
      await this.#look(signal).catch((error) => log.debug({ cause: messageOf(error) }, 'cannot announce presence now'))
    }
  }

  async #look(signal: AbortSignal): Promise<void> {
    const { membership, clock } = this.#master
    const { self } = membership
    if (!self) return
    const scope = scopeOf(self)
    await this.#catchUp(scope, signal)
    const masters = this.#assignments.candidates()
    if (
      announcerFor(
        scope,
        masters.filter((each) => each.scope === scope),
      )?.key !== self.key
    )
      return

    const present = this.#present()
    const now = new Set(present)
    const change = {
      new: present.filter((id) => !this.#announced.has(id)),
      lost: [...this.#announced].filter((id) => !now.has(id)),
    }
    const hasChanged = change.new.length + change.lost.length > 0
    if (!hasChanged && clock.now() - this.#announcedAtMs < this.#everyMs) return
    const owner = announcerFor(scope, masters)?.key ?? self.key
    const list = this.#events.compose(PRESENT, { present }, {})
    const fired = hasChanged ? [this.#events.compose('salt/presence/change', change, {}), list] : [list]
    await this.#events.log.append(fired.map((event) => ({ ...event, owner })))
    this.#announced = now
    this.#announcedAtMs = clock.now()
  }

  /** A minion that went quiet along with its relay or master keeps its last state, until it is back or surely down. */
  #present(): string[] {
    const { selection, presenceTracker, clock } = this.#master
    const nowMs = clock.now()
    const isPresent = ({ key, id }: { key: string; id: string }): boolean => {
      const absence = presenceTracker.absence(key)
      return !absence || (absence.doubtUntilMs > nowMs && this.#announced.has(id))
    }
    return selection
      .minions()
      .filter(isPresent)
      .map(({ id }) => id)
      .sort()
  }

  async #catchUp(scope: string | null, signal: AbortSignal): Promise<void> {
    const query = { since: this.#cursor, follow: false, matches: (tag: string) => tag === PRESENT }
    for await (const { events, cursor } of this.#events.read(query, signal)) {
      const present = events.findLast(({ site }) => site === scope)?.data.get('present')
      if (Array.isArray(present)) this.#announced = new Set(present.map(str))
      this.#cursor = cursor
    }
  }
}
