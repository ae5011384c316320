// Reads the config of one of Salt's daemons, with its includes, by Salt's rules.
import { homedir } from 'node:os'
import path from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { MusterError } from '../../base/errors.ts'
import { Config } from '../../config/config.ts'
import { readConfigFile } from '../../config/directories.ts'
import { str } from '../../value/python-text.ts'
import { isDict, type Value } from '../../value/value.ts'
import { filesMatching } from '../files-matching.ts'

export type Daemon = 'master' | 'minion'

export interface SaltSetting {
  key: string
  value: Value
  daemon: Daemon
  file: string
  line: number
}

export type SaltConfig = Map<string, SaltSetting>

/** An included key replaces the main file's whole. Among themselves, included files merge maps and join lists. */
export async function readSaltConfig(saltDir: string, daemon: Daemon, warnings: string[]): Promise<SaltConfig> {
  async function included(patterns: Value[], from: string[], mustMatch: boolean): Promise<SaltConfig> {
    const all: SaltConfig = new Map()
    for (const pattern of patterns.map(str).filter(Boolean)) {
      const files = await filesMatching(
        path.resolve(path.dirname(from[0] ?? ''), pattern.replace(/^~(?=\/)/, homedir())),
      )
      if (files.length === 0 && mustMatch) warnings.push(`${from[0]} includes ${pattern}, which matches no file.`)
      for (const file of files) {
        if (from.includes(file)) throw new MusterError('usage', `${from[0]} includes ${file}, which leads back to it.`)
        const own = settingsIn(file, daemon)
        for (const [key, setting] of new Map([...own, ...(await included(includesOf(own), [file, ...from], true))]))
          all.set(key, { ...setting, value: joined(all.get(key)?.value, setting.value) })
      }
    }
    return all
  }
  const main = path.join(saltDir, daemon)
  const own = settingsIn(main, daemon)
  const dropIns = own.has('default_include') ? includesOf(own, 'default_include') : [`${daemon}.d/*.conf`]
  const all = new Map([
    ...own,
    ...(await included(dropIns, [main], false)),
    ...(await included(includesOf(own), [main], true)),
  ])
  return new Map([...all].filter(([, { value }]) => value !== null))
}

function includesOf(config: SaltConfig, key = 'include'): Value[] {
  return [config.get(key)?.value ?? []].flat()
}

export function settingsIn(file: string, daemon: Daemon): SaltConfig {
  const found = readConfigFile(file)
  if (found?.text.includes('\0')) throw new MusterError('usage', `${file} is not UTF-8 text. Save it as UTF-8.`)
  const config = new Config(path.dirname(file), found ? [found] : [], {})
  return new Map(
    [...config.raw].map(([name, value]) => {
      const key = str(name)
      const line = config.place([key])?.line ?? 1
      return [key, { key, value, daemon, file, line }]
    }),
  )
}

function joined(under: Value | undefined, over: Value): Value {
  if (Array.isArray(under) && Array.isArray(over))
    return [...under, ...over.filter((item) => !under.some((old) => isDeepStrictEqual(old, item)))]
  if (!isDict(under) || !isDict(over)) return over
  return new Map([...under, ...[...over].map(([key, item]) => [key, joined(under.get(key), item)] as const)])
}
