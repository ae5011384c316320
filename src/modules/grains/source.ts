// This host's grains: read once, and again when a function asks for a refresh.

import { messageOf } from '../../core/errors.ts'
import type { Log } from '../../core/log.ts'
import { repr } from '../../core/python-text.ts'
import type { Settings } from '../../core/settings.ts'
import type { Dict } from '../../core/value.ts'
import { coreGrains } from './core.ts'
import { readStoredGrains } from './stored.ts'

export class GrainSource {
  readonly #settings: Settings
  readonly #log: Log
  readonly #listeners: (() => void)[] = []
  #site: string
  #gathered: Promise<Dict> | undefined

  constructor(settings: Settings, log: Log) {
    this.#settings = settings
    this.#log = log
    this.#site = settings.site ?? 'default'
  }

  /** The site comes from the grant, which only the agent knows. Functions see the one that it named last. */
  forSite(site: string): Promise<Dict> {
    this.#site = site
    return this.current()
  }

  async current(): Promise<Dict> {
    this.#gathered ??= this.#gather()
    return new Map([...(await this.#gathered), ['id', this.#settings.id], ['site', this.#site]])
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener)
  }

  async refresh(): Promise<void> {
    const before = await this.current()
    const gathered = await this.#gather()
    this.#gathered = Promise.resolve(gathered)
    if (repr(before) === repr(await this.current())) return
    this.#log.info({}, 'grains changed')
    for (const listener of this.#listeners) listener()
  }

  async #gather(): Promise<Dict> {
    const stored = await readStoredGrains(this.#settings.configDir).catch((error) => {
      this.#log.warn({ cause: messageOf(error) }, 'the stored grains are left out')
      return []
    })
    return new Map([...(await coreGrains()), ...stored, ...this.#settings.grains])
  }
}
