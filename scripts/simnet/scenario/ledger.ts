import { closeSync, existsSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import path from 'node:path'
import { quote } from 'shlex'
import { append } from '../../../src/base/batches.ts'
import { codeOf } from '../../../src/base/errors.ts'
import { NOTE_VARIABLE } from '../../../src/os/processes/exit-note.ts'

export interface Run {
  id: string
  /** Of its shell, which leads its process group. */
  pid: number
  /** The numbers of its two lines, which order it among all others. */
  startLine: number
  /** `status` is the exit status, or `stopped`. It had ended by `seenAtMs`. */
  end: { line: number; status: string; seenAtMs: number } | null
}

function waiterOf(pid: number): number[] {
  try {
    const parent = Number(/^PPid:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1])
    return readFileSync(`/proc/${parent}/cmdline`, 'utf8').includes(NOTE_VARIABLE) ? [parent] : []
  } catch {
    return []
  }
}

/** What really ran. Each job appends a line to one file as it starts and as it ends, and muster has no part in that. */
export class Ledger {
  readonly #root: string
  readonly #file: string
  readonly #reader: number
  readonly #runs = new Map<string, Run[]>()
  #partial = ''
  #lineCount = 0

  constructor(root: string) {
    this.#root = root
    this.#file = path.join(root, 'ledger')
    writeFileSync(this.#file, '')
    this.#reader = openSync(this.#file, 'r')
  }

  /** The shell command of a job that does `run`, and with `hold` then goes on until it is released. */
  command(job: string, run: string, hold: boolean): string {
    const note = (event: string): string => `echo ${job} $SIMNET_ID $$ ${event} >>${quote(this.#file)}`
    if (hold) writeFileSync(this.#gate(job), '')
    return [
      `stopped() { ${note('stopped')}; exit 143; }; trap stopped TERM`,
      note('started'),
      `echo ${signature(job, '$SIMNET_ID')}`,
      `(${run}\n); status=$?`,
      ...(hold ? [`while [ -e ${quote(this.#gate(job))} ]; do sleep 0.2; done`] : []),
      `${note('$status')}; exit $status`,
    ].join('\n')
  }

  release(job: string): void {
    if (existsSync(this.#gate(job))) rmSync(this.#gate(job))
  }

  /** By job, in the order of their starts. */
  read(): ReadonlyMap<string, Run[]> {
    const lines = (this.#partial + readFileSync(this.#reader, 'utf8')).split('\n')
    this.#partial = lines.pop() ?? ''
    for (const text of lines) {
      const [job = '', id = '', pid, status = ''] = text.split(' ')
      const line = this.#lineCount++
      if (status === 'started') append(this.#runs, job, { id, pid: Number(pid), startLine: line, end: null })
      const run = this.#runs.get(job)?.findLast((other) => other.id === id && other.pid === Number(pid))
      if (run && status !== 'started') run.end = { line, status, seenAtMs: performance.now() }
    }
    return this.#runs
  }

  runs(job: string): Run[] {
    return this.read().get(job) ?? []
  }

  /** Kills what still runs on these minions, as the end of their host would. */
  killRuns(ids: string[]): void {
    for (const run of [...this.read().values()].flat()) {
      if (run.end || !ids.includes(run.id)) continue
      run.end = { line: this.#lineCount++, status: 'stopped', seenAtMs: performance.now() }
      try {
        // The shell that waits for a command would otherwise live to note its end.
        for (const pid of [...waiterOf(run.pid), -run.pid]) process.kill(pid, 'SIGKILL')
      } catch (error) {
        if (codeOf(error) !== 'ESRCH') throw error
      }
    }
  }

  close(): void {
    closeSync(this.#reader)
  }

  #gate(job: string): string {
    return path.join(this.#root, `hold-${job}`)
  }
}

/** The first line that a run prints, by which its result is told from any other's. */
export function signature(job: string, id: string): string {
  return `${job} on ${id}`
}
