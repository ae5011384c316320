// What `pkg` needs from a package manager.
import type { Arguments } from '../../functions/declare.ts'
import { flag, listOf, text } from '../../functions/params.ts'
import { environment } from '../shared/command.ts'

/** Each package's name, with its version. Several installed versions are joined by commas. */
export type Versions = Map<string, string>

/** `broken`: unpacked, half-installed or half-configured. `removed`: only its configuration is left. */
export type Status = 'installed' | 'broken' | 'removed'

/** One entry of the host's package database. */
export interface Package {
  /** With its architecture only if that is foreign: `app`, `app:i386`, `glibc.i686`. */
  name: string
  /** Always with its architecture. */
  fullName: string
  version: string
  status: Status
}

export interface Wanted {
  name: string
  version?: string
}

/** The package manager's environment, and dnf's own options, for which apt has no use. */
export const upgradeParams = {
  enablerepo: listOf(text()).optional(),
  disablerepo: listOf(text()).optional(),
  disableexcludes: text().optional(),
  setopt: listOf(text()).optional(),
  env: environment().optional(),
}

/** Adds the options that say where packages come from, and how their names are read. */
export const managerParams = {
  fromrepo: text().optional(),
  repo: text().optional(),
  normalize: flag().default(true),
  split_arch: flag().default(true),
  ...upgradeParams,
}

export type ManagerOptions = Partial<Arguments<typeof managerParams>>

export interface InstallOptions {
  skip_verify: boolean
  reinstall: boolean
  install_recommends: boolean
}

export interface Backend {
  /** The name as `Package.name` has it. Throws for one that the package manager would read as a pattern. */
  normalize(name: string): string
  packages(): Promise<Package[]>
  /** The entries of `packages` that removing this name would remove. */
  removable(name: string, packages: Package[]): Package[]
  /** The version that the package manager prefers, which may be older than the installed one. Empty if there is none. */
  candidate(name: string): Promise<string>
  /** Every version that can be installed. */
  available(name: string): Promise<string[]>
  upgrades(distribution: boolean): Promise<Versions>
  /** Fetches the package lists. Gives each source, and whether it had changed: null if not. */
  refresh(): Promise<Map<string, boolean | null>>
  /** When the lists were last fetched, in milliseconds since 1970. Null if that is not known. */
  refreshedAt(): Promise<number | null>
  install(packages: Wanted[], options: InstallOptions): Promise<unknown>
  installFiles(paths: string[], options: InstallOptions): Promise<unknown>
  versionInFile(path: string): Promise<string>
  remove(packages: Package[], purge: boolean): Promise<unknown>
  upgrade(distribution: boolean): Promise<unknown>
  autoremove(): Promise<unknown>
  /** Those of `names` that are held. */
  held(names: string[]): Promise<string[]>
  hold(names: string[], held: boolean): Promise<unknown>
  files(name: string): Promise<string[]>
  owner(path: string): Promise<string>
  compare(left: string, right: string): Promise<number>
}

/** `name` is normalized. */
export const named = <T extends Omit<Package, 'status'>>(name: string, packages: T[]) =>
  packages.filter((each) => each.name === name || each.fullName === name)

export const withStatus = (packages: Package[], ...statuses: Status[]) =>
  packages.filter(({ status }) => statuses.includes(status))

export function versionsOf(packages: Package[]): Versions {
  const groups = new Map<string, Set<string>>()
  for (const { name, version } of packages) groups.set(name, (groups.get(name) ?? new Set<string>()).add(version))
  return new Map([...groups].map(([name, versions]) => [name, [...versions].join()]))
}

export const installedVersion = (name: string, packages: Package[]) =>
  [...versionsOf(withStatus(named(name, packages), 'installed')).values()].join()
