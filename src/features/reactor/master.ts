import { messageOf } from '../../base/errors.ts'
import type { Part } from '../../functions/parts.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { ReactorPlace } from '../../store/event-tables.ts'
import { Events } from '../events/index.ts'
import { ReactorAssignments } from './assignments.ts'
import { reactorOptions } from './options.ts'
import type { Reactor } from './reactor.ts'

/** Loads the reactor and presence events, and only where they are needed. */
class ReactorService implements Part {
  readonly assignments: ReactorAssignments
  readonly #master: MasterContext
  readonly #stopped = new AbortController()
  #place: ReactorPlace | undefined
  #reactor: Reactor | undefined
  #isWanted = false
  #start = (): void => {}
  readonly #started = new Promise<void>((resolve) => {
    this.#start = resolve
  })

  constructor(master: MasterContext) {
    this.#master = master
    this.assignments = new ReactorAssignments(master, master.hub, () => this.review())
  }

  async load(): Promise<void> {
    const { tables, journal, membership, settings } = this.#master
    await this.assignments.load()
    this.#place = await tables.events.reactor.get('place')
    this.review()
    membership.onChange(() => this.review())
    // Drop the stored position, or a reactor that is configured again later would react to all events in between.
    if (this.#place && !this.#isWanted) journal.writeEventually([tables.events.reactor.delete('place')])
    if (!this.#isWanted) this.#place = undefined
    const { presenceEveryMs } = reactorOptions.of(settings)
    if (presenceEveryMs === null) return
    const { PresenceEvents } = await import('./presence-events.ts')
    void new PresenceEvents(this.#master, this.assignments, presenceEveryMs).run(this.#stopped.signal)
  }

  /** The reactor starts only now, since events may be waiting and its files need the file server. */
  start(): void {
    this.#start()
  }

  /** Starts the reactor once any master has rules. A master with none still hands its events to those with some. */
  review(): void {
    const { membership, journal, tables, log } = this.#master
    const events = this.#master.parts.get(Events)
    if (this.#isWanted || !membership.self || !this.assignments.candidates().some(({ rules }) => rules.length > 0))
      return
    this.#isWanted = true
    const place = this.#place ?? { cursor: events.cursor, id: null, begun: [] }
    journal.writeEventually([tables.events.reactor.put('place', place)])
    this.#started
      .then(() => import('./reactor.ts'))
      .then(({ Reactor }) => {
        this.#reactor = new Reactor(this.#master, this.assignments, place, this.#stopped.signal)
        return this.#reactor.run()
      })
      .catch((error) => log.error({ cause: messageOf(error) }, 'the reactor cannot start'))
  }

  reconfigure(): void {
    this.assignments.declare()
  }

  warnings(): string[] {
    return this.#reactor?.warnings() ?? []
  }

  stop(): void {
    this.#stopped.abort()
  }
}

export const open = (master: MasterContext): Part[] => [new ReactorService(master)]
