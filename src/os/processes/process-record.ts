// A file for each process that a job runs, from which the next agent learns what this one left running.
// Nothing is synced: the file outlasts a crash of the agent, and a crash of the host leaves no process to find.
import { randomUUID } from 'node:crypto'
import { closeSync, constants, mkdirSync, openSync, readFileSync, statSync, unlinkSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import * as v from 'valibot'
import { processIn, startTimeOf, thisBoot } from './process-table.ts'
import type { ProcessTracker } from './process-tracker.ts'
import type { ProcessMarkers } from './process-tree.ts'

export const RECORD_ENDING = '.process'
/** How often, on Windows, the record notes that its process still runs. Nothing else there ties an orphan to it. */
const ALIVE_EVERY_MS = 5000

const Started = v.object({ pid: v.pipe(v.number(), v.minValue(2)), started: v.number() })

/** Each line of a record is JSON with some of these fields. */
const Facts = v.object({
  id: v.string(),
  boot: v.string(),
  agent: v.number(),
  pipes: v.optional(v.array(v.string())),
  leader: v.optional(Started),
  /** The leader's exit does not mean that the command is over: it is being stopped, or ends with the agent. */
  isTied: v.optional(v.boolean()),
  /** Only for a command that can go on without its agent. */
  lasting: v.optional(
    v.object({
      note: v.string(),
      keeper: Started,
      /** The keeper's files for stdout and stderr. */
      files: v.array(v.string()),
      /** When the command times out, in seconds since boot. */
      deadline: v.optional(v.number()),
      scratch: v.optional(v.string()),
    }),
  ),
})
export type Facts = v.InferOutput<typeof Facts>

/** No method throws, since a full disk must not stop the command that would make room. */
export class ProcessRecord {
  readonly path: string | undefined
  readonly markers: ProcessMarkers & { id: string }
  /** False once a write to the file has failed. */
  isWhole = true
  #fd: number | undefined
  #pulse: NodeJS.Timeout | undefined

  /** Made before the process starts, so that there is no moment in which one runs and cannot be found. */
  constructor(processTracker: ProcessTracker | undefined, facts: Pick<Facts, 'pipes' | 'isTied'>) {
    const id = randomUUID()
    this.markers = { id, pipes: facts.pipes, isOwn: true }
    this.path = processTracker && join(processTracker.dir, id + RECORD_ENDING)
    this.#fd = processTracker && createIn(processTracker.dir, id + RECORD_ENDING)
    this.add({ id, boot: thisBoot(), agent: process.pid, ...facts })
  }

  started(pid: number, lasting?: Facts['lasting']): void {
    this.markers.leader = { pid, started: startTimeOf(pid) }
    this.add({ leader: this.markers.leader, lasting })
    if (process.platform === 'win32') this.#pulse = setInterval(() => this.add({}), ALIVE_EVERY_MS).unref()
  }

  add(facts: Partial<Facts>): void {
    const line = `${JSON.stringify(facts)}\n`
    try {
      if (this.#fd === undefined || writeSync(this.#fd, line) < Buffer.byteLength(line)) this.isWhole = false
    } catch {
      this.isWhole = false
    }
  }

  /** Deletes the record, so that no later agent ends what the command left running. */
  remove(): void {
    clearInterval(this.#pulse)
    if (this.#fd === undefined) return
    closeSync(this.#fd)
    this.#fd = undefined
    discard(this.path)
  }
}

/** Opens a new private file for appending and reading. Undefined if it cannot be made. */
export function createIn(dir: string, name: string): number | undefined {
  const { O_RDWR, O_CREAT, O_EXCL, O_APPEND } = constants
  for (const makesDir of [false, true]) {
    try {
      if (makesDir) mkdirSync(dir, { mode: 0o700 })
      return openSync(join(dir, name), O_RDWR | O_CREAT | O_EXCL | O_APPEND, 0o600)
    } catch {}
  }
  return undefined
}

export function discard(path: string | undefined): void {
  try {
    if (path) unlinkSync(path)
  } catch {}
}

export interface Recorded extends Facts {
  /** The exit status that the command's shell noted. Minus the signal's number, if one ended it. */
  status: number | undefined
  /** The command's own process, where the leader is only a shell that waits for it. */
  command: Facts['leader']
  /** If the leader ended with the agent, it started no process after this time. */
  aliveUntil: number
}

/** Undefined for a file that is no record, as after a power cut. */
export function readRecord(path: string): Recorded | undefined {
  try {
    const lines = readFileSync(path, 'utf8').split('\n').slice(0, -1)
    const facts = Object.assign({}, ...lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line)))
    const notes = lines.filter((line) => !line.startsWith('{'))
    const stat = /^stat (.*)/.exec(notes[0] ?? '')?.[1]
    return {
      ...v.parse(Facts, facts),
      status: statusIn(stat ? notes.slice(1) : notes),
      command: stat ? v.parse(Started, processIn(stat)) : undefined,
      aliveUntil: statSync(path).mtimeMs + ALIVE_EVERY_MS,
    }
  } catch {
    return undefined
  }
}

/** Bash also runs its trap on a fatal signal, with the previous command's status. So 0 counts only from `exit`. */
function statusIn(notes: string[]): number | undefined {
  const [note, status, word] = notes.map((line) => /^(\d+) (.*)$/.exec(line)).find(Boolean) ?? []
  if (status === undefined || (status === '0' && word && word !== 'exit')) return undefined
  const wasSignalled = Number(status) > 128 && notes[0] !== note
  return wasSignalled ? 128 - Number(status) : Number(status)
}
