// What a process uses, as Linux's /proc tells it.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'

const QUIET_LOOK_MS = 500
const QUIET_MAX_WAIT_MS = 30_000
/** Of one core. */
const QUIET_SHARE = 0.4

/** `VmRSS` is the resident size now, and `VmHWM` the highest that it has been. */
export function memoryMiB(pid: number | undefined, field: 'VmRSS' | 'VmHWM'): number {
  const [, kib] = new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8')) ?? []
  return Number(kib) / 1024
}

/** Of all their threads. */
export function cpuMs(...pids: (number | undefined)[]): number {
  const threads = pids.flatMap((pid) => readdirSync(`/proc/${pid}/task`).map((thread) => `/proc/${pid}/task/${thread}`))
  const nanoseconds = threads.map((thread) => Number.parseInt(readFileSync(`${thread}/schedstat`, 'utf8'), 10))
  return nanoseconds.reduce((sum, each) => sum + each, 0) / 1e6
}

/** The process and those below it. Salt's minion does its work in a child. */
export function familyOf(pid: number | undefined): (number | undefined)[] {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean)
  return [pid, ...children.flatMap((child) => familyOf(Number(child)))]
}

/** What each of its descriptors is open on. */
export function openFiles(pid: number | undefined): string[] {
  return readdirSync(`/proc/${pid}/fd`).flatMap((descriptor) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${descriptor}`)
    } catch {
      // It was closed just now.
      return []
    }
  })
}

/** Waits until these processes have done with what came before, so that one run does not pay for another. */
export async function quiet(pids: (number | undefined)[]): Promise<void> {
  for (let waitedMs = 0; waitedMs < QUIET_MAX_WAIT_MS; waitedMs += QUIET_LOOK_MS) {
    const beforeMs = cpuMs(...pids)
    await sleep(QUIET_LOOK_MS)
    if (cpuMs(...pids) - beforeMs < QUIET_SHARE * QUIET_LOOK_MS) return
  }
}
