import type { Flags } from '../config/config.ts'
import { readSettings } from '../config/load.ts'
import { coreOptions, type Settings } from '../config/settings.ts'
import { FEATURES } from './list.ts'

/** Every option that an agent knows. */
export const OPTIONS: Settings['options'] = Object.assign(
  {},
  coreOptions,
  ...FEATURES.map(({ options }) => options?.declared),
)

export const loadSettings = (configDir: string, flags?: Flags) => readSettings(OPTIONS, configDir, flags)
