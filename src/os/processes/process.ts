// Runs a program in a process group of its own. On a cancel or a time-out it ends, with all that it started.

import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync } from 'node:fs'
import { Socket } from 'node:net'
import { constants } from 'node:os'
import type { Readable } from 'node:stream'
import { setImmediate } from 'node:timers/promises'
import { codeOf, MusterError, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { Capture, type CaptureOptions } from './capture.ts'
import { OutputKeeper } from './output-keeper.ts'
import type { OutputName, Overflow } from './overflow.ts'
import { namesOf, type Pipe, takePipe } from './pipes.ts'
import { ProcessRecord } from './process-record.ts'
import { startTimeOf } from './process-table.ts'
import type { ProcessTracker } from './process-tracker.ts'
import { endProcessTree, ID_VARIABLE } from './process-tree.ts'

export interface Launch extends Pick<SpawnOptions, 'cwd' | 'env' | 'uid' | 'gid' | 'windowsVerbatimArguments'> {
  argv: string[]
  /** Nothing may be added to the program's environment. */
  isBare?: boolean
}

export interface RunOptions extends CaptureOptions {
  stdin?: string | Uint8Array
  timeoutMs?: number
  /** Sends stderr into stdout, in the order written. */
  mergeStderr?: boolean
  /** A directory that the caller removes afterwards. If the agent stops first, the next agent removes it. */
  scratch?: string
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
  /** Set if the output keeper could not write all of the output to the disk. */
  isCut?: boolean
}

export interface Supervisor {
  /** Fires when the job is cancelled or the agent stops. The execution then ends its processes, and resolves. */
  signal: AbortSignal
  /** Names the process that does the job's work. */
  spawned(pid: number): void
  /** How many reactions and jobs lie between an operator and this job. */
  depth?: number
  /** Tracks the job's processes across a restart of the agent. Absent where there is no agent. */
  processTracker?: ProcessTracker
}

export const KILLED = -constants.signals.SIGKILL

/** Throws only if the program could not be started. */
export function runProcess(launch: Launch, options: RunOptions, job: Supervisor): Promise<Finished> {
  const work = runKept(launch, options, job)
  job.processTracker?.awaits?.(work)
  return work
}

async function runKept(launch: Launch, options: RunOptions, job: Supervisor): Promise<Finished> {
  job.signal.throwIfAborted()
  const keeper = job.processTracker && (await OutputKeeper.take(job.processTracker))
  const out = keeper?.open(0) ?? (await takePipe())
  const err = options.mergeStderr ? null : (keeper?.open(1) ?? (await takePipe()))
  const pipes = keeper?.pipeNames ?? [out, err].flatMap((pipe) => (pipe ? namesOf(pipe) : []))
  const record = new ProcessRecord(job.processTracker, { pipes })
  let isClean = false
  try {
    const env = launch.isBare ? launch.env : { ...(launch.env ?? process.env), [ID_VARIABLE]: record.markers.id }
    const { child, outputs } = startOn(out, err, { ...launch, env }, options)
    if (child.pid) record.started(child.pid)
    const capture = new Capture(options)
    const drained = Promise.all(
      outputs.map(([channel, stream]) => drain(stream, (chunk) => capture.add(channel, chunk))),
    )
    const exited = exitOf(child)
    const pid = await pidOf(child, launch)
    job.spawned(pid)
    // A command need not read its input.
    child.stdin?.on('error', () => {}).end(options.stdin)

    const stop = watchForStop(job.signal, options.timeoutMs)
    const stoppedBy = await Promise.race([stop.reason, exited.then(() => null)])
    stop.release()
    await conclude(record, exited, stoppedBy)
    // A slow disk must not use up the time in which the last of the output is read.
    await capture.overflow?.caughtUp
    await within(limits.outputLingerMs, drained)
    isClean = outputs.every(([, stream]) => stream.readableEnded)
    for (const [, stream] of outputs) abandon(stream)
    return await finishedWith(capture, { pid, retcode: await Promise.race([exited, KILLED]), stoppedBy })
  } finally {
    record.remove()
    if (isClean) keeper?.giveBack()
    else keeper?.dismiss()
  }
}

/** Ends a stopped command's processes. A command that ended by itself or by an outside signal keeps its daemons. */
export async function conclude(record: ProcessRecord, exited: Promise<number>, stoppedBy: Finished['stoppedBy']) {
  if (stoppedBy) {
    record.add({ isTied: true })
    await endProcessTree(record.markers)
    await within(limits.killWaitMs, exited)
  } else if ((await exited) < 0) await endProcessTree({ ...record.markers, sparesDaemons: true })
  record.remove()
}

export async function finishedWith(
  capture: Capture,
  ending: Pick<Finished, 'pid' | 'retcode' | 'stoppedBy'>,
): Promise<Finished> {
  const { droppedBytes, overflow } = capture
  await overflow?.close()
  return { ...ending, stdout: capture.bytes('stdout'), stderr: capture.bytes('stderr'), droppedBytes, overflow }
}

export function exitOf(child: ChildProcess): Promise<number> {
  return new Promise((resolve) => {
    child.once('exit', (code, signal) => resolve(code ?? -constants.signals[signal ?? 'SIGKILL']))
  })
}

/** Starts a program that outlives the job, and gives its pid. */
export async function startDetached(launch: Launch, timeoutMs?: number): Promise<number> {
  const child = start(launch, 'ignore')
  const leader = timeoutMs && child.pid ? { pid: child.pid, started: startTimeOf(child.pid) } : undefined
  const pid = await pidOf(child, launch)
  child.unref()
  if (leader) {
    const timer = setTimeout(() => endProcessTree({ leader, isOwn: true }), timeoutMs).unref()
    child.once('exit', () => clearTimeout(timer))
  }
  return pid
}

export function start(launch: Launch, stdio: SpawnOptions['stdio']): ChildProcess {
  const { argv, isBare, ...options } = launch
  const [program = '', ...args] = argv
  const { env = {} } = options
  if ([program, ...args, ...Object.keys(env), ...Object.values(env)].some((text) => text?.includes('\0'))) {
    throw new MusterError('usage', 'A command and its environment cannot hold a NUL character.')
  }
  return spawn(program, args, { ...options, stdio, detached: process.platform !== 'win32', windowsHide: true })
}

export async function pidOf(child: ChildProcess, { argv }: Launch): Promise<number> {
  try {
    await once(child, 'spawn')
    return child.pid ?? 0
  } catch (error) {
    const causes: Record<string, string> = { ENOENT: 'there is no such program', EACCES: 'permission denied' }
    throw new MusterError('failed', `Cannot run '${argv[0]}': ${causes[codeOf(error) ?? ''] ?? messageOf(error)}.`)
  }
}

function startOn(out: Pipe | null, err: Pipe | null, launch: Launch, { stdin, mergeStderr }: RunOptions) {
  const [outReader, errReader] = [out, err].map((pipe) => pipe && new Socket({ fd: pipe.readFd, writable: false }))
  try {
    const errFd = (mergeStderr ? out : err)?.writeFd
    const child = start(launch, [stdin === undefined ? 'ignore' : 'pipe', out?.writeFd ?? 'pipe', errFd ?? 'pipe'])
    const [stdout, stderr] = [outReader ?? child.stdout, errReader ?? child.stderr]
    const outputs: [OutputName, Readable][] = []
    if (stdout) outputs.push(['stdout', stdout])
    if (stderr) outputs.push([mergeStderr ? 'stdout' : 'stderr', stderr])
    return { child, outputs }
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

export function watchForStop(signal: AbortSignal, timeoutMs: number | undefined) {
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
  return { reason, release }
}

export async function within(ms: number, work: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined
  // After a stall, timers fire before pipes are read. The extra turn reads what is already there.
  const late = new Promise((resolve) => {
    timer = setTimeout(() => resolve(setImmediate()), ms)
  })
  await Promise.race([work, late])
  clearTimeout(timer)
}

/** False if there is no such process, or it is not ours to signal. */
export function sendSignal(pid: number, signal: NodeJS.Signals | number): boolean {
  try {
    return process.kill(pid, signal)
  } catch {
    return false
  }
}
