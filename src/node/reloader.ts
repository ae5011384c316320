// Reloads a running agent's config: all of it that can change, or on any fault none.
import { messageOf } from '../base/errors.ts'
import { needRestart, reloaded } from '../config/load.ts'
import type { Settings } from '../config/settings.ts'
import type { Logger } from '../logging/logger.ts'
import type { Node } from './node.ts'

/** Reads the config files, under the agent's flags. */
export type Load = () => { settings: Settings; warnings: string[] }

export class Reloader {
  readonly #node: Node
  readonly #started: Settings
  readonly #log: Logger
  readonly #load: Load
  #needRestart = ''

  constructor(node: Node, started: Settings, log: Logger, load: Load) {
    this.#node = node
    this.#started = started
    this.#log = log
    this.#load = load
  }

  /** Reloads once for each request, in turn. The outcome goes to the log and to `status`. */
  async follow(requests: AsyncIterable<unknown>): Promise<void> {
    for await (const _ of requests) {
      const warnings: string[] = []
      try {
        await this.#reload()
      } catch (error) {
        this.#log.error({ cause: messageOf(error) }, 'the config was not reloaded, and the old one stays')
        warnings.push(`this host's config was not reloaded, and the old one stays: ${messageOf(error)}`)
      }
      if (this.#needRestart) warnings.push(`this host needs a restart for changes to: ${this.#needRestart}`)
      this.#node.configWarnings = warnings
    }
  }

  async #reload(): Promise<void> {
    const log = this.#log
    const { settings: read, warnings } = this.#load()
    const next = reloaded(this.#node.settings, read)
    await this.#node.reconfigure(next)
    log.reconfigure(next.logLevel, next.logs)
    for (const warning of warnings) log.warn({}, warning)
    this.#needRestart = needRestart(this.#started, read).join(', ')
    if (this.#needRestart) log.warn({ settings: this.#needRestart }, 'these changes need a restart')
    log.info({}, 'reloaded the config')
  }
}
