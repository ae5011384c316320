// What lies between a scenario's hosts: fault proxies on loopback, or network namespaces.

/** What can befall the traffic on a route. docs/simnet.md says what each does. */
export type Impairment =
  | { type: 'cut' | 'blackhole' | 'drop' | 'heal' }
  | { type: 'reset'; end: 'dialler' | 'listener' }
  | { type: 'idle'; afterMs: number }
  | { type: 'loss'; share: number }

/** The way from one host to another that it dials. */
export interface Route {
  from: string
  to: string
  /** What the dialler is given as `--join`. */
  address: string
  impair(impairment: Impairment): Promise<void>
}

export interface Place {
  /** What the host's agent is run under. */
  wrapper: string[]
  /** For `--listen`. */
  listen: string
}

export interface Network {
  /** `fills` says that the disk under `dataDir` is to be filled at some point. */
  place(name: string, dataDir: string, fills: boolean): Promise<Place>
  /** `latencyMs` is for each direction. */
  route(from: string, to: string, latencyMs: number): Promise<Route>
  /** An address that turns every connection away. */
  deadEnd(): Promise<string>
  /** Gives a host a new address under its old name. Nothing answers at the old one. */
  move(name: string): Promise<void>
  setFull(dataDir: string, full: boolean): Promise<void>
  close(): Promise<void>
}

export function hostName(name: string): string {
  return `${name}.simnet.test`
}
