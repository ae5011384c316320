// What an agent tells its metrics. Nothing here is per minion, so the number of series grows only with the sites.
import type { Role } from '../../protocol/names.ts'
import type { Outcome } from '../../protocol/outcome.ts'
import type { ReturnerView } from '../../protocol/returners.ts'

/** A value under one set of labels. */
export type Sample = [labels: Record<string, string>, value: number]

export interface AgentReadings {
  id: string
  roles: Role[]
  /** Null until the agent is enrolled. */
  site: string | null
  storeWritable: boolean
  warnings: number
  mastersInReach: number
  /** By `kind`. */
  links: Sample[]
  linkBacklogBytes: number
  hub?: { attachedMinions: number }
  master?: MasterReadings
  minion?: { runningJobs: number; waitingJobs: number; outboxResults: number; outboxBytes: number }
}

export interface MasterReadings {
  /** By `site` and `presence`. */
  minions: Sample[]
  /** Masters and relays, by `site`, `role` and `presence`. */
  hubs: Sample[]
  pendingKeys: number
  openJobs: number
  /** By `outcome`. */
  openTargets: Sample[]
  writeBacklogBytes: number
  historyBytes: number
  returners: ReturnerView[]
}

/** What cannot be read back at a scrape, and so is counted as it happens. */
export interface Tally {
  /** These three are called on a job's issuer. */
  submitted(): void
  settled(outcome: Outcome): void
  answered(latencyMs: number, runMs: number): void
  /** Called on a minion. */
  ran(outcome: Outcome, runMs: number | null): void
}

export interface Instruments {
  roles: Role[]
  read(): Promise<AgentReadings>
  /** Why the agent cannot do its work, or null if it can. */
  unready(): string | null
  report(tally: Tally): void
}
