// Salt's options that muster has no use for. One that could widen what runs if it were ignored is refused instead.
import type { OptionSpec } from './words.ts'

type Kind = 'string' | 'boolean'

export function ignored(type: Kind, why: string, ...alias: string[]): OptionSpec {
  return { type, alias, hidden: true, ignored: why }
}

export function refused(type: Kind, why: string, ...alias: string[]): OptionSpec {
  return { type, alias, hidden: true, refused: why }
}

export const NO_METADATA = 'a job carries no metadata'
const NO_EAUTH = "muster has no external authentication; a command acts as the agent's user"
const NO_EXECUTORS = 'muster has no executors; to run a command as another user, give it runas=USER'

export const saltCommonOptions = {
  saltfile: refused('string', 'muster reads no Saltfile; give its options on the command line'),
  'hard-crash': ignored('boolean', 'set MUSTER_DEBUG=1 to see stack traces'),
  'log-file': ignored('string', "a command logs to stderr; an agent's log_file is set in its config"),
  'log-file-level': ignored('string', "a command logs to stderr; an agent's log_file is set in its config"),
}

/** `salt-key` uses `-a` for something else. */
export function saltAuthOptions(...letters: string[]) {
  return {
    auth: refused('string', NO_EAUTH, 'eauth', 'external-auth', ...letters),
    'make-token': refused('boolean', NO_EAUTH, 'T'),
    username: refused('string', NO_EAUTH),
    password: refused('string', NO_EAUTH),
  }
}

export const saltJobOptions = {
  'output-diff': ignored('boolean', 'to see only what changed, give --state-verbose=False'),
  'module-executors': refused('string', NO_EXECUTORS),
  'executor-opts': refused('string', NO_EXECUTORS),
}

export const saltProfilingOptions = {
  'enable-profiling': ignored('boolean', "use Node.js's --cpu-prof"),
  'profiling-path': ignored('string', "use Node.js's --cpu-prof"),
  'skip-grains': ignored('boolean', 'grains are read only when they are needed'),
}
