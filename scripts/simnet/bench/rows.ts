// What a benchmark is given, and what it gives back.

export interface Options {
  /** Multiplies every size: minions, stored results and jobs. */
  scale: number
  /** How often a command is timed. A slow peer and a large fleet get fewer runs. */
  runs: number
  /** The large fleets' jobs get the default start deadline, and fail if a target is ever `lost` or `refused`. */
  defaultDeadline: boolean
  /** The directory of Salt's commands, if Salt is to be measured. */
  salt: string | null
  /** The `serf` program, if Serf is to be measured. */
  serf: string | null
  /** Runs a part whose failure must not cost the other figures. It gives null then, and the run counts as failed. */
  attempt<T>(part: string, measure: () => Promise<T>): Promise<T | null>
}

export type Unit = 'ms' | 'MiB' | '%' | 'count'

export interface Comparison {
  peer: string
  /** Null where the peer is missing. */
  samples: number[] | null
  /** The target: muster's median over the peer's may be at most this. */
  maxRatio?: number
}

export interface Row {
  work: string
  unit: Unit
  samples: number[]
  /** The target: no sample may be over this. */
  max?: number
  against?: Comparison[]
}

export type Benchmark = (options: Options) => AsyncIterable<Row>

export function scaled(size: number, { scale }: Options): number {
  return Math.max(1, Math.round(size * scale))
}

export function count(number: number): string {
  return number.toLocaleString('en')
}

export function names(prefix: string, size: number): string[] {
  return Array.from({ length: size }, (_, index) => `${prefix}${index + 1}`)
}
