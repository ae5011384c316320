// Where config and state live. Every client command comes through here, so it parses YAML only when it must.

import { readdirSync, readFileSync } from 'node:fs'
import { homedir } from 'node:os'
import path from 'node:path'
import { codeOf, MusterError, messageOf } from '../base/errors.ts'
import { fileText } from '../os/file-text.ts'
import type { ConfigFile } from './config.ts'

function xdg(variable: string, ...fallback: string[]): string {
  return path.resolve(process.env[variable] || path.join(homedir(), ...fallback), 'muster')
}

/** `given` is the `-c` option. */
export function resolveConfigDir(given: string | undefined): string {
  const chosen = given || process.env.MUSTER_DIR
  if (chosen) return path.resolve(chosen)
  if (process.platform === 'win32') return path.join(process.env.ProgramData ?? 'C:\\ProgramData', 'muster')
  return process.getuid?.() === 0 ? '/etc/muster' : xdg('XDG_CONFIG_HOME', '.config')
}

export function defaultDataDir(configDir: string): string {
  if (configDir.startsWith('/etc/')) return '/var/lib/muster'
  if (configDir === xdg('XDG_CONFIG_HOME', '.config')) return xdg('XDG_STATE_HOME', '.local', 'state')
  return path.join(configDir, 'data')
}

/** The data directory that the files ask for, whatever flags the agent was given. */
export async function configuredDataDir(configDir: string): Promise<string> {
  const files = readConfigFiles(configDir).filter(({ text }) => text.includes('data_dir'))
  if (files.length === 0) return defaultDataDir(configDir)
  const { Config } = await import('./config.ts')
  return new Config(configDir, files, {}).get('data_dir')?.path() ?? defaultDataDir(configDir)
}

/** In the order in which they override each other. */
export function readConfigFiles(configDir: string): ConfigFile[] {
  const folder = path.join(configDir, 'muster.d')
  const names = unlessMissing(folder, () => readdirSync(folder)) ?? []
  const dropIns = names.filter((name) => name.endsWith('.conf') && !name.startsWith('.')).sort()
  const files = [path.join(configDir, 'muster.yaml'), ...dropIns.map((name) => path.join(folder, name))]
  return files.flatMap((file) => readConfigFile(file) ?? [])
}

export function readConfigFile(file: string): ConfigFile | undefined {
  const bytes = unlessMissing(file, () => readFileSync(file))
  return bytes && { file, text: fileText(bytes, file) }
}

function unlessMissing<T>(file: string, read: () => T): T | undefined {
  try {
    return read()
  } catch (error) {
    const code = codeOf(error)
    if (code === 'ENOENT') return undefined
    if (code === 'ENOTDIR') {
      throw new MusterError('usage', `cannot read ${file}: -c names the directory that holds muster.yaml, not a file.`)
    }
    const cause = code === 'EACCES' ? "permission denied. Run muster as the agent's user" : messageOf(error)
    throw new MusterError('unavailable', `cannot read ${file}: ${cause}.`)
  }
}
