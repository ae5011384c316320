// Fills an empty data directory from a backup. The master does the rest when it next starts.
import { createReadStream, existsSync } from 'node:fs'
import { appendFile, mkdtemp, readdir, rename, rm, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { pipeline } from 'node:stream'
import { createGunzip } from 'node:zlib'
import * as v from 'valibot'
import { codeOf, MusterError, messageOf } from '../../base/errors.ts'
import { ed25519 } from '../../fleet/keys.ts'
import { readFrames } from '../../net/control/frames.ts'
import { makeDirectories } from '../../os/files/directories.ts'
import { pathParts } from '../../protocol/files.ts'
import type { Key } from '../../protocol/names.ts'
import { FORMAT_VERSION } from '../../store/format.ts'
import { LevelDisk } from '../../store/level-disk.ts'
import { Tables } from '../../store/tables.ts'
import { markRestored } from './mark-restored.ts'
import { BACKUP_FORMAT, BackupHead, BackupLabel, BackupPart, KEPT_FOLDERS } from './protocol.ts'

const BUFFER_BYTES = 8 * 1024 * 1024
/** Moved into place in this order. The key goes last: without it, no agent takes the directory for complete. */
const RESTORED = [...KEPT_FOLDERS, 'store', 'key']

export interface Restored {
  head: BackupHead
  openJobs: number
}

/** Nothing of the backup is in `dataDir` unless all of it is. */
export async function restoreBackup(file: string, dataDir: string): Promise<Restored> {
  if (RESTORED.some((name) => existsSync(join(dataDir, name)))) {
    throw new MusterError(
      'unavailable',
      `${dataDir} holds an agent's data. Stop that agent and move the directory away, or choose another with --data-dir.`,
    )
  }
  const parts = readParts(file)
  let draft: string | undefined
  try {
    const head = readHead((await parts.next()).value, file)
    await makeDirectories(dataDir, 0o700)
    draft = await mkdtemp(join(dataDir, '.restoring-'))
    const openJobs = await unpack(parts, draft, file, ownKey(head))
    await writeFile(join(draft, 'key'), head.key, { mode: 0o600, flush: true })
    const made = await readdir(draft)
    for (const name of RESTORED.filter((each) => made.includes(each)))
      await rename(join(draft, name), join(dataDir, name))
    return { head, openJobs }
  } catch (error) {
    if (error instanceof MusterError) throw error
    throw new MusterError('failed', `cannot restore into ${dataDir}: ${messageOf(error)}`)
  } finally {
    await parts.return(undefined)
    if (draft) await rm(draft, { recursive: true, force: true })
  }
}

async function* readParts(file: string): AsyncGenerator<unknown, undefined> {
  try {
    yield* readFrames(pipeline(createReadStream(file), createGunzip(), () => {}))
  } catch (error) {
    if (/^E[A-Z]+$/.test(codeOf(error) ?? ''))
      throw new MusterError('unavailable', `cannot read ${file}: ${messageOf(error)}`)
    throw damaged(file, messageOf(error))
  }
}

function readHead(part: unknown, file: string): BackupHead {
  if (v.is(BackupLabel, part) && (part.format > BACKUP_FORMAT || part.storeFormat > FORMAT_VERSION))
    throw new MusterError('unavailable', `${file} was made by muster ${part.version}, a newer release. Upgrade muster.`)
  if (v.is(BackupHead, part)) return part
  throw damaged(file, 'it has no head')
}

/** Reads to the very end, where gzip verifies its checksum. Returns how many jobs of `master` were open. */
async function unpack(parts: AsyncIterable<unknown>, draft: string, file: string, master: Key): Promise<number> {
  await makeDirectories(join(draft, 'store'), 0o700)
  const disk = await LevelDisk.open(join(draft, 'store'), BUFFER_BYTES)
  try {
    let ended = false
    for await (const part of parts) {
      if (!v.is(BackupPart, part) || part.type === 'head' || ended) throw damaged(file, 'a part is malformed')
      ended = part.type === 'end'
      if (part.type === 'piece') await addPiece(draft, part.path, part.bytes, file)
      if (part.type === 'entries')
        await disk.write(
          part.entries.map(([key, value]) => ({ key, value })),
          false,
        )
    }
    if (!ended) throw damaged(file, 'it ends too soon')
    await markRestored(disk, Date.now())
    return await countOpenJobs(new Tables(disk), master)
  } finally {
    await disk.close()
  }
}

async function addPiece(draft: string, path: string, bytes: Uint8Array, file: string): Promise<void> {
  const [folder = '', ...rest] = pathParts(path)
  if (!KEPT_FOLDERS.includes(folder)) throw damaged(file, `it names the file ${path}`)
  const target = join(draft, folder, ...rest)
  await makeDirectories(dirname(target), 0o700)
  await appendFile(target, bytes, { mode: 0o600, flush: bytes.length === 0 })
}

function ownKey({ key }: BackupHead): Key {
  return ed25519.signer(Buffer.from(key.trim(), 'base64url')).key
}

/** Counts only the jobs that `master` issued: other masters' jobs go on, since their issuers were not lost. */
async function countOpenJobs({ open, jobs }: Tables, master: Key): Promise<number> {
  const found = await jobs.getMany([...(await open.all()).keys()])
  return found.filter((job) => job?.issuer === master).length
}

function damaged(file: string, cause: string): MusterError {
  return new MusterError('failed', `${file} is damaged, or is no backup of muster's: ${cause}. Nothing was restored.`)
}
