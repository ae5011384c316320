// The mine and the schedule of this host. Each is loaded only once a config, a pillar or a function has a use for it.

import { isDeepStrictEqual } from 'node:util'
import { MusterError, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { RoutineSettings, Routines } from '../../functions/routines.ts'
import type { Node } from '../../node/node.ts'
import { bareCall } from '../../protocol/calls.ts'
import type { Key } from '../../protocol/names.ts'
import { hostMemory } from '../../secrets/memory.ts'
import { isTruthy } from '../../value/truth.ts'
import type { Dict } from '../../value/value.ts'
import type { MinionMine } from '../mine/minion.ts'
import type { Scheduler } from './scheduler.ts'

const REFRESH = bareCall('saltutil.refresh_pillar')

export class HostRoutines implements Routines {
  readonly #node: Node
  readonly #stopping = new AbortController()
  readonly #loaded: { warnings(): string[] }[] = []
  #stored = new Map<string, Uint8Array>()
  #mine: Promise<MinionMine> | undefined
  #scheduler: Promise<Scheduler> | undefined
  /** The masters that have a pillar to give. */
  readonly #pillarMasters = new Set<Key>()
  #pillarDueMs = 0
  #pillarPlanned = false
  #hasBeacons = false

  constructor(node: Node) {
    this.#node = node
    if (!node.minion) return
    node.minion.runs.routines = this
    node.channel.onClock((master, { pillarSpreadMs }) => this.#hear(master, pillarSpreadMs))
  }

  /** Reads its state back. It must be done before any job runs. */
  async load(): Promise<void> {
    this.#stored = await this.#node.host.tables.own.all()
  }

  async start(): Promise<void> {
    const { host, minion } = this.#node
    const { mineFunctions, schedule, startup } = host.settings.routines
    const stored = this.#stored
    if (minion && (isTruthy(mineFunctions) || stored.has('mine'))) await this.mine()
    const isScheduled =
      isTruthy(schedule) || startup !== null || stored.has('schedule') || stored.has('pillar-schedule')
    if (isScheduled || (await this.#holdsRuns())) await this.schedule()
    if (minion && host.settings.states.masterless)
      minion.runs.startOwn(
        { jid: minion.runs.ownJid(), calls: [REFRESH], user: 'pillar', keepsOutput: false },
        () => {},
      )
  }

  /** Takes up what a reload of the config has changed. */
  async reconfigure(before: RoutineSettings): Promise<void> {
    const { host, minion } = this.#node
    const now = host.settings.routines
    if (isDeepStrictEqual(before, now)) return
    if (this.#scheduler || isTruthy(now.schedule)) await (await this.schedule()).setConfig(now.schedule)
    if (minion && (this.#mine || isTruthy(now.mineFunctions))) (await this.mine()).updateSoon()
  }

  stop(): void {
    this.#stopping.abort()
  }

  warnings(): string[] {
    const beacons = this.#hasBeacons ? ["this host's pillar sets beacons, which muster lacks"] : []
    return [...this.#loaded.flatMap((part) => part.warnings()), ...beacons]
  }

  async mine(): Promise<MinionMine> {
    const { host, channel, minion } = this.#node
    if (!minion)
      throw new MusterError('unavailable', 'only a minion has a part in the mine. Start the agent with --minion.')
    this.#mine ??= import('../mine/minion.ts').then(({ MinionMine }) =>
      this.#keep(new MinionMine(host, channel, minion.runs, this.#stored.get('mine'))),
    )
    return this.#mine
  }

  schedule(): Promise<Scheduler> {
    this.#scheduler ??= import('./scheduler.ts').then(({ Scheduler }) =>
      this.#keep(new Scheduler(this.#node, this.#stored, this.#stopping.signal)).load(),
    )
    return this.#scheduler
  }

  async pillarSeen(pillar: Dict): Promise<void> {
    if (!this.#node.minion) return
    this.#pillarDueMs = this.#node.host.clock.now() + limits.pillarRefreshMs
    const hadBeacons = this.#hasBeacons
    this.#hasBeacons = isTruthy(pillar.get('beacons'))
    if (this.#hasBeacons && !hadBeacons) this.#node.host.log.warn({}, 'the pillar sets beacons, which muster lacks')
    const [schedule = null, functions = null] = [pillar.get('schedule'), pillar.get('mine_functions')]
    if (this.#scheduler || isTruthy(schedule)) await (await this.schedule()).setPillar(schedule)
    if (this.#mine || isTruthy(functions)) (await this.mine()).setPillar(functions)
  }

  async refreshPillar(signal: AbortSignal): Promise<void> {
    const { host, channel, rpc } = this.#node
    const { membership, settings } = host
    if (settings.states.masterless || ![...channel.reach(true).keys()].some((key) => this.#pillarMasters.has(key)))
      return
    const { askPillar, usualPillarenv } = await import('../../states/ask-pillar.ts')
    const grains = await this.#node.executor().grains(membership.self?.site ?? 'default')
    const pillarenv = usualPillarenv(settings.states)
    const { pillar, secrets } = await askPillar((request) => rpc.ask(request, 0, signal), grains, { pillarenv })
    hostMemory(settings).rememberPillar(pillar, settings.states.secretKeys, secrets)
    await this.#node.executor().pillarSeen?.(pillar)
    await this.pillarSeen(pillar)
  }

  #keep<T extends { warnings(): string[] }>(part: T): T {
    this.#loaded.push(part)
    return part
  }

  async #holdsRuns(): Promise<boolean> {
    for await (const _ of this.#node.host.tables.scheduled.entries()) return true
    return false
  }

  /** A master tells the time at each reconnect and every few minutes, and with it whether there is a pillar to fetch. */
  #hear(master: Key, spreadMs: number | undefined): void {
    const { host } = this.#node
    if (spreadMs === undefined) return void this.#pillarMasters.delete(master)
    this.#pillarMasters.add(master)
    if (this.#pillarPlanned || host.clock.now() < this.#pillarDueMs) return
    this.#pillarPlanned = true
    host.clock.after((spreadMs * Buffer.from(host.random(2)).readUInt16BE()) / 2 ** 16, async () => {
      if (host.clock.now() >= this.#pillarDueMs) {
        await this.refreshPillar(this.#stopping.signal).catch((error) => {
          if (!this.#stopping.signal.aborted)
            host.log.warn({ cause: messageOf(error) }, "cannot read the pillar's schedule and mine_functions")
        })
      }
      this.#pillarPlanned = false
    })
  }
}
