// Deals with the processes that the previous agent left: ends them, or hands them to their jobs.
import { setMaxListeners } from 'node:events'
import { readdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { messageOf } from '../../base/errors.ts'
import type { Log } from '../../base/log.ts'
import { discardKept } from './output-keeper.ts'
import { RECORD_ENDING, type Recorded, readRecord } from './process-record.ts'
import { isSameStart, type ProcessEntry, processTable, thisBoot } from './process-table.ts'
import type { AgentProcessTracker, Inherited } from './process-tracker.ts'
import { endProcessTree } from './process-tree.ts'

/** Resolves once nothing runs any more of the jobs that will be reported as `interrupted`. */
export async function recoverProcesses(dataDir: string, released: AbortSignal, log: Log): Promise<AgentProcessTracker> {
  const dir = join(dataDir, 'running')
  setMaxListeners(0, released)
  const paths = (await readdir(dir).catch(() => [])).map((name) => join(dir, name))
  const records = paths.filter((path) => path.endsWith(RECORD_ENDING))
  const table = records.length > 0 ? await processTable().catch((error) => unlisted(error, log)) : []
  const inherited = new Set<Inherited>()
  const kept = new Set<string>()
  await Promise.all(
    records.map(async (path) => {
      const recorded = readRecord(path)
      // After a power cut the output files may be cut short, so no result is made from those of another boot.
      if (!recorded || recorded.boot !== thisBoot()) return
      const { leader, lasting, isTied, agent } = recorded
      const alive = table.find(({ pid, started }) => pid === leader?.pid && isSameStart(started, leader.started))
      // This data directory is a copy, and the command's own agent still runs.
      if (alive?.parent === agent && agent !== process.pid && process.platform !== 'win32') return
      const end = () => endLeftover(recorded, alive, log)
      if (!leader || !lasting?.files.every((file) => paths.includes(file)) || isTied) return end()
      const files = [path, ...lasting.files]
      for (const file of files) kept.add(file)
      const note = Buffer.from(lasting.note, 'base64')
      inherited.add({ record: path, note, end: () => end().then(() => files.forEach(discardKept)) })
    }),
  )
  for (const path of paths) if (!kept.has(path)) discardKept(path)
  return { dir, released, inherited }
}

function unlisted(error: unknown, log: Log): ProcessEntry[] {
  log.error({ cause: messageOf(error) }, 'cannot look for commands that were running when the agent stopped')
  return []
}

async function endLeftover(recorded: Recorded, alive: ProcessEntry | undefined, log: Log): Promise<void> {
  const { id, pipes, leader, isTied, aliveUntil, lasting } = recorded
  // Windows ends an agent's children with it, but not its grandchildren.
  const isWindows = process.platform === 'win32'
  // If the command ended by itself, what it left behind are daemons, which are meant to run on.
  if (alive || !leader || isTied || isWindows) {
    log.warn({ pid: leader?.pid }, 'ending a command that was running when the agent stopped')
    const pids = await endProcessTree({ id, pipes, leader, aliveUntil: isWindows ? aliveUntil : undefined }, true)
    if (pids.length > 0) log.error({ pids: pids.join() }, "the agent's user may not end these processes of a job")
  }
  if (lasting?.scratch) await rm(lasting.scratch, { recursive: true, force: true }).catch(() => {})
}
