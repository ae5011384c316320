// Runs the host's own tools, with an argument array and no shell.
import { constants } from 'node:fs'
import { access, stat } from 'node:fs/promises'
import { delimiter, resolve, sep } from 'node:path'
import { MusterError } from '../../base/errors.ts'
import { type RunOptions, runProcess, type Supervisor } from './process.ts'

export interface ToolOptions extends RunOptions {
  cwd?: string
  env?: Record<string, string>
  /** Decodes the tool's stdout, where that may not be UTF-8. */
  decode?: (bytes: Buffer) => string
}

export interface ToolResult {
  retcode: number
  stdout: string
  stderr: string
}

/** A service manager may start the agent with a PATH that lacks these. */
const SYSTEM_DIRS =
  process.platform === 'win32' ? [] : ['/usr/local/sbin', '/usr/local/bin', '/usr/sbin', '/usr/bin', '/sbin', '/bin']

function searchPath(): string {
  return [...new Set([...(process.env.PATH?.split(delimiter) ?? []), ...SYSTEM_DIRS])].filter(Boolean).join(delimiter)
}

export async function which(program: string, path = searchPath()): Promise<string | null> {
  const endings = process.platform === 'win32' ? [...(process.env.PATHEXT ?? '.EXE;.BAT;.CMD').split(';'), ''] : ['']
  const dirs = program.includes('/') || program.includes(sep) ? ['.'] : path.split(delimiter)
  for (const candidate of dirs.flatMap((dir) => endings.map((ending) => resolve(dir, program + ending)))) {
    const isRunnable = access(candidate, constants.X_OK).then(async () => (await stat(candidate)).isFile())
    if (await isRunnable.catch(() => false)) return candidate
  }
  return null
}

/** Gives the exit status for the caller to judge. Throws if the tool is missing, or did not get to finish. */
export async function tryTool(argv: string[], job: Supervisor, options: ToolOptions = {}): Promise<ToolResult> {
  const env = { ...process.env, ...(SYSTEM_DIRS.length > 0 && { PATH: searchPath() }), LC_ALL: 'C', ...options.env }
  const done = await runProcess({ argv, cwd: options.cwd ?? sep, env }, options, job)
  job.signal.throwIfAborted()
  if (done.stoppedBy) throw new MusterError('failed', `${argv[0]} timed out.`)
  if (done.droppedBytes > 0) throw new MusterError('failed', `${argv[0]} printed more than a result can hold.`)
  return { retcode: done.retcode, stdout: (options.decode ?? String)(done.stdout), stderr: done.stderr.toString() }
}

/** Gives the tool's output. If the tool fails, throws with the end of its error output. */
export async function runTool(argv: string[], job: Supervisor, options: ToolOptions = {}): Promise<string> {
  const result = await tryTool(argv, job, options)
  if (result.retcode !== 0) throw toolError(argv, result)
  return result.stdout
}

export function toolError(argv: string[], { retcode, stdout, stderr }: ToolResult): MusterError {
  const words = lines(stderr.trim() || stdout.trim())
    .slice(-8)
    .join(' ')
  return new MusterError('failed', `${argv[0]} failed with status ${retcode}${words ? `: ${words}` : '.'}`)
}

export function lines(text: string): string[] {
  return text.split(/\r?\n/).filter(Boolean)
}

/** Refuses a name that a tool would take for an option. */
export function operand(name: string, what: string): string {
  if (name === '' || name.startsWith('-')) throw new MusterError('usage', `'${name}' is not a ${what}.`)
  return name
}

/** Options from a table: true gives the bare option, and false or an absent value leaves it out. */
export function optionsOf(table: Record<string, string | number | boolean | undefined>): string[] {
  return Object.entries(table).flatMap(([option, value]) => {
    if (value === undefined || value === false) return []
    return value === true ? [option] : [option, String(value)]
  })
}
