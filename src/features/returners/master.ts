import { MusterError } from '../../base/errors.ts'
import type { Part } from '../../functions/parts.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { Job } from '../../protocol/history.ts'
import type { ReturnerView } from '../../protocol/returners.ts'
import type { Follower } from './follower.ts'
import { RETURNER_NAMES, returnersOptions } from './options.ts'

type Services = Pick<
  MasterContext,
  'bulk' | 'clock' | 'jobStore' | 'journal' | 'links' | 'log' | 'membership' | 'parts' | 'settings' | 'tables'
>

const SETTINGS = new Map([
  ['pgjsonb', 'returner.pgjsonb.host'],
  ['etcd', 'etcd.host'],
  ['webhook', 'returner.webhook.url'],
])

/** The returners that this master is configured with. With none, none of their code is loaded. */
export class Returners implements Part {
  readonly #master: Services
  readonly #followers: Follower[] = []

  constructor(master: Services) {
    this.#master = master
  }

  async load(): Promise<void> {
    const { settings, tables, journal, log } = this.#master
    const cursors = await tables.returners.all()
    for (const each of returnersOptions.of(settings).returners) {
      const { Follower } = await import('./follower.ts')
      this.#followers.push(await Follower.open(this.#master, each, cursors.get(each.sink.name)))
      cursors.delete(each.sink.name)
    }
    for (const returner of cursors.keys()) {
      log.warn({ returner }, 'a returner is no longer configured, and will not get what it had yet to write')
      journal.writeEventually([tables.returners.delete(returner)])
    }
  }

  /** Throws unless a job may ask for all of these. */
  check(names: string[]): void {
    const missing = names.find((name) => !this.#followers.some((follower) => follower.name === name))
    if (missing === undefined) return
    const setting = SETTINGS.get(missing)
    if (!setting)
      throw new MusterError(
        'usage',
        `there is no returner named '${missing}'. Choose from ${RETURNER_NAMES.join(', ')}.`,
      )
    throw new MusterError(
      'unavailable',
      `the returner ${missing} is not configured on master ${this.#master.settings.id}. Set ${setting} there, and restart it.`,
    )
  }

  lag(): Promise<ReturnerView[]> {
    return Promise.all(this.#followers.map((follower) => follower.view()))
  }

  /** Whether any returner has yet to write something of this job. */
  async need(job: Job): Promise<boolean> {
    for (const follower of this.#followers) await follower.survey()
    return this.#followers.some(({ history }) => history.needs(job))
  }

  /** Counts and reports what the returners lose when this job is deleted. */
  forfeit(job: Job): void {
    for (const { history } of this.#followers) history.forfeit(job)
  }

  stop(): void {
    for (const follower of this.#followers) follower.stop()
  }
}

export function open(master: MasterContext): Part[] {
  const { hooks } = master
  const returners = new Returners(master)
  hooks.checkReturners = (names) => returners.check(names)
  hooks.isNeeded = (job) => returners.need(job)
  hooks.forfeit = (job) => returners.forfeit(job)
  return [returners]
}
