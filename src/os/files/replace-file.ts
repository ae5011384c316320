// Replaces a file's content, and keeps its owner, mode and attributes. A failure leaves the old content whole.
import { spawn } from 'node:child_process'
import { constants } from 'node:fs'
import { copyFile, type FileHandle, open, rename, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { codeOf, MusterError, messageOf } from '../../base/errors.ts'
import { READ_BYTES } from './content.ts'
import { atEntry, draftName, type HeldDirectory, type HeldInode, type Ownership } from './held-directory.ts'
import { realPath } from './real-path.ts'

type Replacement = string | Uint8Array | AsyncIterable<Uint8Array>

interface Wanted extends Ownership {
  /** The file's other hard links get the new content too. */
  isEdit?: boolean
}

/** Follows a symbolic link. What `wanted` leaves out stays as the old file had it. */
export async function replaceFile(path: string, content: Replacement, wanted: Wanted = {}): Promise<void> {
  return replaceAt(await realPath(path), content, wanted)
}

/** Follows no link: one at the end of `real` is itself replaced. */
export function replaceAt(real: string, content: Replacement, wanted: Wanted = {}): Promise<void> {
  return atEntry(real, async (directory, name) => {
    const found = await directory.look(name)
    if (!found || found.isSymbolicLink()) return create(directory, name, content, wanted)
    return directory.hold(name, async (old) => {
      if (old.stats.isFile() && !/^\/(proc|sys)\//.test(real)) return replace(directory, name, old, content, wanted)
      // A device, or a file of /proc or /sys, is not ours to replace. A pipe with no reader must not hold a thread.
      await withFile(old.address, constants.O_WRONLY | constants.O_TRUNC | constants.O_NONBLOCK, async (file) => {
        await writeFile(file, content)
        await setOwner(file, wanted)
        if (wanted.mode !== undefined) await file.chmod(wanted.mode & 0o7777)
      })
    })
  })
}

/** Writes a backup of `model`, which the same users may read. A link at the end of `real` is replaced. */
export function writeBackup(real: string, content: Replacement, model: HeldInode): Promise<void> {
  return atEntry(real, (directory, name) =>
    directory.withScratch((scratch) =>
      withFile(scratch.at(name), 'wx', async (draft) => {
        await writeFile(draft, content)
        if (await takeOver(draft, model, {})) await draft.chmod(model.stats.mode & 0o777)
        await draft.sync()
      }).then(() => rename(scratch.at(name), directory.at(name))),
    ),
  )
}

async function withFile<T>(
  path: string | Buffer,
  flags: string | number,
  use: (file: FileHandle) => Promise<T>,
  mode = 0o600,
): Promise<T> {
  const file = await open(path, flags, mode)
  return use(file).finally(() => file.close())
}

async function setOwner(file: FileHandle, { uid, gid }: Ownership): Promise<void> {
  if (process.platform !== 'win32' && (uid ?? gid) !== undefined) await file.chown(uid ?? -1, gid ?? -1)
}

async function create(directory: HeldDirectory, name: string, content: Replacement, wanted: Ownership) {
  const draft = draftName()
  const write = async (file: FileHandle) => {
    await writeFile(file, content)
    // Changing the owner clears the set-uid bit, so the mode comes last.
    await setOwner(file, wanted)
    if (wanted.mode !== undefined) await file.chmod(wanted.mode & 0o7777)
    await file.sync()
  }
  try {
    await withFile(directory.at(draft), 'wx', write, wanted.mode === undefined ? 0o666 : 0o600)
    await rename(directory.at(draft), directory.at(name))
  } catch (error) {
    await rm(directory.at(draft), { force: true })
    if (error instanceof Error) error.message = error.message.replaceAll(draft, () => name)
    throw error
  }
}

function replace(directory: HeldDirectory, name: string, old: HeldInode, content: Replacement, wanted: Wanted) {
  const mode = (wanted.mode ?? old.stats.mode) & 0o7777
  // The draft is made in a private directory, since it has the old file's mode for a moment.
  return directory.withScratch((scratch) =>
    withFile(scratch.at(name), 'wx+', async (draft) => {
      await writeFile(draft, content)
      const isAlike = await takeOver(draft, old, wanted)
      if (isAlike) await draft.chmod(mode)
      await draft.sync()
      if (isAlike && !(wanted.isEdit && old.stats.nlink > 1)) {
        // A bind mount, as a container's /etc/hosts is, cannot be renamed over.
        const isBusy = await rename(scratch.at(name), directory.at(name)).catch(
          (error) => codeOf(error) === 'EBUSY' || Promise.reject(error),
        )
        if (!isBusy) return
      }
      // Writing and changing the owner both clear capabilities and the set-uid bit.
      const settle = async (file: FileHandle, owner: Ownership, bits: number) => {
        await setOwner(file, owner)
        if (isAlike) await copyAttributes(draft.fd, file.fd)
        if (((await file.stat()).mode & 0o7777) !== bits) await file.chmod(bits)
      }
      const saved = draftName()
      await copyFile(old.address, scratch.at(saved))
      await withFile(old.address, 'r+', async (file) => {
        try {
          await overwrite(file, draft)
          await settle(file, wanted, mode)
        } catch (error) {
          await withFile(scratch.at(saved), 'r', (copy) => overwrite(file, copy)).catch(async () => {
            await rename(scratch.at(saved), directory.at(saved))
            throw new MusterError(
              'failed',
              `${messageOf(error)}. The old content is in ${join(directory.path, saved)}.`,
            )
          })
          await settle(file, {}, old.stats.mode & 0o7777).catch(() => {})
          throw error
        }
      })
    }),
  )
}

/** Overwrites in place and truncates last, so that the old content's disk space stays reserved until then. */
async function overwrite(file: FileHandle, source: FileHandle): Promise<void> {
  const buffer = Buffer.allocUnsafe(READ_BYTES)
  let size = 0
  for (;;) {
    const { bytesRead } = await source.read(buffer, 0, buffer.length, size)
    if (bytesRead === 0) break
    size += (await file.write(buffer, 0, bytesRead, size)).bytesWritten
  }
  await file.truncate(size)
  await file.sync()
}

/** Gives a draft the owner and the attributes of the old file. False if this host or this user cannot. */
async function takeOver(draft: FileHandle, { fd, stats }: HeldInode, { uid = stats.uid, gid = stats.gid }: Ownership) {
  const isRefused = await setOwner(draft, { uid, gid }).catch(
    (error) => codeOf(error) === 'EPERM' || Promise.reject(error),
  )
  return !isRefused && fd !== undefined && copyAttributes(fd, draft.fd)
}

/** Copies the mode, the ACL and extended attributes such as capabilities and SELinux labels. Node cannot. */
function copyAttributes(from: number, to: number): Promise<boolean> {
  const words = ['--attributes-only', '--preserve=mode,xattr', '/proc/self/fd/3', '/proc/self/fd/4']
  return new Promise((resolve) => {
    spawn('cp', words, { stdio: ['ignore', 'ignore', 'ignore', from, to] })
      .once('error', () => resolve(false))
      .once('exit', (code) => resolve(code === 0))
  })
}
