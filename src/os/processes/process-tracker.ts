// How an agent keeps hold of the processes that it starts, also across its own restart.

/** A job that is one command, whose result a later agent can bring in. */
export interface CommandHandoff {
  /** What that agent needs to take the job up. */
  note(): Uint8Array
  /** Says whether the command could go on without the agent now. */
  lasts(does: boolean): void
  /** Gives the record of a command that an earlier agent started, once. It is then followed, and not started. */
  takeInherited(): string | undefined
  readonly isInherited: boolean
  /** Makes that the job's outcome, as the command's own cannot be known. */
  interrupted(reason: string): void
}

export interface ProcessTracker {
  /** Holds a record for each process that runs. */
  dir: string
  /** Fires when the agent has stopped. What still runs then is the next agent's. */
  released: AbortSignal
  /** The job is not over until this has settled. */
  awaits?(work: Promise<unknown>): void
  handoff?: CommandHandoff
}

/** A command that outlived the agent that started it. */
export interface Inherited {
  record: string
  note: Uint8Array
  /** Ends it, for a job that cannot be taken up. */
  end(): Promise<void>
}

/** An agent's custody, with what it found at its start. */
export interface AgentProcessTracker extends Pick<ProcessTracker, 'dir' | 'released'> {
  /** Each is taken out by whoever follows it. */
  inherited: Set<Inherited>
}
