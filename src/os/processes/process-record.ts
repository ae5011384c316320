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
/** How often Windows notes that a process still runs, as nothing else there ties an orphan to it. */
const ALIVE_EVERY_MS = 5000

const Started = v.object({ pid: v.pipe(v.number(), v.minValue(2)), started: v.number() })

/** Each line adds some of these. */
const Facts = v.object({
  id: v.string(),
  boot: v.string(),
  agent: v.number(),
  pipes: v.optional(v.array(v.string())),
  leader: v.optional(Started),
  /** The end of its leader does not mean that it is over: it is being stopped, or its leader ends with the agent. */
  isTied: v.optional(v.boolean()),
  /** Only for a command that can go on without its agent. */
  lasting: v.optional(
    v.object({
      note: v.string(),
      keeper: Started,
      /** The keeper's files for stdout and stderr. */
      files: v.array(v.string()),
      /** In seconds since boot. */
      deadline: v.optional(v.number()),
      scratch: v.optional(v.string()),
    }),
  ),
})
export type Facts = v.InferOutput<typeof Facts>

/** It never throws, since a full disk must not bar the command that would make room. */
export class ProcessRecord {
  readonly path: string | undefined
  readonly markers: ProcessMarkers & { id: string }
  /** All that was noted is in the file. */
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

  /** From now on, what the command left running is nobody's to end. */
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
  /** What its shell noted as it ended. Minus the signal's number, if one ended it. */
  status: number | undefined
  /** Where the leader only waits for the command: the command's own process. */
  command: Facts['leader']
  /** No process that it started is younger, if it ended with the agent. */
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

/** Bash also runs its trap when a signal ends it, with the status of the command before. So 0 counts only from `exit`. */
function statusIn(notes: string[]): number | undefined {
  const [note, status, word] = notes.map((line) => /^(\d+) (.*)$/.exec(line)).find(Boolean) ?? []
  if (status === undefined || (status === '0' && word && word !== 'exit')) return undefined
  const wasSignalled = Number(status) > 128 && notes[0] !== note
  return wasSignalled ? 128 - Number(status) : Number(status)
}
