// Ends all the processes of one command, wherever they went: also those that left its group or lost their parent.
import { execFile } from 'node:child_process'
import { readFile, readlink } from 'node:fs/promises'
import { setTimeout as sleep } from 'node:timers/promises'
import { codeOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { HAS_PROC, isSameStart, type ProcessEntry, processTable } from './process-table.ts'

/** Set in each command's environment, and so inherited by all that it starts. */
export const ID_VARIABLE = 'MUSTER_COMMAND_ID'

/** What a command's processes are known by. */
export interface ProcessMarkers {
  /** The value of `ID_VARIABLE`. */
  id?: string
  /** The names of the command's output pipes, as /proc shows them. */
  pipes?: string[]
  /** The process that the agent started. */
  leader?: Pick<ProcessEntry, 'pid' | 'started'>
  /** The leader is this agent's own child, so its pid has not passed to another process. */
  isOwn?: boolean
  /** Matches `id` only within the leader's session, which a daemon has left. */
  sparesDaemons?: boolean
  /** On Windows, for a leader that is gone: until when its pid was surely its own. */
  aliveUntil?: number
}

const LOOK_EVERY_MS = 50
const LOOK_SELDOM_MS = 1000

/**
 * Sends SIGTERM, then SIGKILL. A process that the agent may not signal is waited for, unless `givesUp`: then its pid is
 * returned. A process that is stuck in the kernel is not, as it will do no more after SIGKILL.
 */
export async function endProcessTree(markers: ProcessMarkers, givesUp = false): Promise<number[]> {
  const tree = new ProcessTree(markers)
  const killAtMs = performance.now() + (process.platform === 'win32' ? 0 : limits.killGraceMs)
  let hasAsked = false
  const killed = new Set<number>()
  for (;;) {
    // A process may fork and exit between the listing and the look at it, so an empty answer is checked again.
    const pids = await tree
      .find()
      .then((found) => (found.length > 0 || !HAS_PROC ? found : tree.find()))
      .catch(() => undefined)
    // The process table may be unreadable, as when no file descriptor is left.
    if (!pids && markers.isOwn && markers.leader) await endBlindly(markers.leader.pid)
    if (!pids?.length) return []
    const overMs = performance.now() - killAtMs
    const isNews = pids.some((pid) => !killed.has(pid))
    // Only the first processes get SIGTERM. Those that start during the grace are most likely cleaning up.
    const signalFor = (pid: number) => (overMs < 0 ? (hasAsked ? 0 : 'SIGTERM') : killed.has(pid) ? 0 : 'SIGKILL')
    const barred = pids.filter((pid) => isBarred(pid, signalFor(pid)))
    hasAsked = true
    if (overMs >= 0) for (const pid of pids) killed.add(pid)
    const isOverdue = overMs > limits.killWaitMs
    if (isOverdue && (givesUp || (barred.length === 0 && !isNews))) return barred
    await sleep(isOverdue && barred.length > 0 ? LOOK_SELDOM_MS : LOOK_EVERY_MS)
  }
}

async function endBlindly(pid: number): Promise<void> {
  if (process.platform !== 'win32') return void isBarred(-pid, 'SIGKILL')
  await new Promise((resolve) =>
    execFile('taskkill', ['/pid', String(pid), '/t', '/f'], { windowsHide: true }, resolve),
  )
  isBarred(pid, 'SIGKILL')
}

/** Sends the signal, and returns true if the agent is not permitted to. */
function isBarred(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return !process.kill(pid, signal)
  } catch (error) {
    return codeOf(error) === 'EPERM'
  }
}

export class ProcessTree {
  readonly #markers: ProcessMarkers
  /** Start times by pid. Members are remembered, since a parent's exit cuts the tie to its children. */
  readonly #members = new Map<number, number>()
  readonly #groups = new Set<number>()
  readonly #examined = new Set<string>()

  constructor(markers: ProcessMarkers) {
    this.#markers = markers
    if (markers.isOwn && markers.leader) this.#groups.add(markers.leader.pid)
  }

  /** The pids of the tree's live processes, parents first, so that none gets to react to its child's end. */
  async find(table?: ProcessEntry[]): Promise<number[]> {
    const all = table ?? (await processTable())
    const candidates = withoutAgent(all).sort((a, b) => a.started - b.started)
    const found = new Map<number, ProcessEntry>()
    for (const entry of candidates) if (await this.#isKnown(entry, all)) found.set(entry.pid, entry)
    // The id of a group that has emptied may pass to another.
    for (const group of this.#groups) if (!all.some((entry) => entry.group === group)) this.#groups.delete(group)
    for (let count = -1; count !== found.size; ) {
      count = found.size
      for (const entry of candidates) {
        // Windows goes on naming a parent that has ended, whose pid may now be a younger process's.
        const isChild = (found.get(entry.parent)?.started ?? Number.POSITIVE_INFINITY) <= entry.started
        if (isChild || this.#groups.has(entry.group)) found.set(entry.pid, entry)
        if (entry.group === entry.pid && found.has(entry.pid)) this.#groups.add(entry.group)
      }
    }
    for (const { pid, started } of found.values()) this.#members.set(pid, started)
    return candidates.flatMap(({ pid }) => (found.has(pid) ? pid : []))
  }

  async #isKnown({ pid, parent, group, started }: ProcessEntry, all: ProcessEntry[]): Promise<boolean> {
    const { leader, aliveUntil } = this.#markers
    if (this.#members.get(pid) === started) return true
    if (leader?.pid === pid && isSameStart(leader.started, started)) return true
    if (leader && started < leader.started && !isSameStart(leader.started, started)) return false
    if (leader?.pid === parent && started <= (aliveUntil ?? 0)) {
      const heir = all.find((entry) => entry.pid === parent)
      return !heir || heir.started > started
    }
    // Only the kernel's own threads are in no session.
    if (!HAS_PROC || (group === 0 && parent <= 2) || this.#examined.has(`${pid} ${started}`)) return false
    this.#examined.add(`${pid} ${started}`)
    return this.#bearsMark(pid, !this.#markers.sparesDaemons || group === leader?.pid)
  }

  async #bearsMark(pid: number, idCounts: boolean): Promise<boolean> {
    const { id, pipes = [] } = this.#markers
    const environment = id && idCounts ? await environmentOf(pid) : undefined
    if (environment?.split('\0').includes(`${ID_VARIABLE}=${id}`)) return true
    const outputs = await Promise.all([1, 2].map((fd) => readlink(`/proc/${pid}/fd/${fd}`).catch(() => '')))
    return outputs.some((output) => pipes.includes(output))
  }
}

/** During an exec a process shows neither arguments nor an environment, so this waits for them. */
async function environmentOf(pid: number): Promise<string | undefined> {
  const read = (name: string) => readFile(`/proc/${pid}/${name}`, 'latin1').catch(() => undefined)
  for (let tries = 0; tries < 20 && (await read('cmdline')) === ''; tries++) await sleep(10)
  return read('environ')
}

/** A command may have started this very agent. Neither the agent nor its ancestors are ever ended. */
function withoutAgent(table: ProcessEntry[]): ProcessEntry[] {
  const others = new Map(table.map((entry) => [entry.pid, entry]))
  for (let entry = others.get(process.pid); entry; entry = others.get(entry.parent)) others.delete(entry.pid)
  return [...others.values()]
}
