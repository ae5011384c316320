import { MusterError } from '../base/errors.ts'
import type { Settings } from '../config/settings.ts'
import type { Dict } from '../value/value.ts'
/** What a feature adds to a running agent. The agent calls these methods, in the order of the list of features. */
export interface Part {
  /** Reads the part's stored state, before any link opens and any job runs. */
  load?(): Promise<void>
  /** Called once the agent is listening and dialling. */
  start?(): Promise<void> | void
  /** Throws if the settings of a reload cannot be honoured. */
  vet?(settings: Settings): Promise<void>
  /** Applies a reload. The agent's settings are already the new ones. */
  reconfigure?(before: Settings): Promise<void> | void
  /** Called with this minion's pillar, whenever that has been compiled for any reason. */
  pillarSeen?(pillar: Dict): Promise<void>
  /** Fetches this minion's pillar, if the fleet has one, which leads to `pillarSeen`. */
  refreshPillar?(signal: AbortSignal): Promise<void>
  /** The problems that need an operator, for `muster status`. */
  warnings?(): string[]
  /** Further lines for `muster why` on this host. */
  facts?(): [label: string, text: string][]
  /** Whether stopping the agent now would cut this part's work short. */
  isBusy?(): boolean
  stop?(): void
}

type ClassOf<T> = abstract new (...args: never) => T

/** The parts of one agent. Each is found by its class. */
export class Parts {
  readonly all: Part[] = []

  constructor(...parts: object[]) {
    this.all.push(...parts)
  }

  add(parts: object[]): Part[] {
    this.all.push(...parts)
    return parts
  }

  find<T extends object>(kind: ClassOf<T>): T | undefined {
    for (const part of this.all) if (part instanceof kind) return part
    return undefined
  }

  get<T extends object>(kind: ClassOf<T>): T {
    const part = this.find(kind)
    if (!part) throw new MusterError('unavailable', `that needs ${kind.name}, which this agent does not have`)
    return part
  }

  async pillarSeen(pillar: Dict): Promise<void> {
    for (const part of this.all) await part.pillarSeen?.(pillar)
  }

  async refreshPillar(signal: AbortSignal): Promise<void> {
    for (const part of this.all) await part.refreshPillar?.(signal)
  }
}
