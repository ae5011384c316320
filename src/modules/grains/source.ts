// This host's grains: read once, and again when a function asks for a refresh.

import { messageOf } from '../../base/errors.ts'
import type { Log } from '../../base/log.ts'
import { oneAtATime } from '../../base/one-at-a-time.ts'
import type { Settings } from '../../config/settings.ts'
import { repr } from '../../value/python-text.ts'
import { type Dict, isDict, type Value } from '../../value/value.ts'
import { plugInFiles, runnerFor } from '../plug-ins/files.ts'
import { coreGrains } from './core.ts'
import { serverIdGrain, systemdGrain } from './derived.ts'
import { readStoredGrains } from './stored.ts'

export class GrainSource {
  readonly #settings: Settings
  readonly #log: Log
  readonly #listeners: (() => void)[] = []
  #site: string
  #configured: Dict | undefined
  #gathered: Promise<Dict> | undefined
  /** The settings' grains, which a reload of the config replaces. */
  #given: Dict | undefined

  constructor(settings: Settings, log: Log) {
    this.#settings = settings
    this.#log = log
    this.#site = settings.site ?? 'default'
  }

  /** The site comes from the grant, which only the agent knows. Functions see the site that was last given here. */
  forSite(site: string): Promise<Dict> {
    this.#site = site
    return this.current()
  }

  async current(): Promise<Dict> {
    if (this.#given !== this.#settings.grains) {
      this.#given = this.#settings.grains
      this.#configured = undefined
      this.#gathered = undefined
    }
    this.#gathered ??= this.#gather()
    return new Map([...(await this.#gathered), ['id', this.#settings.id], ['site', this.#site]])
  }

  /** Whether the config sets this grain, so that nothing else can. Known once the grains have been read. */
  isConfigured(key: Value): boolean {
    return this.#configured?.has(key) ?? false
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener)
  }

  /** Reads the grains again. Resolves to the reason for each source that had to be left out. */
  refresh(): Promise<string[]> {
    return oneAtATime(`refresh ${this.#settings.dataDir}`, async () => {
      const before = await this.current()
      const problems: string[] = []
      this.#gathered = Promise.resolve(await this.#gather(problems))
      if (repr(before) !== repr(await this.current())) for (const listener of this.#listeners) listener()
      return problems
    })
  }

  /** In Salt's order: each source overrides those before it. */
  async #gather(problems: string[] = []): Promise<Dict> {
    const leaveOut = (source: string) => (error: unknown) => {
      problems.push(messageOf(error))
      this.#log.warn({ source }, 'a source of grains is broken and left out: saltutil.refresh_grains says why')
      return []
    }
    const { id } = this.#settings
    const [systemd, read] = await Promise.all([systemdGrain(), coreGrains()])
    const core = new Map([...read, ...serverIdGrain(id, read.get('os_family')), ...systemd, ['id', id]])
    const stored = new Map(await readStoredGrains(this.#settings.configDir).catch(leaveOut('grains')))
    const grains = new Map([...core, ...stored])
    for (const file of (await plugInFiles(this.#settings, 'grains')).values()) {
      const added = runnerFor(file).then(({ loadGrains }) => loadGrains(file, core))
      for (const [key, value] of await added.catch(leaveOut(file))) grains.set(key, value)
    }
    this.#configured ??= configuredGrains(this.#settings, stored)
    return new Map([...grains, ...this.#configured])
  }
}

/** Leaves out the stored grains that the settings took in at start, which would hide later changes. */
function configuredGrains({ grains, raw }: Settings, storedAtStart: Dict): Dict {
  const inConfig = raw.get('grains')
  return new Map([...grains].filter(([key]) => !storedAtStart.has(key) || (isDict(inConfig) && inConfig.has(key))))
}
