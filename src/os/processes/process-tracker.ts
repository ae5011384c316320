// How an agent keeps track of the processes that it starts, also across its own restart.

/** Lets the next agent take over a job that is a single command, and report its result. */
export interface CommandHandoff {
  /** What the next agent needs to take the job over. */
  note(): Uint8Array
  /** Records whether the command would now survive the agent's exit. */
  lasts(does: boolean): void
  /** The path of the record of a command that an earlier agent started, to follow instead of starting it. Once only. */
  takeInherited(): string | undefined
  readonly isInherited: boolean
  /** Makes `interrupted` the job's outcome, since the command's own cannot be known. */
  interrupted(reason: string): void
}

export interface ProcessTracker {
  /** The directory with a record for each running process. */
  dir: string
  /** Fires when the agent has stopped. Processes that still run are then left to the next agent. */
  released: AbortSignal
  /** Keeps the job open until `work` has settled. */
  awaits?(work: Promise<unknown>): void
  handoff?: CommandHandoff
}

/** A command that outlived the agent that started it. */
export interface Inherited {
  record: string
  note: Uint8Array
  /** Ends the command, if its job cannot be taken over. */
  end(): Promise<void>
}

/** The agent-wide tracker, with the commands that the previous agent left running. */
export interface AgentProcessTracker extends Pick<ProcessTracker, 'dir' | 'released'> {
  /** The job that takes a command over removes it from this set. */
  inherited: Set<Inherited>
}
