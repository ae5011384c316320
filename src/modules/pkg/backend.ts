// What `pkg` needs from a package manager.

/** Each package's name, with its version. Several installed versions are joined by commas. */
export type Versions = Map<string, string>

export interface Wanted {
  name: string
  version?: string
}

export interface InstallOptions {
  fromrepo?: string
  skip_verify: boolean
  reinstall: boolean
  install_recommends: boolean
}

export interface Backend {
  installed(): Promise<Versions>
  /** The version that installing would bring, or empty text if there is none newer. */
  candidate(name: string): Promise<string>
  upgrades(): Promise<Versions>
  /** Each source, and whether it had changed: null if not. */
  refresh(): Promise<Map<string, boolean | null>>
  install(packages: Wanted[], options: InstallOptions): Promise<unknown>
  remove(names: string[], purge: boolean): Promise<unknown>
  upgrade(distribution: boolean): Promise<unknown>
  autoremove(): Promise<unknown>
  hold(names: string[], held: boolean): Promise<unknown>
  files(name: string): Promise<string[]>
  owner(path: string): Promise<string>
  compare(left: string, right: string): Promise<number>
}
