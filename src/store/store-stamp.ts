// Tells the store that the last agent left behind from a copy of it, as far as this host can know by itself.
import { readdir, readFile, stat, statfs, writeFile } from 'node:fs/promises'
import { uptime } from 'node:os'
import path from 'node:path'

const FILE = 'STAMP'
/** Without a boot id, the time of the boot is used, rounded to this step since each reading is a little off. */
const BOOT_TIME_STEP_MS = 10_000
/** A write sets a file's mtime and ctime together. A copy that keeps the mtime sets them further apart than this. */
const TIMES_APART_NS = 20_000_000n
/** The `statfs` type of ZFS, which rolls back in place, inodes and all. */
const ZFS = 0x2fc12fc1

/** LevelDB writes CURRENT anew at each opening, and no copy of a file can have its inode and its time of change. */
async function stampOf(store: string): Promise<{ system: string; file: string }> {
  const boot = await readFile('/proc/sys/kernel/random/boot_id', 'utf8').catch(() =>
    String(Math.round((Date.now() - uptime() * 1000) / BOOT_TIME_STEP_MS)),
  )
  const { dev, ino, ctimeNs } = await stat(path.join(store, 'CURRENT'), { bigint: true })
  return { system: `${boot.trim()} ${dev}`, file: `${ino} ${ctimeNs}` }
}

/** LevelDB keeps one log, except briefly. It replays any later log that it finds, even across a gap. */
async function logsSinceOpening(store: string, logs: string[]): Promise<number> {
  const manifest = Number((await readFile(path.join(store, 'CURRENT'), 'utf8')).replace('MANIFEST-', ''))
  return logs.filter((name) => Number.parseInt(name, 10) > manifest).length
}

/** Call before the store is opened. */
export async function provenanceOf(store: string): Promise<Provenance> {
  try {
    const [system, file] = (await readFile(path.join(store, FILE), 'utf8')).split('\n')
    const now = await stampOf(store)
    const logs = (await readdir(store)).filter((name) => name.endsWith('.log'))
    const times = await Promise.all(logs.map((name) => stat(path.join(store, name), { bigint: true })))
    if (file !== now.file || times.some(({ ctimeNs, mtimeNs }) => ctimeNs - mtimeNs > TIMES_APART_NS))
      return (await logsSinceOpening(store, logs)) > 1 ? 'mixed' : 'copied'
    return system === now.system && times.length > 0 && (await statfs(store)).type !== ZFS ? 'untouched' : 'unknown'
  } catch {
    return 'unknown'
  }
}

/** Call just after opening the store. A failure is harmless: the next agent only takes more care. */
export async function stamp(store: string): Promise<void> {
  await stampOf(store)
    .then(({ system, file }) => writeFile(path.join(store, FILE), `${system}\n${file}\n`))
    .catch(() => {})
}

/**
 * What a host can tell of its disk by itself. `untouched`: it has the very files that the last agent wrote, and the
 * system has been up ever since. A disk that was rolled back takes a reboot, and is `unknown` like one after a power cut.
 * `mixed`: a copy was laid over later files, so what its newest records say of the earlier ones may be false.
 */
export type Provenance = 'untouched' | 'copied' | 'mixed' | 'unknown'
