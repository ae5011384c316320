// Only its parent learns how a process ended. So that a later agent can too, the command's shell notes its own status.
import { basename } from 'node:path'
import { shellWord } from '../../core/shell-word.ts'
import type { Launch } from './process.ts'
import { which } from './program.ts'

/** Names the file that takes the note. */
export const NOTE_VARIABLE = 'MUSTER_COMMAND_RECORD'
/** Linux takes no argument or variable past 128 KiB. */
const SCRIPT_MAX_BYTES = 120 * 1024

const note = (text: string) => `{ echo "${text}" >>"$${NOTE_VARIABLE}" || :; } 2>/dev/null`
const TRAP = `trap '${note(`$? \${BASH_COMMAND+\${BASH_COMMAND%% *}}`)}' EXIT`
const EXIT = '{ _status=$?; set +x; } 2>/dev/null; exit $_status'
/** The text comes in the environment, so that a process list shows the command once, as it would without a note. */
const TAKE = '_command=$MUSTER_COMMAND; unset MUSTER_COMMAND'

/** The shell stays for the whole of such a line anyway. */
const IS_COMPOUND = /[;|\n]|&[&\s]/
/** It could undo the trap, swallow the line after it, or find its own shell among the processes. */
const IS_DELICATE = /\btrap\b.*\b(EXIT|exit|0)\b|\b(exec|ps|pgrep|pkill)\b|<<|(\\|&&|\|)\s*$/s
/** It may count on leading its process group, or on being the agent's child. */
const KNOWS_ITS_PLACE = /\$\$|PPID/

/** The same command, made to note its status. Undefined if that would change what it does. */
export async function notingExit(launch: Launch): Promise<Launch | undefined> {
  const { argv, env = {}, uid, gid } = launch
  const [program = '', flag, line = ''] = argv
  if (uid !== undefined || gid !== undefined || Buffer.byteLength(argv.join(' ')) > SCRIPT_MAX_BYTES) return undefined
  const withText = (shell: string, script: string, text: string): Launch => ({
    ...launch,
    argv: [shell, '-c', script],
    env: Object.assign(env, { MUSTER_COMMAND: text }),
  })
  const isShellLine = argv.length === 3 && flag === '-c' && /^(ba|da|a)?sh$/.test(basename(program))
  const isDelicate = IS_DELICATE.test(line)
  if (isShellLine && (!isDelicate || KNOWS_ITS_PLACE.test(line))) {
    return !isDelicate && IS_COMPOUND.test(line) && !/^\s*[;&|]/.test(line)
      ? { ...launch, argv: [program, '-c', `${TRAP}; ${line}\n${EXIT}`] }
      : withText(program, `${TRAP}; ${TAKE}; eval "$_command"; ${EXIT}`, line)
  }
  // Any other runs under a shell of its own. That would be its parent, and would drop variables with odd names.
  const text = `exec ${argv.map(shellWord).join(' ')}`
  if (KNOWS_ITS_PLACE.test(text) || Buffer.byteLength(text) > SCRIPT_MAX_BYTES) return undefined
  if (Object.keys(env).some((name) => !/^[a-z_]\w*$/i.test(name))) return undefined
  if (!/^[^-]/.test(program) || !(await which(program, env.PATH))) return undefined
  return withText('/bin/sh', `${TAKE}; (eval "$_command"); _status=$?; ${note('$_status ')}; exit $_status`, text)
}
