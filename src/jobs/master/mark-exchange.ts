// Sends this master's marks to the other masters and the relays, and closes the jobs that other masters' marks void.

import { Alarm, sleep } from '../../base/clock.ts'
import { messageOf } from '../../base/errors.ts'
import { wallMsOf } from '../../protocol/jid.ts'
import type { Key } from '../../protocol/names.ts'
import type { Mark } from '../../protocol/tenancy.ts'
import type { MasterContext } from './context.ts'
import { lostJobs } from './lost-jobs.ts'

type Services = Pick<
  MasterContext,
  'clock' | 'hub' | 'jobStore' | 'links' | 'log' | 'membership' | 'presenceTracker' | 'restoration' | 'tables'
>

const PAUSE_MS = 500
/** Another master's lost jobs can still come by a detour, so they are looked for again after this long. */
const CLOSE_AGAIN_MS = 10_000

export class MarkExchange {
  readonly #master: Services
  /** The nodes that have returned their old mark of this master, each with the last mark that it was sent since. */
  readonly #told = new Map<Key, Mark | undefined>()

  constructor(master: Services) {
    const { membership, clock, hub, presenceTracker, restoration, jobStore } = master
    this.#master = master
    presenceTracker.onCounted = (node, mark) => {
      restoration.hear(node, mark)
      if (node !== membership.key) this.#told.set(node, undefined)
      jobStore.grown.notify()
    }
    const closeAgain = new Alarm(clock, () => this.#closeLostJobs())
    hub.marks.onMark = (other, { voidMs }) => {
      if (voidMs === 0) return
      const before = jobStore.voids.get(other) ?? 0
      jobStore.voids.set(other, Math.max(before, voidMs))
      if (voidMs > before) this.#closeLostJobs()
      closeAgain.after(CLOSE_AGAIN_MS)
    }
    void this.#tell()
  }

  /** Undefined until that node has returned its old mark, which a new one would replace unseen. */
  markFor(node: Key): Mark | undefined {
    return this.#told.has(node) ? this.#master.restoration.mark() : undefined
  }

  async #tell(): Promise<void> {
    const { links, clock, hub, presenceTracker, restoration, jobStore } = this.#master
    while (!links.closed) {
      for (const [node] of presenceTracker.presence.awaited()) this.#told.delete(node)
      for (const node of this.#told.keys()) if (!hub.router.routes.has(node)) this.#told.delete(node)
      const mark = this.#told.size > 0 ? restoration.mark() : undefined
      const behind = [...this.#told].flatMap(([node, told]) => (mark && told === mark ? [] : node))
      for (const node of behind) {
        if (mark) hub.router.send(node, { type: 'mark', mark })
        this.#told.set(node, mark)
      }
      await (behind.length > 0 ? sleep(clock, PAUSE_MS) : jobStore.grown.wait())
    }
  }

  /** Closes the jobs of masters that were rolled back: their issuer may have forgotten them, so no one else would. */
  #closeLostJobs(): void {
    const { log, clock, jobStore } = this.#master
    const close = async (): Promise<void> => {
      for (const [issuer, voidMs] of jobStore.voids) {
        for await (const update of lostJobs(this.#master, jobStore, issuer, (jid) => wallMsOf(jid) < voidMs))
          await jobStore.record([update], 'commit')
      }
    }
    jobStore.exclusively(close).catch((error) => {
      log.debug({ cause: messageOf(error) }, "cannot close another master's lost jobs yet")
      clock.after(CLOSE_AGAIN_MS, () => this.#closeLostJobs())
    })
  }
}
