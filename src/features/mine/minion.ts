import { isDeepStrictEqual } from 'node:util'
import type { Settings } from '../../config/settings.ts'
import type { Part } from '../../functions/parts.ts'
import { isTruthy } from '../../value/truth.ts'
import type { Dict } from '../../value/value.ts'
import type { MinionContext } from '../context.ts'
import { mineOptions } from './options.ts'
import type { MinePublisher } from './publisher.ts'

type Services = Pick<
  MinionContext,
  'boot' | 'channel' | 'clock' | 'journal' | 'log' | 'membership' | 'minion' | 'settings' | 'tables'
>

/** This minion's side of the mine. The publisher loads only once the config, the pillar or a function needs it. */
export class OwnMine implements Part {
  readonly #host: Services
  #stored: Uint8Array | undefined
  #loading: Promise<MinePublisher> | undefined
  #publisher: MinePublisher | undefined

  constructor(host: Services) {
    this.#host = host
  }

  async load(): Promise<void> {
    this.#stored = await this.#host.tables.own.get('mine')
  }

  async start(): Promise<void> {
    if (this.#stored || isTruthy(mineOptions.of(this.#host.settings).functions)) await this.publisher()
  }

  async reconfigure(before: Settings): Promise<void> {
    const now = mineOptions.of(this.#host.settings)
    if (!isDeepStrictEqual(mineOptions.of(before), now) && (this.#loading || isTruthy(now.functions)))
      (await this.publisher()).updateSoon()
  }

  async pillarSeen(pillar: Dict): Promise<void> {
    const functions = pillar.get('mine_functions') ?? null
    if (this.#loading || isTruthy(functions)) (await this.publisher()).setPillar(functions)
  }

  warnings(): string[] {
    return this.#publisher?.warnings() ?? []
  }

  publisher(): Promise<MinePublisher> {
    const { channel, minion } = this.#host
    this.#loading ??= import('./publisher.ts').then(({ MinePublisher }) => {
      this.#publisher = new MinePublisher(this.#host, channel, minion.runs, this.#stored)
      return this.#publisher
    })
    return this.#loading
  }
}

export const open = (host: MinionContext): Part[] => [new OwnMine(host)]
