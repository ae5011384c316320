import { messageOf } from '../../base/errors.ts'
import type { Master } from '../../jobs/master/master.ts'
import type { ReactorPlace } from '../../store/event-tables.ts'
import type { Reactor } from './reactor.ts'

/** Loads the reactor and presence events, and only where they are needed. */
export class OwnDuties {
  readonly #master: Master
  readonly #stopped = new AbortController()
  #place: ReactorPlace | undefined
  #reactor: Reactor | undefined
  #isWanted = false
  #start = (): void => {}
  readonly #started = new Promise<void>((resolve) => {
    this.#start = resolve
  })

  constructor(master: Master) {
    this.#master = master
  }

  async load(): Promise<void> {
    const { tables, journal, membership, settings } = this.#master.host
    this.#place = await tables.events.reactor.get('place')
    this.review()
    membership.onChange(() => this.review())
    // Or a reactor that is set up again later would react to all that happened meanwhile.
    if (this.#place && !this.#isWanted) journal.writeEventually([tables.events.reactor.delete('place')])
    if (!this.#isWanted) this.#place = undefined
    if (settings.presenceEveryMs === null) return
    const { PresenceEvents } = await import('../events/presence-events.ts')
    void new PresenceEvents(this.#master, settings.presenceEveryMs).run(this.#stopped.signal)
  }

  /** The reactor waits for this, since events may be waiting for it and its files need the file server. */
  start(): void {
    this.#start()
  }

  /** A master with no rules of its own runs the reactor too, to hand its events to those that have some. */
  review(): void {
    const { host, events } = this.#master
    if (
      this.#isWanted ||
      !host.membership.self ||
      !events.assignments.candidates().some(({ rules }) => rules.length > 0)
    )
      return
    this.#isWanted = true
    const place = this.#place ?? { cursor: events.cursor, id: null, begun: [] }
    host.journal.writeEventually([host.tables.events.reactor.put('place', place)])
    this.#started
      .then(() => import('./reactor.ts'))
      .then(({ Reactor }) => {
        this.#reactor = new Reactor(this.#master, place, this.#stopped.signal)
        return this.#reactor.run()
      })
      .catch((error) => host.log.error({ cause: messageOf(error) }, 'the reactor cannot start'))
  }

  warnings(): string[] {
    return this.#reactor?.warnings() ?? []
  }

  stop(): void {
    this.#stopped.abort()
  }
}
