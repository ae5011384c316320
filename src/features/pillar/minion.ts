import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Part } from '../../functions/parts.ts'
import { bareCall } from '../../protocol/calls.ts'
import type { Key } from '../../protocol/names.ts'
import { hostMemory } from '../../secrets/memory.ts'
import { isTruthy } from '../../value/truth.ts'
import type { Dict } from '../../value/value.ts'
import type { MinionContext } from '../context.ts'

type Services = Pick<
  MinionContext,
  'channel' | 'clock' | 'executor' | 'log' | 'membership' | 'minion' | 'parts' | 'random' | 'rpc' | 'settings'
>

const REFRESH = bareCall('saltutil.refresh_pillar')

/** Fetches a minion's pillar periodically, for the parts that depend on it outside any job, such as the schedule. */
class PillarRefresher implements Part {
  readonly #host: Services
  readonly #stopping = new AbortController()
  /** The masters that have a pillar to give. */
  readonly #masters = new Set<Key>()
  #dueMs = 0
  #isPlanned = false
  #hasBeacons = false

  constructor(host: Services) {
    this.#host = host
    host.channel.onClock((master, { pillarSpreadMs }) => this.#hear(master, pillarSpreadMs))
  }

  start(): void {
    const { settings, minion } = this.#host
    if (settings.states.masterless)
      minion.runs.startOwn(
        { jid: minion.runs.ownJid(), calls: [REFRESH], user: 'pillar', keepsOutput: false },
        () => {},
      )
  }

  stop(): void {
    this.#stopping.abort()
  }

  warnings(): string[] {
    return this.#hasBeacons ? ["this host's pillar sets beacons, which muster lacks"] : []
  }

  async pillarSeen(pillar: Dict): Promise<void> {
    const { clock, log } = this.#host
    this.#dueMs = clock.now() + limits.pillarRefreshMs
    const hadBeacons = this.#hasBeacons
    this.#hasBeacons = isTruthy(pillar.get('beacons'))
    if (this.#hasBeacons && !hadBeacons) log.warn({}, 'the pillar sets beacons, which muster lacks')
  }

  async refreshPillar(signal: AbortSignal): Promise<void> {
    const { membership, settings, channel, rpc, executor, parts } = this.#host
    if (settings.states.masterless || ![...channel.reach(true).keys()].some((key) => this.#masters.has(key))) return
    const { askPillar, usualPillarenv } = await import('../../states/ask-pillar.ts')
    const grains = await executor().grains(membership.self?.site ?? 'default')
    const pillarenv = usualPillarenv(settings.states)
    const { pillar, secrets } = await askPillar((request) => rpc.ask(request, 0, signal), grains, { pillarenv })
    hostMemory(settings).rememberPillar(pillar, settings.states.secretKeys, secrets)
    await executor().pillarSeen?.(pillar)
    await parts.pillarSeen(pillar)
  }

  /** A master sends the time at each reconnect and every few minutes, and with it `spreadMs` if it has a pillar. */
  #hear(master: Key, spreadMs: number | undefined): void {
    const { clock, random, log } = this.#host
    if (spreadMs === undefined) return void this.#masters.delete(master)
    this.#masters.add(master)
    if (this.#isPlanned || clock.now() < this.#dueMs) return
    this.#isPlanned = true
    clock.after((spreadMs * Buffer.from(random(2)).readUInt16BE()) / 2 ** 16, async () => {
      if (clock.now() >= this.#dueMs) {
        await this.refreshPillar(this.#stopping.signal).catch((error) => {
          if (!this.#stopping.signal.aborted)
            log.warn({ cause: messageOf(error) }, "cannot read the pillar's schedule and mine_functions")
        })
      }
      this.#isPlanned = false
    })
  }
}

export const open = (host: MinionContext): Part[] => [new PillarRefresher(host)]
