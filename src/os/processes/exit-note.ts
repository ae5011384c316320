// Only its parent learns how a process ended. So that a later agent can too, a shell notes the command's status.
import { basename, resolve } from 'node:path'
import { shellWord } from '../../base/shell-word.ts'
import type { Launch } from './process.ts'
import { which } from './program.ts'

/** Names the file that takes the note. */
export const NOTE_VARIABLE = 'MUSTER_COMMAND_RECORD'
/** Linux takes no argument or variable past 128 KiB. */
const SCRIPT_MAX_BYTES = 120 * 1024

/** The text comes in the environment, so that a process list shows the command once, as it would without a note. */
const RUN_TEXT = 'eval "unset MUSTER_COMMAND; $MUSTER_COMMAND"'

/**
 * The command's parent. It is in another session, so the command leads its own and may signal all of it. It notes which
 * process the command is, and its status. Before that comes its own remark, such as "Killed", if a signal was the end.
 */
const WAITER = [
  // Bash makes no such remark while it stands in for sh.
  `\${BASH_VERSION+set +o posix}`,
  `exec 3>&2 2>>"$${NOTE_VARIABLE}"`,
  `unset ${NOTE_VARIABLE}`,
  `(read -r _MUSTER </proc/self/stat; echo "stat $_MUSTER" >&2; exec 2>&3 3>&-; ${RUN_TEXT})`,
  '_MUSTER=$?; echo "$_MUSTER " >&2; exit $_MUSTER',
].join('; ')
/** A shell would drop such a variable, set it anew or obey it. */
const SHELLS_OWN = /\W|^\d|^(IFS|OPTIND|SHELLOPTS|BASHOPTS|BASH_VERSION|POSIXLY_CORRECT)$/

/** For a command's own shell, which then needs no waiter. */
const TRAP = `trap '{ echo "$? \${BASH_COMMAND+\${BASH_COMMAND%% *}}" >>"$${NOTE_VARIABLE}" || :; } 2>/dev/null' EXIT`
const EXIT = '{ _status=$?; set +x; } 2>/dev/null; exit $_status'
/** It starts no program, so nothing can tell that its shell has a trap. */
const IS_BUILT_IN = /^(echo|true|false|test)( [\w ./:=,-]*)?$/
/** The shell stays for the whole of such a line anyway. */
const IS_COMPOUND = /[;|\n]|&[&\s]/
/** It could undo the trap, swallow the line after it, or find its own shell among the processes. */
const IS_DELICATE = /\btrap\b.*\b(EXIT|exit|0)\b|\b(exec|ps|pgrep|pkill)\b|<<|(\\|&&|\|)\s*$|^\s*[;&|]/s

let setsid: string | null | undefined

/** The same command, made to note its status. Undefined if that would change what it does. */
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
  // One that names its parent may count on that being the agent.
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
