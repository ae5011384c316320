export const EXIT = {
  ok: 0,
  failed: 1,
  /** Nothing matched, or the work could not be started. */
  unavailable: 2,
  usage: 64,
  // What a shell reports for a process that these signals end.
  SIGHUP: 129,
  SIGINT: 130,
  SIGPIPE: 141,
  SIGTERM: 143,
} as const
