// A small shell that holds a command's pipes open beside the agent. If the agent goes, it copies the output to files,
// so the command neither dies of a broken pipe nor waits at a full one. It serves one command after another.
import { type ChildProcess, spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { closeSync, constants, fstatSync, ftruncateSync, openSync } from 'node:fs'
import { Socket } from 'node:net'
import { join } from 'node:path'
import { limits } from '../../base/limits.ts'
import { namesOf, type Pipe, takePipe } from './pipes.ts'
import { createIn, discard } from './process-record.ts'
import { HAS_PROC, startTimeOf } from './process-table.ts'
import type { ProcessTracker } from './process-tracker.ts'

/** A little more than a result can hold, so that a reader sees that the output was cut. */
export const KEPT_MAX_BYTES = limits.largeResultMaxBytes + 1024 * 1024

/** The shell starts to copy when its stdin ends. It marks a file that could not take all output as read-only. */
const SCRIPT = `read _; trap '' XFSZ; ulimit -f ${KEPT_MAX_BYTES / 512}
copy() { cat || { chmod 400 /proc/self/fd/1; cat >/dev/null; }; }
copy <&3 >&5 & copy <&4 >&6; wait`

export function wasCut(fileFd: number): boolean {
  return (fstatSync(fileFd).mode & 0o200) === 0
}

/** Frees an output file. A daemon may print for ever, so the file stays at the size limit, where `cat` stops. */
export function closeKept(fileFd: number): void {
  try {
    ftruncateSync(fileFd, 0)
    ftruncateSync(fileFd, KEPT_MAX_BYTES)
  } catch {}
  closeSync(fileFd)
}

/** Deletes a file that an earlier agent's command left, and stops any keeper from writing more to it. */
export function discardKept(path: string): void {
  try {
    const fd = HAS_PROC && /\.std(out|err)$/.test(path) ? openSync(path, 'r+') : undefined
    discard(path)
    if (fd !== undefined) closeKept(fd)
  } catch {
    discard(path)
  }
}

const idle = new WeakMap<AbortSignal, Set<OutputKeeper>>()

export class OutputKeeper {
  /** Each of these lists has stdout's entry, then stderr's. The pipes are read without blocking. */
  readonly readFds: number[]
  readonly pipeNames: string[]
  readonly files: { path: string; fd: number }[]
  readonly process: { pid: number; started: number }
  readonly ended: Promise<void>
  isCopying = false
  hasEnded = false
  readonly #child: ChildProcess
  readonly #pool: Set<OutputKeeper>
  readonly #released: AbortSignal
  readonly #onRelease = () => (this.#pool.has(this) ? this.dismiss() : this.copy())
  #idleTimer: NodeJS.Timeout | undefined
  #isDismissed = false

  /** An idle keeper or a new one. Undefined off Linux, or on a full disk. */
  static async take({ dir, released }: ProcessTracker): Promise<OutputKeeper | undefined> {
    if (!HAS_PROC || released.aborted) return undefined
    const pool = idle.get(released) ?? new Set()
    idle.set(released, pool)
    for (const keeper of pool) {
      pool.delete(keeper)
      clearTimeout(keeper.#idleTimer)
      return keeper
    }
    const pipes = [await takePipe(), await takePipe()].filter((pipe) => pipe !== null)
    const files = ['stdout', 'stderr'].flatMap((channel) => {
      const name = `${randomUUID()}.${channel}`
      const fd = createIn(dir, name)
      return fd === undefined ? [] : { path: join(dir, name), fd }
    })
    try {
      if (pipes.length + files.length < 4) throw new Error('no pipe or no file')
      return new OutputKeeper(pipes, files, pool, released)
    } catch {
      for (const fd of [...pipes.map(({ readFd }) => readFd), ...files.map(({ fd }) => fd)]) closeSync(fd)
      for (const { path } of files) discard(path)
      return undefined
    } finally {
      for (const { writeFd } of pipes) closeSync(writeFd)
    }
  }

  private constructor(pipes: Pipe[], files: OutputKeeper['files'], pool: Set<OutputKeeper>, released: AbortSignal) {
    this.readFds = pipes.map(({ readFd }) => readFd)
    this.pipeNames = pipes.flatMap(namesOf)
    this.files = files
    this.#pool = pool
    this.#released = released
    const blocking = this.readFds.map((fd) => reopen(fd, constants.O_RDONLY))
    try {
      this.#child = spawn('/bin/sh', ['-c', SCRIPT], {
        stdio: ['pipe', 'ignore', 'ignore', ...blocking, ...files.map(({ fd }) => fd)],
        env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
        cwd: '/',
        detached: true,
      }).on('error', () => {})
    } finally {
      for (const fd of blocking) closeSync(fd)
    }
    const { pid, stdin } = this.#child
    if (pid === undefined) throw new Error('no shell')
    this.process = { pid, started: startTimeOf(pid) }
    this.#child.unref()
    if (stdin instanceof Socket) stdin.on('error', () => {}).unref()
    this.ended = new Promise((resolve) =>
      this.#child.once('exit', (_, signal) => {
        this.hasEnded = true
        if (signal && this.isCopying) this.#kill()
        if (pool.has(this)) this.dismiss()
        resolve()
      }),
    )
    released.addEventListener('abort', this.#onRelease)
  }

  /** Opens both ends of a pipe anew. The caller closes them. */
  open(index: number): Pipe {
    return { readFd: this.#reopen(index, constants.O_RDONLY | constants.O_NONBLOCK), writeFd: this.writer(index) }
  }

  writer(index: number): number {
    return this.#reopen(index, constants.O_WRONLY)
  }

  /** From now on the output goes to the files, until its last writer closes it. The keeper then ends. */
  copy(): void {
    this.isCopying = true
    this.#child.stdin?.destroy()
  }

  /** Returns the keeper to the pool. The command's pipes must have no writer left. */
  giveBack(): void {
    if (this.isCopying || this.hasEnded) this.dismiss()
    else {
      this.#pool.add(this)
      this.#idleTimer = setTimeout(() => this.dismiss(), limits.keeperIdleMs).unref()
    }
  }

  /** Frees the keeper. If it is copying, its shell stays while a daemon holds the pipes, and discards what comes. */
  dismiss(): void {
    if (this.#isDismissed) return
    this.#isDismissed = true
    this.#pool.delete(this)
    clearTimeout(this.#idleTimer)
    this.#released.removeEventListener('abort', this.#onRelease)
    if (!this.isCopying) this.#child.kill('SIGKILL')
    for (const fd of this.readFds) closeSync(fd)
    for (const { path, fd } of this.files) {
      discard(path)
      closeKept(fd)
    }
  }

  #reopen(index: number, flags: number): number {
    return reopen(this.readFds[index] ?? -1, flags)
  }

  #kill(): void {
    try {
      process.kill(-this.process.pid, 'SIGKILL')
    } catch {}
  }
}

function reopen(fd: number, flags: number): number {
  return openSync(`/proc/self/fd/${fd}`, flags)
}
