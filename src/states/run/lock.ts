// One state run at a time on a host. The lock is a file, since `call --local` is a process of its own.
import { randomUUID } from 'node:crypto'
import { linkSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { uptime } from 'node:os'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { codeOf, MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { FunctionContext } from '../../modules/context.ts'
import { makeDirectories } from '../../os/files/directories.ts'

export interface Holder {
  pid: number
  /** Empty under `muster call`. */
  jid: string
}

/** The locks that this process holds. A file with this pid and no entry here was left by an earlier process. */
const held = new Set<string>()

const turnFile = ({ settings }: FunctionContext) => join(settings.dataDir, 'state-run.lock')

export function describeHolder({ pid, jid }: Holder): string {
  return `A state run is in progress on this host (${jid ? `job ${jid}, ` : ''}pid ${pid})`
}

/** Null if no live process holds the lock. */
export function currentHolder(context: FunctionContext): Holder | null {
  const file = turnFile(context)
  try {
    const [pidText, jid = ''] = readFileSync(file, 'utf8').split(' ')
    const pid = Number(pidText)
    if (pid === process.pid) return held.has(file) ? { pid, jid } : null
    const isFromThisBoot = statSync(file).mtimeMs > Date.now() - uptime() * 1000
    return isFromThisBoot && pid > 0 && isAlive(pid) ? { pid, jid } : null
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return null
    throw error
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0)
  } catch (error) {
    return codeOf(error) === 'EPERM'
  }
}

/** The file appears whole, so nobody reads it half written. */
function tryToTake(context: FunctionContext): boolean {
  const file = turnFile(context)
  const draft = `${file}.${randomUUID()}`
  writeFileSync(draft, `${process.pid} ${context.jid ?? ''}`)
  try {
    const found = statSync(file, { throwIfNoEntry: false })
    if (found && !currentHolder(context) && statSync(file, { throwIfNoEntry: false })?.ctimeMs === found.ctimeMs)
      rmSync(file, { force: true })
    linkSync(draft, file)
    held.add(file)
    return true
  } catch (error) {
    if (codeOf(error) === 'EEXIST') return false
    throw error
  } finally {
    rmSync(draft)
  }
}

export async function inTurn<T>(context: FunctionContext, queue: boolean, work: () => Promise<T>): Promise<T> {
  await makeDirectories(context.settings.dataDir, 0o700)
  for (let told = false; !tryToTake(context); ) {
    const holder = currentHolder(context)
    if (holder && !queue)
      throw new MusterError('unavailable', `${describeHolder(holder)}. Wait for it with queue=True.`)
    if (holder && !told) context.output(`${describeHolder(holder)}; waiting for it\n`)
    told ||= holder !== null
    await setTimeout(limits.stateQueuePollMs, undefined, { signal: context.signal })
  }
  try {
    return await work()
  } finally {
    held.delete(turnFile(context))
    rmSync(turnFile(context), { force: true })
  }
}
