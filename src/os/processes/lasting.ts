// Runs a command so that it can outlive the agent, and takes up one that did.
// What the agent has read from a pipe dies with it. So while the command runs, only its keeper reads, into files.

import { appendFileSync, closeSync, fstatSync, openSync, readSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { devNull, uptime } from 'node:os'
import { setImmediate, setTimeout as sleep } from 'node:timers/promises'
import { codeOf, MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { Capture } from './capture.ts'
import { NOTE_VARIABLE, notingExit } from './exit-note.ts'
import { closeKept, OutputKeeper, wasCut } from './output-keeper.ts'
import type { OutputName } from './overflow.ts'
import {
  conclude,
  exitOf,
  type Finished,
  finishedWith,
  KILLED,
  type Launch,
  pidOf,
  type RunOptions,
  runProcess,
  type Supervisor,
  start,
  watchForStop,
  within,
} from './process.ts'
import { discard, ProcessRecord, readRecord } from './process-record.ts'
import { entryOf, isAsleep } from './process-table.ts'
import type { CommandHandoff, ProcessTracker } from './process-tracker.ts'
import { endProcessTree, ID_VARIABLE, type ProcessMarkers } from './process-tree.ts'

/** A command that ends sooner is read from its pipes afterwards, which starts no `cat`. */
const FIRST_LOOK_MS = 20
const LOOK_EVERY_MS = 50
/** On a busy host, a command that has printed its last line can wait this long for the turn in which it ends. */
const ENDING_MS = 200
/** Copying starts after this long in any case, since some systems do not update a pipe's mtime on writes. */
const COPY_AFTER_MS = 1000
/** Input up to this size is written in one call, and so cannot be cut short by the agent's exit. */
const STDIN_MAX_BYTES = 16 * 1024
const block = Buffer.allocUnsafeSlow(64 * 1024)

type TrackedJob = Supervisor & { processTracker: ProcessTracker }

/** Thrown for a command that ended while no agent ran, and did not note how. */
class UnknownEnd extends MusterError {
  constructor({ processTracker }: TrackedJob) {
    super('failed', 'the agent stopped mid-job, and the command ended without leaving its exit status')
    processTracker.handoff?.interrupted(this.message)
  }
}

/** Runs a job's one command, or follows it if an earlier agent started it. `prepare` is called only to start it. */
export async function runOrFollow(
  prepare: () => Promise<Launch>,
  options: RunOptions,
  job: TrackedJob,
  handoff: CommandHandoff,
) {
  const inherited = handoff.takeInherited()
  if (inherited) return followInherited(inherited, options, job)
  if (handoff.isInherited) throw new UnknownEnd(job)
  const launch = await prepare()
  return (await runLasting(launch, options, job, handoff)) ?? runProcess(launch, options, job)
}

/** Undefined, with nothing started, for a command that cannot be made to outlive the agent. */
async function runLasting(
  plain: Launch,
  options: RunOptions,
  job: TrackedJob,
  handoff: CommandHandoff,
): Promise<Finished | undefined> {
  if (plain.isBare || Buffer.byteLength(options.stdin ?? '') > STDIN_MAX_BYTES) return undefined
  const keeper = await OutputKeeper.take(job.processTracker)
  if (!keeper) return undefined
  const launch = await notingExit(plain)
  if (!launch) return void keeper.giveBack()
  const record = new ProcessRecord(job.processTracker, { pipes: keeper.pipeNames })
  const notePath = (record.isWhole && record.path) || devNull
  const pipes = keeper.readFds.slice(0, options.mergeStderr ? 1 : 2)
  const writtenAt = () => pipes.map((fd) => fstatSync(fd).mtimeMs).join()
  const untouched = writtenAt()
  const capture = new Capture(options)
  const files = new KeptOutput(keeper.files, capture)
  let isClean = false
  try {
    job.signal.throwIfAborted()
    Object.assign(launch.env ?? {}, { [ID_VARIABLE]: record.markers.id, [NOTE_VARIABLE]: notePath })
    const child = startOn(keeper, launch, options)
    const noted = () => (launch.hasWaiter ? readRecord(notePath) : undefined)
    const exited = exitOf(child).then((status) => {
      const recorded = noted()
      // With the waiter gone, the command's own session is what identifies its remaining processes.
      if (recorded?.command) record.markers.leader = recorded.command
      pid = recorded?.command?.pid ?? pid
      return recorded?.status ?? status
    })
    let pid = child.pid ?? (await pidOf(child, plain))
    child.stdin?.on('error', () => {}).end(options.stdin)
    record.started(pid, {
      note: Buffer.from(handoff.note()).toString('base64'),
      keeper: keeper.process,
      files: keeper.files.map(({ path }) => path),
      deadline: options.timeoutMs ? uptime() + options.timeoutMs / 1000 : undefined,
      scratch: options.scratch,
    })
    job.spawned(pid)

    const startedMs = performance.now()
    const look = async (): Promise<void> => {
      const command = pid === child.pid && noted()?.command
      if (command) {
        pid = command.pid
        job.spawned(pid)
      }
      const ageMs = performance.now() - startedMs
      const goesOn = () => ageMs > ENDING_MS || isAsleep(pid)
      if (!keeper.isCopying && (ageMs > COPY_AFTER_MS || (writtenAt() !== untouched && goesOn()))) keeper.copy()
      if (keeper.isCopying) await files.read()
      // Someone has ended the keeper, and the command must not wait at a full pipe.
      if (keeper.hasEnded && !(await readPipes(pipes, capture))) record.add({ isTied: true })
    }
    handoff.lasts(record.isWhole)
    const stoppedBy = await follow(exited, look, options.timeoutMs, job)
    handoff.lasts(false)
    if (stoppedBy) keeper.copy()
    await conclude(record, exited, stoppedBy)
    isClean = !keeper.isCopying && (await readPipes(pipes, capture))
    if (!isClean) {
      keeper.copy()
      await within(limits.outputLingerMs, keeper.ended)
      await files.read()
      if (keeper.hasEnded) await readPipes(pipes, capture)
    }
    const retcode = await Promise.race([exited, KILLED])
    return {
      ...(await finishedWith(capture, { pid, retcode, stoppedBy })),
      isCut: !isClean && !options.discards && files.wereCut(),
    }
  } finally {
    record.remove()
    if (isClean) keeper.giveBack()
    else keeper.dismiss()
  }
}

function startOn(keeper: OutputKeeper, launch: Launch, { stdin, mergeStderr }: RunOptions) {
  const out = keeper.writer(0)
  const err = mergeStderr ? out : keeper.writer(1)
  try {
    return start(launch, [stdin === undefined ? 'ignore' : 'pipe', out, err])
  } finally {
    for (const fd of new Set([out, err])) closeSync(fd)
  }
}

/** Follows a command that an earlier agent started to its end, with all of its output from the first line. */
async function followInherited(path: string, options: RunOptions, job: TrackedJob): Promise<Finished> {
  const recorded = readRecord(path)
  if (!recorded?.leader || !recorded.lasting) throw new UnknownEnd(job)
  const { id, pipes, leader, lasting, command = leader } = recorded
  const markers: ProcessMarkers = { id, pipes, leader: command }
  const kept: OutputKeeper['files'] = []
  const done = new AbortController()
  const endOf = async ({ pid, started }: typeof leader): Promise<void> => {
    while (!done.signal.aborted && entryOf(pid)?.started === started) await sleep(LOOK_EVERY_MS, null, { ref: false })
  }
  try {
    for (const file of lasting.files) kept.push({ path: file, fd: openKept(file) })
    const capture = new Capture(options)
    const files = new KeptOutput(kept, capture)
    const timeoutMs = lasting.deadline && Math.max(1, (lasting.deadline - uptime()) * 1000)
    job.spawned(command.pid)
    job.processTracker.handoff?.lasts(true)
    const stoppedBy = recorded.status === undefined ? await follow(endOf(leader), files.read, timeoutMs, job) : null
    job.processTracker.handoff?.lasts(false)
    const status = readRecord(path)?.status
    if (stoppedBy) await stopInherited(path, markers)
    // The command's shell may have been killed. Whatever still writes to its output is then no daemon, and must end.
    else if (status === undefined || status < 0) await endProcessTree({ ...markers, sparesDaemons: true })
    await within(limits.outputLingerMs, endOf(lasting.keeper))
    await files.read()
    const ending = { pid: command.pid, retcode: status ?? KILLED, stoppedBy }
    const finished = { ...(await finishedWith(capture, ending)), isCut: !options.discards && files.wereCut() }
    if (status === undefined && !stoppedBy) throw new UnknownEnd(job)
    return finished
  } catch (error) {
    if (!(error instanceof UnknownEnd)) await stopInherited(path, markers)
    throw error
  } finally {
    done.abort()
    for (const file of [path, ...lasting.files]) discard(file)
    for (const { fd } of kept) closeKept(fd)
    if (lasting.scratch) await rm(lasting.scratch, { recursive: true, force: true })
  }
}

function stopInherited(path: string, markers: ProcessMarkers): Promise<unknown> {
  try {
    appendFileSync(path, `${JSON.stringify({ isTied: true })}\n`)
  } catch {}
  return endProcessTree(markers)
}

function openKept(path: string): number {
  try {
    return openSync(path, 'r+')
  } catch {
    return openSync(path, 'r')
  }
}

/** Calls `look` until the command has ended or is to be stopped. Never resolves once the agent has stopped. */
async function follow(
  ended: Promise<unknown>,
  look: () => Promise<void>,
  timeoutMs: number | undefined,
  { signal, processTracker: { released } }: TrackedJob,
): Promise<Finished['stoppedBy']> {
  const stop = watchForStop(signal, timeoutMs)
  let isOver = false
  let looking: Promise<void> | undefined
  const again = async (): Promise<void> => {
    // After a stall, timers fire before the end of a child is heard.
    await setImmediate()
    if (isOver || released.aborted) return
    looking = look().catch(() => {})
    await looking
    if (!isOver) timer = setTimeout(again, LOOK_EVERY_MS)
  }
  let timer = setTimeout(again, FIRST_LOOK_MS)
  const stoppedBy = await Promise.race([ended.then(() => null), stop.reason])
  isOver = true
  clearTimeout(timer)
  stop.release()
  await looking
  return released.aborted ? new Promise(() => {}) : stoppedBy
}

const channelAt = (index: number): OutputName => (index === 0 ? 'stdout' : 'stderr')

/** Takes what the pipes hold now. True if they have no writer left. */
async function readPipes(fds: number[], capture: Capture): Promise<boolean> {
  let areClosed = true
  for (const [index, fd] of fds.entries()) {
    // A daemon may print without end, and no pipe holds more than this.
    let [size, blocksLeft] = [1, 20]
    try {
      for (; size > 0 && blocksLeft > 0; blocksLeft--) {
        size = readSync(fd, block)
        if (size > 0) await capture.add(channelAt(index), Buffer.from(block.subarray(0, size)))
      }
    } catch (error) {
      if (codeOf(error) !== 'EAGAIN') throw error
    }
    areClosed &&= size === 0
  }
  return areClosed
}

/** A keeper's files, read as they grow. */
class KeptOutput {
  readonly #files: { fd: number; offset: number }[]
  readonly #capture: Capture

  constructor(files: OutputKeeper['files'], capture: Capture) {
    this.#files = files.map(({ fd }) => ({ fd, offset: 0 }))
    this.#capture = capture
  }

  readonly read = async (): Promise<void> => {
    for (const [index, file] of this.#files.entries()) {
      for (const end = fstatSync(file.fd).size; file.offset < end; await setImmediate()) {
        const size = readSync(file.fd, block, 0, block.length, file.offset)
        if (size === 0) break
        file.offset += size
        await this.#capture.add(channelAt(index), Buffer.from(block.subarray(0, size)))
      }
    }
  }

  wereCut(): boolean {
    return this.#files.some(({ fd }) => wasCut(fd))
  }
}
