// Only its parent learns how a process ended. So that a later agent can too, a shell writes the status to a file.
import { basename, resolve } from 'node:path'
import { shellWord } from '../../base/shell-word.ts'
import type { Launch } from './process.ts'
import { which } from './program.ts'

/** The variable that names the file to which the status is written. */
export const NOTE_VARIABLE = 'MUSTER_COMMAND_RECORD'
/** Linux takes no argument or variable past 128 KiB. */
const SCRIPT_MAX_BYTES = 120 * 1024

/** The text comes in the environment, so that a process list shows the command once, as it would without a note. */
const RUN_TEXT = 'eval "unset MUSTER_COMMAND; $MUSTER_COMMAND"'

/**
 * A shell that is the command's parent, and notes the command's process and exit status. If a signal ended the command,
 * the shell's own remark, such as "Killed", comes first. The command has its own session, and may signal it.
 */
const WAITER = [
  // In POSIX mode, bash would not print that remark.
  `\${BASH_VERSION+set +o posix}`,
  `exec 3>&2 2>>"$${NOTE_VARIABLE}"`,
  `unset ${NOTE_VARIABLE}`,
  `(read -r _MUSTER </proc/self/stat; echo "stat $_MUSTER" >&2; exec 2>&3 3>&-; ${RUN_TEXT})`,
  '_MUSTER=$?; echo "$_MUSTER " >&2; exit $_MUSTER',
].join('; ')
/** Names of variables that a shell would drop, reset or obey, and so not pass on unchanged. */
const SHELLS_OWN = /\W|^\d|^(IFS|OPTIND|SHELLOPTS|BASHOPTS|BASH_VERSION|POSIXLY_CORRECT)$/

/** Notes the status from within a command's own shell, which then needs no `WAITER`. */
const TRAP = `trap '{ echo "$? \${BASH_COMMAND+\${BASH_COMMAND%% *}}" >>"$${NOTE_VARIABLE}" || :; } 2>/dev/null' EXIT`
const EXIT = '{ _status=$?; set +x; } 2>/dev/null; exit $_status'
/** Lines that start no program, so that nothing can notice their shell's trap. */
const IS_BUILT_IN = /^(echo|true|false|test)( [\w ./:=,-]*)?$/
/** Compound lines, whose shell stays alive to their end even without a trap. */
const IS_COMPOUND = /[;|\n]|&[&\s]/
/** Lines that could undo the trap, swallow what is appended to them, or find their own shell in a process list. */
const IS_DELICATE = /\btrap\b.*\b(EXIT|exit|0)\b|\b(exec|ps|pgrep|pkill)\b|<<|(\\|&&|\|)\s*$|^\s*[;&|]/s

let setsid: string | null | undefined

/** The same command, wrapped to note its exit status. Undefined if that would change what it does. */
export async function notingExit(launch: Launch): Promise<(Launch & { hasWaiter?: true }) | undefined> {
  const { argv, env = {}, cwd = '', uid, gid } = launch
  const [program = '', flag, line = ''] = argv
  const words = argv.map(shellWord).join(' ')
  if (uid !== undefined || gid !== undefined || Buffer.byteLength(words) > SCRIPT_MAX_BYTES) return undefined
  if (env.MUSTER_COMMAND !== undefined) return undefined
  const withText = (shell: string, script: string, text: string): Launch => ({
    ...launch,
    argv: [shell, '-c', script],
    env: Object.assign(env, { MUSTER_COMMAND: text }),
  })
  const isShellLine = argv.length === 3 && flag === '-c' && /^(ba|da|a)?sh$/.test(basename(program))
  // A command that reads $PPID may count on its parent being the agent, and so gets no waiter.
  if (!(isShellLine && IS_BUILT_IN.test(line)) && !words.includes('PPID')) {
    setsid ??= await which('setsid')
    const isPassedOn = !Object.keys(env).some((name) => SHELLS_OWN.test(name))
    // Under a waiter, a program that is missing would not be told from one that failed.
    const path = program.includes('/') ? resolve(String(cwd), program) : program
    if (!/^[^-]/.test(program) || !(await which(path, env.PATH))) return undefined
    if (setsid && isPassedOn)
      return { ...withText('/bin/sh', WAITER, `exec ${shellWord(setsid)} ${words}`), hasWaiter: true }
  }
  if (!isShellLine || env.SHELLOPTS !== undefined) return undefined
  if (IS_BUILT_IN.test(line) || (IS_COMPOUND.test(line) && !IS_DELICATE.test(line)))
    return { ...launch, argv: [program, '-c', `${TRAP}; ${line}\n${EXIT}`] }
  return withText(program, `${TRAP}; ${RUN_TEXT}; ${EXIT}`, line)
}
