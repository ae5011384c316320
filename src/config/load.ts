// From flags and files to settings, at a start and at a reload.

import { isDeepStrictEqual } from 'node:util'
import { didYouMean } from '../base/nearest.ts'
import { Config, type Flags } from './config.ts'
import { readConfigFiles } from './directories.ts'
import { readListen } from './host.ts'
import { keysOf, listOf, settingsOf } from './option.ts'
import type { Settings } from './settings.ts'

/** Throws a `MusterError` that names the flag, or the file and line, of a wrong value. */
export function readSettings(options: Settings['options'], configDir: string, flags: Flags = {}) {
  return settingsFrom(options, new Config(configDir, readConfigFiles(configDir), flags))
}

export function settingsFrom(options: Settings['options'], config: Config): { settings: Settings; warnings: string[] } {
  const { configDir, warnings } = config
  const read = settingsOf(options, (option) => option.read(config))
  // Asking for a key makes it known.
  for (const { names, secret } of keysOf(options))
    for (const name of names.filter((each) => !each.includes('*'))) secret ? config.getPrivate(name) : config.get(name)
  for (const { key, where, known } of config.unknown())
    warnings.push(`${where}: muster has no such setting, and keeps it only for config.get.${didYouMean(key, known)}`)
  if (readListen(config) && !read.listen)
    warnings.push('a minion opens no port, so listen is ignored. Add --relay or --master.')
  // A master's own minion runs other people's jobs, and their results go to the returners.
  const raw = read.roles.includes('master') ? config.withoutPrivate() : config.raw
  return { settings: { ...read, configDir, raw, options }, warnings }
}

/** The settings as they were read, but for what is fixed at the start. */
export function reloaded(now: Settings, read: Settings): Settings {
  // Only what was read for a master has its passwords left out.
  const raw = isDeepStrictEqual(now.roles, read.roles) ? read.raw : now.raw
  return { ...read, ...settingsOf(read.options, ({ keys }, path) => valueAt(keys[0].until ? now : read, path)), raw }
}

/** Names what has changed and waits for a restart. `started` is what the agent was started with. */
export function needRestart(started: Settings, read: Settings): string[] {
  const names = listOf(read.options).flatMap(([{ keys, needsRestart }, path]) => {
    const [before, after] = [valueAt(started, path), valueAt(read, path)]
    const waits = keys[0].until === 'restart' ? !isDeepStrictEqual(before, after) : needsRestart?.(before, after)
    return waits ? (keys[0].label ?? keys[0].names) : []
  })
  return [...new Set(names)]
}

function valueAt(settings: Settings, path: string[]): unknown {
  return path.reduce((value, field) => Reflect.get(value, field), settings)
}
