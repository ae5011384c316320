// An agent's configuration, once files and flags have been read and checked.

import type { Dict } from '../value/value.ts'
import { hostOptions, listenerOf, minionOptions } from './host.ts'
import { logOptions } from './logs.ts'
import { masterOptions } from './master.ts'
import { defaultsOf, type SettingsOf } from './option.ts'
import { stateOptions } from './states.ts'

/** The options of every agent, whatever its features. */
export const coreOptions = { ...hostOptions, ...logOptions, ...minionOptions, ...masterOptions, ...stateOptions }

export interface Settings extends SettingsOf<typeof coreOptions> {
  configDir: string
  /** Every key of the config files, known or not, for `config.get`. A master leaves out its passwords. */
  raw: Dict
  /** What these settings were read by, which has the features' options too. */
  options: typeof coreOptions
}

/** The settings of an agent with no config files. Its config directory is its data directory unless one is given. */
export function defaultSettings(overrides: Partial<Settings> & { dataDir: string; id: string }): Settings {
  const own = { configDir: overrides.dataDir, listen: listenerOf(overrides.roles ?? []), raw: new Map() }
  return { ...defaultsOf(coreOptions), ...own, options: coreOptions, ...overrides }
}

/** The config as functions and templates get it. The enrolment token is a credential, and none of them may read it. */
export function withoutToken(config: Dict): Dict {
  return new Map([...config].filter(([key]) => key !== 'token'))
}
