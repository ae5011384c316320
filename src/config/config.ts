// Config files and flags, laid over each other.

import { MusterError } from '../base/errors.ts'
import { SourceError } from '../render/source-error.ts'
import { loadYaml } from '../render/yaml-load.ts'
import type { NameTest } from '../value/name-test.ts'
import { overlaid } from '../value/overlay.ts'
import { str } from '../value/python-text.ts'
import { type Dict, isDict, toValue, type Value } from '../value/value.ts'
import { Entry } from './entry.ts'

/** Command-line flags, under the names of their config keys. */
export type Flags = Record<string, string | string[] | boolean | undefined>

export class Config {
  /** What the files say. A later file wins, and maps are merged. */
  readonly raw: Dict
  readonly configDir: string
  readonly warnings: string[] = []
  readonly #typed: Dict
  readonly #sources: (ConfigFile & { keys: Dict })[]
  readonly #flags: Flags
  readonly #asked = new Set<string>()
  readonly #private = new Set<Value>()

  constructor(configDir: string, files: ConfigFile[], flags: Flags) {
    this.configDir = configDir
    this.#sources = files.map((file) => ({ ...file, keys: loadKeys(file) }))
    this.#flags = flags
    this.raw = this.#sources.map(({ keys }) => keys).reduce(overlaid, new Map())
    this.#typed = files.map((file) => loadKeys(file, (_keys, _isKey, flag) => !flag)).reduce(overlaid, new Map())
  }

  /** A flag wins over the files. A key with no value counts as absent. */
  get(key: string): Entry | undefined {
    this.#asked.add(key)
    const flag = this.#flags[key]
    if (flag !== undefined) {
      return new Entry(toValue(flag), [key], { where: () => `--${key.replaceAll('_', '-')}`, directory: '.' })
    }
    const value = this.raw.get(key) ?? null
    if (value === null) return undefined
    const origin = { where: (keys: string[]) => this.#where(keys), directory: this.configDir, warnings: this.warnings }
    return new Entry(value, [key], origin, this.#typed.get(key))
  }

  /** As `get`, for a key that may hold a master's password. */
  getPrivate(key: string): Entry | undefined {
    this.#private.add(key)
    return this.get(key)
  }

  /** What the files say under all other keys, once everything has been read. */
  withoutPrivate(): Dict {
    return new Map([...this.raw].filter(([key]) => !this.#private.has(key)))
  }

  /** The keys that nothing has asked for, once everything has been read. */
  unknown(): { key: string; where: string; known: string[] }[] {
    const known = [...this.#asked]
    const keys = [...this.raw.keys()].map(str).filter((key) => !this.#asked.has(key))
    return keys.map((key) => ({ key, where: this.#where([key]), known }))
  }

  /** Where the value at these keys is written. */
  place(keys: string[]): { file: string; line: number } | undefined {
    for (let depth = keys.length; depth > 0; depth--) {
      const source = this.#sources.findLast((candidate) => holds(candidate.keys, keys.slice(0, depth)))
      if (source) return { file: source.file, line: lineOf(source.text, keys) }
    }
    return undefined
  }

  #where(keys: string[]): string {
    const place = this.place(keys)
    return [...(place ? [`${place.file}, line ${place.line}`] : []), ...keys].join(': ')
  }
}

export function loadKeys({ file, text }: ConfigFile, isName?: NameTest): Dict {
  const value = loadConfigYaml(text, file, isName) ?? new Map()
  if (isDict(value)) return value
  const line = text.split('\n').findIndex((candidate) => !/^\s*(#|---|$)/.test(candidate)) + 1
  throw new MusterError(
    'usage',
    `${file}, line ${line}: expected lines of the form 'key: value', with a space after ':'.`,
  )
}

/** YAML's words for an unknown alias or tag repeat it, and it may be a password. */
function loadConfigYaml(text: string, file: string, isName?: NameTest): Value {
  try {
    return loadYaml(text, file, isName)
  } catch (error) {
    if (!(error instanceof SourceError) || !/^(unidentified alias|unknown tag|undeclared tag|tag )/.test(error.reason))
      throw error
    throw new SourceError(
      { file, text },
      error.line,
      'an unknown alias or tag. Put quotes around text that starts with * or !.',
    )
  }
}

function holds(value: Value | undefined, [key, ...rest]: string[]): boolean {
  if (key === undefined) return true
  return isDict(value) && [...value].some(([name, item]) => str(name) === key && holds(item, rest))
}

/** Values carry no positions, so this finds each key in turn: the first at its least indentation, the rest below it. */
function lineOf(text: string, keys: string[]): number {
  const lines = text.split(/\r\n?|\n/).map((line) => /^([\s-]*)["']?(.*?)["']?\s*:(?:\s|$)/.exec(line))
  let found = 0
  for (const [depth, key] of keys.entries()) {
    const matches = lines.flatMap((match, index) =>
      index >= found && match?.[2] === key ? [{ index, indent: match[1]?.length ?? 0 }] : [],
    )
    if (depth === 0) matches.sort((a, b) => a.indent - b.indent)
    found = matches[0]?.index ?? found
  }
  return found + 1
}

export interface ConfigFile {
  file: string
  text: string
}
