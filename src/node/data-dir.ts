// The data directory: `key` (the identity), `store/` (LevelDB, whose lock admits one agent) and `agent.pid`.
import { randomBytes } from 'node:crypto'
import { readFile, rename, rm, writeFile } from 'node:fs/promises'
import path from 'node:path'
import { codeOf, MusterError, messageOf } from '../base/errors.ts'
import { makeDirectories } from '../os/files/directories.ts'
import { LevelDisk, StoreLockedError } from '../store/level-disk.ts'
import type { Provenance } from '../store/store-stamp.ts'
import { provenanceOf, stamp } from '../store/store-stamp.ts'

const SEED_BYTES = 32

export interface DataDir {
  disk: LevelDisk
  seed: Uint8Array
  provenance: Provenance
  close(): Promise<void>
}

export async function openDataDir(directory: string, bufferBytes: number): Promise<DataDir> {
  const pidFile = path.join(directory, 'agent.pid')
  let disk: LevelDisk | undefined
  try {
    if (process.platform === 'win32') {
      await makeDirectories(directory)
      await (await import('../os/private-directory.ts')).makePrivate(directory)
    }
    await makeDirectories(path.join(directory, 'store'), 0o700)
    const provenance = await provenanceOf(path.join(directory, 'store'))
    disk = await LevelDisk.open(path.join(directory, 'store'), bufferBytes)
    await stamp(path.join(directory, 'store'))
    const seed = await loadSeed(path.join(directory, 'key'), disk)
    // The pid file only serves the error message below, so a full disk need not stop the start.
    await writeFile(pidFile, `${process.pid}\n`).catch(() => {})
    const close = async (): Promise<void> => {
      await rm(pidFile, { force: true })
      await disk?.close()
    }
    return { disk, seed, provenance, close }
  } catch (error) {
    await disk?.close()
    if (error instanceof MusterError) throw error
    if (!(error instanceof StoreLockedError)) {
      throw new MusterError(
        'unavailable',
        `cannot use the data directory ${directory}: ${messageOf(error)}. Choose another with --data-dir.`,
      )
    }
    const pid = await readFile(pidFile, 'utf8').then(
      (text) => ` (pid ${text.trim()})`,
      () => '',
    )
    throw new MusterError(
      'unavailable',
      `another agent${pid} is already running on ${directory}. Stop it, or give this one its own --data-dir.`,
    )
  }
}

async function loadSeed(file: string, disk: LevelDisk): Promise<Uint8Array> {
  try {
    const seed = Buffer.from((await readFile(file, 'utf8')).trim(), 'base64url')
    if (seed.length === SEED_BYTES) return seed
    throw new MusterError(
      'usage',
      `${file} is not a key. Restore it, or enrol this host afresh with an empty data directory.`,
    )
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error
  }
  for await (const _ of disk.scan({ prefix: 'roster/' })) {
    throw new MusterError(
      'usage',
      `${file} is missing, and the store beside it belongs to that key. Restore it, or enrol this host afresh with an empty data directory.`,
    )
  }
  const seed = randomBytes(SEED_BYTES)
  await writeFile(`${file}.new`, `${seed.toString('base64url')}\n`, { mode: 0o600, flush: true })
  await rename(`${file}.new`, file)
  return seed
}
