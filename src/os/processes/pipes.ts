// Real pipes for a command's output. Node.js gives a child sockets, on which `echo >/dev/stderr` fails.
import { execFile } from 'node:child_process'
import { constants, openSync, readlinkSync } from 'node:fs'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'

export interface Pipe {
  readFd: number
  writeFd: number
}

/** Making pipes takes a process, so they are made several at a time. */
export const PIPES_AT_ONCE = 12

const spare: Pipe[] = []
let making: Promise<void> | undefined

/** The caller closes both ends. Null where none can be made, as on Windows or a full disk. */
export async function takePipe(): Promise<Pipe | null> {
  if (process.platform === 'win32') return null
  try {
    while (spare.length === 0) {
      making ??= makeBatch().finally(() => {
        making = undefined
      })
      await making
    }
  } catch {
    return null
  }
  return spare.pop() ?? null
}

/** The pipe's name in /proc, by which the processes that write to it are found. Empty without /proc. */
export function namesOf({ readFd }: Pipe): string[] {
  try {
    return [readlinkSync(`/proc/self/fd/${readFd}`)]
  } catch {
    return []
  }
}

async function makeBatch(): Promise<void> {
  const dir = await mkdtemp(join(tmpdir(), 'muster-pipes-'))
  try {
    const paths = Array.from({ length: PIPES_AT_ONCE }, (_, index) => join(dir, String(index)))
    // A command under `runas` must be able to reopen its own output. The private directory keeps others out.
    await promisify(execFile)('mkfifo', ['-m', '622', ...paths])
    for (const path of paths) {
      const readFd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK)
      spare.push({ readFd, writeFd: openSync(path, constants.O_WRONLY) })
    }
  } finally {
    await rm(dir, { recursive: true, force: true })
  }
}
