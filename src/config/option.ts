// An option is declared once. Loading, reloading, `import-salt` and the tables of docs/configuration.md follow from that.

import type { Config } from './config.ts'
import type { Schema } from './schemas.ts'

/** What is said of a key, or of several that go together. */
export interface Key {
  /** One with a `*` stands for a family, of which those are known that the option's reader asks for. */
  names: string[]
  /** What it is for, in Markdown. */
  help: string
  /** What raising or lowering it costs. */
  cost?: string
  /** The default as the manual gives it, where the value does not say it well. */
  shown?: string
  /** The heading of its table in the manual. */
  section?: string
  /** A reload keeps the old value, and says that a change needs a `restart`, unless only the `start` reads it. */
  until?: 'restart' | 'start'
  /** What that warning calls it, if not by its key. */
  label?: string
  /** It may hold a password, so `config.get` on a master does not give it. */
  secret?: boolean
  /** Under Salt, only the host that serves the `fleet` acts on it, or the `master` decides it, or it is `unknown`. */
  salt?: 'fleet' | 'master' | 'unknown'
  /** A glob for further keys of Salt's that share its fate in an import. */
  saltNames?: string
  /** What an import says as it keeps the key. */
  saltNote?: string
  /** Why an import leaves the key behind, though muster would accept it. */
  saltUnneeded?: string
}

interface About<T> extends Omit<Key, 'names'> {
  /** Further keys of the same setting. */
  with?: Key[]
  /** For one that reloads, but not from every value to every other. */
  needsRestart?(started: T, read: T): boolean
}

export interface Option<T> extends Pick<About<T>, 'needsRestart'> {
  keys: [own: Key, ...more: Key[]]
  byDefault: T
  read(config: Config): T
}

/** Options in the shape of the settings that they give. */
export type Options = { [field: string]: Option<unknown> | Options }
export type SettingsOf<T> = { [Field in keyof T]: T[Field] extends Option<infer Value> ? Value : SettingsOf<T[Field]> }

/** `names` has spaces between them. */
export function key(names: string, help: string, about: Partial<Key> = {}): Key {
  return { names: names.split(' '), help, ...about }
}

/** A setting that one key gives. `about` may be just its help. */
export function option<T, Default>(
  name: string,
  schema: Schema<T>,
  byDefault: Default & NoInfer<T | null>,
  about: string | About<NoInfer<T>>,
) {
  const read = (config: Config) => {
    const entry = config.get(name)
    return entry && schema(entry, config)
  }
  return combined<T, Default>(name, read, byDefault, about)
}

/** A setting that `read` makes from several keys. Where that gives nothing, the default holds. */
export function combined<T, Default>(
  names: string,
  read: (config: Config) => T | undefined,
  byDefault: Default & NoInfer<T | null>,
  about: string | About<NoInfer<T>>,
): Option<null extends Default ? T | null : T>
export function combined<T>(
  names: string,
  read: (config: Config) => T,
  byDefault: T,
  about: string | About<T>,
): Option<T> {
  const { with: more = [], needsRestart, ...said }: About<T> = typeof about === 'string' ? { help: about } : about
  const keys: Option<T>['keys'] = [key(names, said.help, said), ...more]
  return { keys, byDefault, needsRestart, read: (config) => read(config) ?? structuredClone(byDefault) }
}

/** Puts options under a heading of the manual. The rest of `shared` holds for each key that does not say otherwise. */
export function section<T extends Options>(shared: string | Partial<Key>, options: T): T {
  const said = typeof shared === 'string' ? { section: shared } : shared
  for (const each of keysOf(options)) Object.assign(each, { ...said, ...each })
  return options
}

const isOption = (node: Options[string]): node is Option<unknown> => typeof node.read === 'function'

/** Each option, with the fields that lead to its setting. */
export function listOf(options: Options, above: string[] = []): [Option<unknown>, path: string[]][] {
  return Object.entries(options).flatMap(([field, node]) =>
    isOption(node) ? [[node, [...above, field]]] : listOf(node, [...above, field]),
  )
}

export const keysOf = (options: Options): Key[] => listOf(options).flatMap(([{ keys }]) => keys)

type ValueFor = (option: Option<unknown>, path: string[]) => unknown

export function settingsOf<T extends Options>(options: T, valueFor: ValueFor, above?: string[]): SettingsOf<T>
export function settingsOf(options: Options, valueFor: ValueFor, above: string[] = []): object {
  const value = (node: Options[string], path: string[]) =>
    isOption(node) ? valueFor(node, path) : settingsOf(node, valueFor, path)
  return Object.fromEntries(Object.entries(options).map(([field, node]) => [field, value(node, [...above, field])]))
}

export const defaultsOf = <T extends Options>(options: T) =>
  settingsOf(options, ({ byDefault }) => structuredClone(byDefault))

/** A feature's settings lie in an agent's under its name, out of sight of the layers below it. */
export function featureOptions<T extends Options>(name: string, shared: string | Partial<Key>, options: T) {
  const defaults = defaultsOf(options)
  return {
    declared: { [name]: section(shared, options) },
    /** An agent without the feature has its defaults, and so do settings that were made by hand. */
    of: (settings: { dataDir: string }): SettingsOf<T> => Reflect.get(settings, name) ?? defaults,
    /** To spread into settings that are made by hand. */
    given: (values: Partial<SettingsOf<T>>): object => ({ [name]: { ...defaults, ...values } }),
  }
}
