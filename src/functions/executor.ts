// The seam between a job's life and the functions that it calls.

import type { Supervisor } from '../os/processes/process.ts'
import type { Spool } from '../os/processes/spool.ts'
import type { FleetReply, FleetRequest } from '../protocol/control/fleet-requests.ts'
import type { FileClient } from '../protocol/files.ts'
import type { Call } from '../protocol/job.ts'
import type { Dict, Value } from '../value/value.ts'
import type { Parts } from './parts.ts'

export interface Execution {
  value: Value
  retcode: number
  /** Why the job failed, in one line; null if it succeeded. */
  failure: string | null
  /** For a call with `sealTo` whose `value` is masked: the unmasked return and its secrets. Null if it is spooled. */
  whole?: { value: Value; secrets: string[] } | null
}

export interface RunningJob {
  jid: string
  calls: Call[]
  user: string
  /** The pid of the last command that the job started, or else the agent's. */
  pid: number
}

/** What a running job may ask of its agent. */
export interface JobContext extends Supervisor {
  /** Null under `muster call`. */
  jid: string | null
  user: string
  /** Sends an event, and resolves once it is stored. Absent where there is no fleet to send it to. */
  emit?(tag: string, data: Value): Promise<void>
  /** Output as it appears, for `--stream` and for the report of a job that is stopped. */
  output(text: string): void
  /**
   * Announces that the agent is about to go away, and resolves once that is on disk. The job stays `running` for
   * `forMs`. If the agent does restart, the same calls are run again with `note` as `resumed`.
   */
  announceAbsence(forMs: number, note: Value): Promise<void>
  resumed: Value | undefined
  /** Sends a control request to a master in this minion's name, under the `peer` and `peer_run` rules. */
  askMaster(request: FleetRequest): AsyncIterable<FleetReply>
  /** The file server: a master's, or under `muster call --local` this host's own. */
  files: FileClient
  /** Only where the return goes straight into a job's result: not under `muster call`, nor in a nested call. */
  spool?: Spool
  /** The features' parts in the agent, such as its schedule. Absent where there is no agent. */
  parts?: Parts
  /** Set in an orchestration, where a step may still react to a failure that ends the run. */
  orchestrating?: boolean
  /** The return is data for a template or a pillar, and no report, so its secrets are not masked. */
  unmasked?: boolean
  running(): RunningJob[]
  /** Stops another job on this host. False if it is not running here. */
  cancel(jid: string): boolean
}

/** The defaults for the context of a call outside any job, which has no jid to follow or stop it by. */
export const NO_JOB: Omit<JobContext, 'user' | 'signal' | 'askMaster' | 'files'> = {
  jid: null,
  resumed: undefined,
  output() {},
  spawned() {},
  async announceAbsence() {},
  running: () => [],
  cancel: () => false,
}

export interface Executor {
  /** Never rejects: a bad function, bad arguments and a crash are all failures. */
  execute(calls: Call[], context: JobContext): Promise<Execution>
  /** True only if the calls change nothing and end at once, so that they need no record before they start. */
  isReadOnly(calls: Call[]): boolean
  /** This host's grains, as a member of `site`. */
  grains(site: string): Promise<Dict>
  /** Begins or ends a blackout, as the host's newest pillar says. */
  pillarSeen?(pillar: Dict): Promise<void>
  /** The listener is called when `grains` would give something new. */
  onGrainsChange(listener: () => void): void
}
