// Every bound in muster. docs/limits.md says what happens at each, and a test keeps the two in step.

const KiB = 1024
const MiB = 1024 * KiB
const SECOND = 1000
const MINUTE = 60 * SECOND
const DAY = 24 * 60 * MINUTE

export const limits = {
  // Values and jobs
  valueMaxDepth: 200,
  /** Arguments travel in every envelope of a job. */
  argumentsMaxBytes: 512 * KiB,
  /** A result shares a link with heartbeats, and must leave room in a frame. */
  resultMaxBytes: 3 * MiB,
  startDeadlineMs: 5 * SECOND,
  lostWaitMs: 5 * MINUTE,
  /** Raising it lets a burst of jobs take more of a minion's processes and memory. */
  concurrentJobs: 32,
  stopGraceMs: 10 * SECOND,
  retentionMs: 7 * DAY,
  retentionMaxBytes: 2048 * MiB,

  // Targets, YAML and templates
  /** A regular expression runs on the agent's one thread, so this is the longest stall that one can cause. */
  regexMaxMs: 1 * SECOND,
  targetMaxDepth: 100,
  yamlAliasMaxNodes: 1_000_000,
  /** A template's own computing. The time that it waits for functions and files does not count. */
  templateMaxMs: 30 * SECOND,
  /** How long a template computes before the agent's other work gets a turn. */
  templateSliceMs: 10,
  templateMaxDepth: 150,
  templateMaxChars: 32 * MiB,
  templateMaxItems: 1_000_000,
  templateIntegerMaxBits: 65_536,
  /** Of source text. A parsed template takes some tens of times as much memory. */
  templateCacheMaxChars: 1 * MiB,

  // Functions
  /** How long a command's processes get between SIGTERM and SIGKILL. */
  killGraceMs: 2 * SECOND,
  /** How long output is awaited after a command has exited. Only a daemon that kept its pipes makes a job wait. */
  outputLingerMs: 2 * SECOND,
  /** The time that a job which restarts the agent's own service has to report. */
  ownRestartDelayMs: 2 * SECOND,
  /** A file that is edited is held in memory. */
  editedFileMaxBytes: 16 * MiB,
  /** How long a plug-in may take to load, or to give its grains. */
  plugInLoadMaxMs: 10 * SECOND,

  // Control socket
  controlFrameMaxBytes: 64 * MiB,
  /** How long a client may take to send its request. */
  controlRequestMs: 30 * SECOND,
  /** A streamed line that grows past this is printed in pieces. */
  streamLineMaxBytes: 64 * KiB,
} as const
