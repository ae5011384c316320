import { homedir } from 'node:os'
import { delimiter, isAbsolute, sep, win32 } from 'node:path'
import { split } from 'shlex'
import { MusterError, messageOf } from '../../base/errors.ts'
import { requireGroup, requireUser, type User } from '../accounts.ts'
import { isDirectory } from '../files/directories.ts'
import { type Launch, runProcess, type Supervisor } from './process.ts'
import { ID_VARIABLE } from './process-tree.ts'
import { which } from './program.ts'

export interface Surroundings {
  cwd?: string
  runas?: string
  group?: string
  env?: Record<string, string>
  clean_env?: boolean
  prepend_path?: string
  reset_system_locale?: boolean
  umask?: number
  stdin?: string | Uint8Array
}

type Program = Pick<Launch, 'argv' | 'windowsVerbatimArguments'>

const LOCALE_KEYS =
  'CTYPE NUMERIC TIME COLLATE MONETARY MESSAGES PAPER NAME ADDRESS TELEPHONE MEASUREMENT IDENTIFICATION'
const C_LOCALE = Object.fromEntries([...LOCALE_KEYS.split(' ').map((key) => [`LC_${key}`, 'C']), ['LANGUAGE', 'C']])
/** Copied once: each read of `process.env` is a call out of V8, and an agent never changes it. */
const AGENT_ENV = {
  ...process.env,
  NOTIFY_SOCKET: undefined,
  [ID_VARIABLE]: undefined,
  MUSTER_COMMAND_RECORD: undefined,
}
const STEERS_LOADING = /^(LD_|DYLD_|BASH|GCONV_PATH$|GLIBC_TUNABLES$|LOCPATH$|NLSPATH$|SHELLOPTS$|PS4$)/
const LOGIN_TIMEOUT_MS = 30_000

function defaultShell(): string {
  if (process.platform === 'win32') return process.env.ComSpec ?? 'cmd.exe'
  const { SHELL } = process.env
  return SHELL && !/(nologin|false)$/.test(SHELL) ? SHELL : '/bin/sh'
}

export function inShell(command: string, shell = defaultShell()): Program {
  const kind = win32
    .basename(shell)
    .toLowerCase()
    .replace(/\.exe$/, '')
  if (kind === 'cmd') return { argv: [shell, '/d', '/s', '/c', `"${command}"`], windowsVerbatimArguments: true }
  if (kind !== 'powershell' && kind !== 'pwsh') return { argv: [shell, '-c', command] }
  // Encoded, the script passes Windows' quoting rules untouched.
  const script = `$ProgressPreference = 'SilentlyContinue'; [Console]::OutputEncoding = [Text.UTF8Encoding]::new(); ${command}`
  const encoded = Buffer.from(script, 'utf16le').toString('base64')
  return { argv: [shell, '-NonInteractive', '-NoProfile', '-OutputFormat', 'Text', '-EncodedCommand', encoded] }
}

/** Splits as a shell would, but expands nothing. */
export function splitWords(command: string): string[] {
  try {
    // On Windows a backslash is part of a path, and escapes nothing.
    return split(process.platform === 'win32' ? command.replaceAll('\\', '\\\\') : command)
  } catch (error) {
    throw new MusterError('usage', `Cannot split the command into words: ${messageOf(error)}.`)
  }
}

export async function prepareLaunch(program: Program, around: Surroundings, job: Supervisor): Promise<Launch> {
  if (!program.argv[0]) throw new MusterError('usage', 'The command is empty.')
  const user = around.runas ? await requireUser(around.runas, job) : undefined
  const gid = around.group ? (await requireGroup(around.group, job)).gid : user?.gid
  const become = await switchTo(user, gid)
  const cwd = await workingDirectory(around.cwd, user?.home ?? homedir())

  const inherited = around.clean_env ? {} : AGENT_ENV
  const locale = around.reset_system_locale && process.platform !== 'win32' ? C_LOCALE : {}
  const login = user && (await loginEnvironment(user, become, job))
  // Passes the job's depth on, so that a loop of jobs is counted even through a script that calls muster.
  const chain = { MUSTER_DEPTH: job.depth ? String(job.depth) : undefined }
  // An object with no prototype is a hash table from the start, so V8 makes no new shape for each variable.
  const env: NodeJS.ProcessEnv = Object.assign(Object.create(null), inherited, login, locale, chain, around.env)
  if (around.prepend_path) {
    const key = Object.keys(env).find((name) => name.toUpperCase() === 'PATH') ?? 'PATH'
    env[key] = [around.prepend_path, env[key]].filter(Boolean).join(delimiter)
  }
  // setpriv still runs as root, so it must not see the user's LD_PRELOAD and the like. `env` restores them after it.
  const held = Object.keys(login ? { ...login, ...around.env } : {}).filter((name) => STEERS_LOADING.test(name))
  const restore = held.length > 0 ? ['/usr/bin/env', ...held.map((name) => `${name}=${env[name]}`)] : []
  for (const name of held) delete env[name]
  const argv = [...restore, ...withPrelude(program.argv, around)]
  return { ...program, ...become(argv), cwd, env, isBare: around.clean_env }
}

/** Node.js can neither set a child's umask, nor give it an input that opens as /dev/stdin. A shell does both. */
function withPrelude(argv: string[], { umask, stdin }: Surroundings): string[] {
  const reopensStdin = stdin !== undefined && argv.some((word) => /\/dev\/(stdin|fd\/0)/.test(word))
  if (process.platform === 'win32' || (umask === undefined && !reopensStdin)) return argv
  const script = `${umask === undefined ? '' : `umask ${umask.toString(8)}; `}${reopensStdin ? '/bin/cat |' : 'exec'} "$@"`
  return ['/bin/sh', '-c', script, 'sh', ...argv]
}

type Become = (argv: string[]) => Launch

async function switchTo(user: User | undefined, gid: number | undefined): Promise<Become> {
  const uid = user?.uid ?? process.getuid?.()
  if (gid === undefined || (uid === process.getuid?.() && gid === process.getgid?.())) return (argv) => ({ argv })
  if (process.getuid?.() !== 0) throw new MusterError('failed', 'runas and group need an agent that runs as root.')
  // Node.js drops supplementary groups when it changes user. setpriv sets them as a login does.
  const setpriv = await which('setpriv')
  if (!setpriv) return (argv) => ({ argv, uid, gid })
  return (argv) => ({ argv: [setpriv, `--reuid=${uid}`, `--regid=${gid}`, '--init-groups', '--', ...argv] })
}

/** What the user's profile sets, such as a PATH with their own tools. */
async function loginEnvironment(user: User, become: Become, job: Supervisor): Promise<Record<string, string>> {
  const identity = { HOME: user.home, USER: user.name, LOGNAME: user.name, SHELL: user.shell }
  const shell = /\/(ba|z|k|da)?sh$/.test(user.shell) && (await which(user.shell)) ? user.shell : '/bin/sh'
  const launch = become([shell, '-l', '-c', 'printf "\\0"; env -0'])
  const env = { ...identity, PATH: '/usr/local/bin:/usr/bin:/bin' }
  const { stdout } = await runProcess({ ...launch, cwd: sep, env }, { timeoutMs: LOGIN_TIMEOUT_MS }, job)
  // What a profile prints comes before the first NUL.
  const pairs = [...stdout.toString().matchAll(/\0([^=\0]+)=([^\0]*)/g)].map(([, key, value]) => [key, value])
  return { ...Object.fromEntries(pairs), ...identity }
}

async function workingDirectory(cwd: string | undefined, home: string): Promise<string> {
  if (!cwd) return (await isDirectory(home)) ? home : sep
  if (!isAbsolute(cwd)) throw new MusterError('usage', `cwd '${cwd}' is not an absolute path.`)
  if (!(await isDirectory(cwd))) throw new MusterError('failed', `cwd '${cwd}' is not a directory on this host.`)
  return cwd
}
