// The host's live processes, as each system tells of them.
import { execFile } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import { promisify } from 'node:util'

export interface ProcessEntry {
  pid: number
  parent: number
  /** On Linux its session, elsewhere its process group. Windows has neither, and gives 0. */
  group: number
  /** With the pid, this names one process for good: clock ticks since boot on Linux, elsewhere the time in ms. */
  started: number
}

export const HAS_PROC = process.platform === 'linux'

/** `ps` gives whole seconds, and the agent reads its clock only once the process has started. */
const START_SLACK_MS = 2000

const WINDOWS_QUERY =
  'Get-CimInstance Win32_Process | Where-Object CreationDate | ForEach-Object { "{0} {1} {2}" -f ' +
  '$_.ProcessId, $_.ParentProcessId, ([DateTimeOffset]$_.CreationDate).ToUnixTimeMilliseconds() }'

export async function processTable(): Promise<ProcessEntry[]> {
  if (HAS_PROC) return readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) && entryOf(Number(name))) || [])
  const options = { windowsHide: true, maxBuffer: 2 ** 26, env: { ...process.env, LC_ALL: 'C', TZ: 'UTC' } }
  const list = (program: string, ...args: string[]) => promisify(execFile)(program, args, options)
  const table =
    process.platform === 'win32'
      ? readWindowsTable((await list('powershell', '-NonInteractive', '-NoProfile', '-Command', WINDOWS_QUERY)).stdout)
      : readPsTable((await list('ps', '-A', ...['pid=', 'ppid=', 'pgid=', 'stat=', 'lstart='].flatMap(column))).stdout)
  if (table.length === 0) throw new Error('the system lists no process')
  return table
}

const column = (name: string) => ['-o', name]

export function readWindowsTable(text: string): ProcessEntry[] {
  return [...text.matchAll(/^(\d+) (\d+) (\d+)\r?$/gm)].map(([, pid, parent, started]) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: 0,
    started: Number(started),
  }))
}

export function readPsTable(text: string): ProcessEntry[] {
  return [...text.matchAll(/^\s*(\d+)\s+(\d+)\s+(\d+)\s+[^Z\s]\S*\s+(.+)$/gm)].map(([, pid, parent, group, time]) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    started: Date.parse(`${time} UTC`),
  }))
}

/** Linux only. Undefined for a process that has ended, even if it is still a zombie. */
export function entryOf(pid: number): ProcessEntry | undefined {
  const [state, parent, , session, ...rest] = statFields(pid)
  // The first thread of a process shows as a zombie once it has ended, though the others run on.
  if (state === undefined || state === 'X' || (state === 'Z' && Number(rest[13]) <= 1)) return undefined
  return { pid, parent: Number(parent), group: Number(session), started: Number(rest[15]) }
}

/** Whether the process waits for something other than a core or a disk, such as room in a pipe. */
export function isAsleep(pid: number): boolean {
  return statFields(pid)[0] === 'S'
}

/** The `started` value for a child that was spawned just now. */
export function startTimeOf(pid: number): number {
  return HAS_PROC ? Number(statFields(pid)[19] ?? 0) : Date.now()
}

export function isSameStart(one: number, other: number): boolean {
  return Math.abs(one - other) <= (HAS_PROC ? 0 : START_SLACK_MS)
}

export function processIn(stat: string): Pick<ProcessEntry, 'pid' | 'started'> {
  return { pid: Number.parseInt(stat, 10), started: Number(fieldsOf(stat)[19]) }
}

/** The fields of /proc/PID/stat after the name, which may itself hold spaces and brackets. */
function fieldsOf(stat: string): string[] {
  return stat.slice(stat.lastIndexOf(')') + 2).split(' ')
}

function statFields(pid: number): string[] {
  try {
    return fieldsOf(readFileSync(`/proc/${pid}/stat`, 'utf8'))
  } catch {
    return []
  }
}

let boot: string | undefined

/** Linux's boot id. Empty elsewhere, where start times are wall times and so tell boots apart by themselves. */
export function thisBoot(): string {
  try {
    boot ??= readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()
  } catch {
    boot = ''
  }
  return boot
}
