// What the `mine` and `schedule` functions may ask of the agent that they run in.

import type { PeerRule } from '../config/settings.ts'
import type { Call } from '../protocol/job.ts'
import type { MineEntry } from '../protocol/statements.ts'
import type { Dict, Value } from '../value/value.ts'

export interface RoutineSettings {
  /** As written, like `schedule`: a fault in one entry is reported, and does not stop the agent. */
  mineFunctions: Value
  /** Null under `mine_enabled: false`. */
  mineIntervalMs: number | null
  /** A master's `mine_get`. Null lets every minion read every name. */
  mineReaders: PeerRule[] | null
  schedule: Value
  scheduleReturners: string[]
  /** What `startup_states` comes to. */
  startup: Call | null
}

/** Fills the mine's entry `name`. */
export interface MineFunction extends Omit<MineEntry, 'value'> {
  fun: string
  args: Value[]
  kwargs: Dict
}

export interface OwnMine {
  /** `mine_functions`: the pillar's, with the config's laid over them. Or those given, in the same form. */
  definitions(given?: Value): Dict
  /** Throws for a definition that cannot be read. */
  read(name: string, definition: Value): MineFunction
  /** Resolves once the masters in reach have the change. Throws, changing nothing, if the mine would be too large. */
  change(put: MineEntry[], keep?: (name: string) => boolean): Promise<void>
}

export interface ListedJob {
  name: string
  /** Its options, as they were written. */
  item: Dict
  source: 'pillar' | 'config' | 'added'
  /** Whether it would be the same after a restart. */
  saved: boolean
  /** Why it does not run, if it is at fault. */
  problem: string | null
}

export type ScheduleEdit =
  | { type: 'put'; name: string; item: Dict }
  | { type: 'delete'; name: string }
  /** A null name is the whole schedule. */
  | { type: 'switch'; name: string | null; enabled: boolean }

export interface OwnSchedule {
  readonly enabled: boolean
  jobs(): ListedJob[]
  /** Throws for options that cannot be run. */
  check(name: string, item: Dict): Promise<void>
  edit(edit: ScheduleEdit, persist: boolean): Promise<void>
  save(): Promise<void>
  /** Reads the config files again. */
  reload(): Promise<void>
  /** Starts the job now. Throws if it cannot. */
  run(name: string): void
  nextWallMs(name: string): number | null
}

export interface Routines {
  mine(): Promise<OwnMine>
  schedule(): Promise<OwnSchedule>
  /** Takes this host's pillar, whenever that has been compiled anyway. */
  pillarSeen(pillar: Dict): Promise<void>
  /** Fetches the pillar, if the fleet has one. */
  refreshPillar(signal: AbortSignal): Promise<void>
}
