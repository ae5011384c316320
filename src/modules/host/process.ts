// Runs a program in a process group of its own, which ends whole on a cancel or a time-out.
import { type ChildProcess, execFile, type SpawnOptions, spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync } from 'node:fs'
import { Socket } from 'node:net'
import { constants } from 'node:os'
import type { Readable } from 'node:stream'
import { setImmediate, setTimeout as sleep } from 'node:timers/promises'
import { codeOf, MusterError, messageOf } from '../../core/errors.ts'
import type { JobContext, Spool } from '../../core/executor.ts'
import { limits } from '../../core/limits.ts'
import { Capture, type Channel } from './capture.ts'
import type { Overflow } from './overflow.ts'
import { takePipe } from './pipes.ts'

export interface Launch extends Pick<SpawnOptions, 'cwd' | 'env' | 'uid' | 'gid' | 'windowsVerbatimArguments'> {
  argv: string[]
}

export interface RunOptions {
  stdin?: string | Uint8Array
  timeoutMs?: number
  /** Sends stderr into stdout, in the order written. */
  mergeStderr?: boolean
  onOutput?: (text: string) => void
  /** Takes output that outgrows memory. */
  spool?: Spool
}

export interface Finished {
  pid: number
  /** Minus the signal's number, if one ended it. */
  retcode: number
  stdout: Buffer
  stderr: Buffer
  stoppedBy: 'timeout' | 'cancel' | null
  droppedBytes: number
  overflow: Overflow | undefined
}

export type Supervisor = Pick<JobContext, 'signal' | 'spawned' | 'depth'>

/** Throws only if the program could not be started. */
export async function runProcess(launch: Launch, options: RunOptions, job: Supervisor): Promise<Finished> {
  job.signal.throwIfAborted()
  const { child, outputs, started } = await startWithPipes(launch, options)
  const capture = new Capture(options.onOutput, options.spool)
  const drained = Promise.all(outputs.map(([channel, stream]) => drain(stream, (chunk) => capture.add(channel, chunk))))
  const exited = new Promise<number>((resolve) => {
    child.once('exit', (code, signal) => resolve(code ?? -constants.signals[signal ?? 'SIGKILL']))
  })
  const pid = await started
  job.spawned(pid)
  // A command need not read its input.
  child.stdin?.on('error', () => {}).end(options.stdin)

  const stop = watchForStop(job.signal, options.timeoutMs)
  const finished = exited.then(() => {
    stop.clearTimeout()
    // A slow disk must not use up the time in which the last of the output is read.
    return Promise.resolve(capture.overflow?.caughtUp).then(() => within(limits.outputLingerMs, drained))
  })
  const stoppedBy = await Promise.race([stop.reason, finished.then(() => null)])
  stop.release()
  if (stoppedBy) {
    await endTree(pid)
    // A process that is stuck in the kernel outlives even SIGKILL, and must not hold the job.
    await within(limits.outputLingerMs, finished)
  }
  for (const [, stream] of outputs) abandon(stream)
  const retcode = await Promise.race([exited, -constants.signals.SIGKILL])
  const { droppedBytes, overflow } = capture
  await overflow?.close()
  return {
    pid,
    retcode,
    stdout: capture.bytes('stdout'),
    stderr: capture.bytes('stderr'),
    stoppedBy,
    droppedBytes,
    overflow,
  }
}

/** Starts a program that outlives the job, and gives its pid. */
export async function startDetached(launch: Launch, timeoutMs?: number): Promise<number> {
  const child = start(launch, 'ignore')
  const pid = await pidOf(child, launch)
  child.unref()
  if (timeoutMs) {
    const timer = setTimeout(() => endTree(pid), timeoutMs).unref()
    child.once('exit', () => clearTimeout(timer))
  }
  return pid
}

function start({ argv: [program = '', ...args], ...options }: Launch, stdio: SpawnOptions['stdio']): ChildProcess {
  const { env = {} } = options
  if ([program, ...args, ...Object.keys(env), ...Object.values(env)].some((text) => text?.includes('\0'))) {
    throw new MusterError('usage', 'A command and its environment cannot hold a NUL character.')
  }
  return spawn(program, args, { ...options, stdio, detached: process.platform !== 'win32', windowsHide: true })
}

async function pidOf(child: ChildProcess, { argv }: Launch): Promise<number> {
  try {
    await once(child, 'spawn')
    return child.pid ?? 0
  } catch (error) {
    const causes: Record<string, string> = { ENOENT: 'there is no such program', EACCES: 'permission denied' }
    throw new MusterError('failed', `Cannot run '${argv[0]}': ${causes[codeOf(error) ?? ''] ?? messageOf(error)}.`)
  }
}

async function startWithPipes(launch: Launch, { stdin, mergeStderr }: RunOptions) {
  const out = await takePipe()
  const err = mergeStderr ? null : await takePipe()
  const [outReader, errReader] = [out, err].map((pipe) => pipe && new Socket({ fd: pipe.readFd, writable: false }))
  try {
    const errFd = (mergeStderr ? out : err)?.writeFd
    const child = start(launch, [stdin === undefined ? 'ignore' : 'pipe', out?.writeFd ?? 'pipe', errFd ?? 'pipe'])
    const [stdout, stderr] = [outReader ?? child.stdout, errReader ?? child.stderr]
    const outputs: [Channel, Readable][] = []
    if (stdout) outputs.push(['stdout', stdout])
    if (stderr) outputs.push([mergeStderr ? 'stdout' : 'stderr', stderr])
    return { child, outputs, started: pidOf(child, launch) }
  } catch (error) {
    outReader?.destroy()
    errReader?.destroy()
    throw error
  } finally {
    for (const pipe of [out, err]) if (pipe) closeSync(pipe.writeFd)
  }
}

function drain(stream: Readable, onChunk: (chunk: Buffer) => Promise<unknown> | undefined): Promise<void> {
  const take = (chunk: Buffer): void => {
    const room = onChunk(chunk)
    if (room) stream.pause()
    void room?.then(() => stream.resume())
  }
  return new Promise((resolve) => stream.on('data', take).on('error', resolve).once('close', resolve))
}

/**
 * A daemon that the command left behind may still hold the pipe, and with no reader would die at its next write. So a
 * `cat` takes it over, which outlives the agent and ends with the daemon. Where there is none, the agent reads on.
 */
function abandon(stream: Readable): void {
  stream.removeAllListeners('data')
  if (!(stream instanceof Socket) || stream.destroyed) return
  if (process.platform !== 'win32' && handToCat(stream)) stream.destroy()
  else stream.resume().unref()
}

function handToCat(pipe: Socket): boolean {
  try {
    const reader = start({ argv: ['cat'], cwd: '/' }, [pipe, 'ignore', 'ignore']).on('error', () => {})
    reader.unref()
    return reader.pid !== undefined
  } catch {
    return false
  }
}

function watchForStop(signal: AbortSignal, timeoutMs: number | undefined) {
  let timer: NodeJS.Timeout | undefined
  let onAbort = () => {}
  const reason = new Promise<'timeout' | 'cancel'>((resolve) => {
    onAbort = () => resolve('cancel')
    if (signal.aborted) onAbort()
    signal.addEventListener('abort', onAbort)
    if (timeoutMs) timer = setTimeout(resolve, timeoutMs, 'timeout')
  })
  const release = () => {
    clearTimeout(timer)
    signal.removeEventListener('abort', onAbort)
  }
  return { reason, release, clearTimeout: () => clearTimeout(timer) }
}

async function within(ms: number, work: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined
  // After a stall, timers fire before pipes are read. The extra turn reads what is already there.
  const late = new Promise((resolve) => {
    timer = setTimeout(() => resolve(setImmediate()), ms)
  })
  await Promise.race([work, late])
  clearTimeout(timer)
}

/** Asks a process and all that it started to end, then makes them. */
export async function endTree(pid: number): Promise<void> {
  if (process.platform === 'win32') {
    await new Promise((resolve) => execFile('taskkill', ['/pid', String(pid), '/t', '/f'], resolve))
    sendSignal(pid, 'SIGKILL')
    return
  }
  const deadline = performance.now() + limits.killGraceMs
  sendSignal(-pid, 'SIGTERM')
  while (sendSignal(-pid, 0) && performance.now() < deadline) await sleep(20)
  sendSignal(-pid, 'SIGKILL')
}

/** False if there is no such process, or it is not ours to signal. */
export function sendSignal(pid: number, signal: NodeJS.Signals | number): boolean {
  try {
    return process.kill(pid, signal)
  } catch {
    return false
  }
}
