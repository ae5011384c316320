import { open, realpath, rename, rm, stat, writeFile } from 'node:fs/promises'
import { codeOf } from '../../core/errors.ts'
import { draftOf } from './content.ts'

export interface Ownership {
  mode?: number
  uid?: number
  gid?: number
}

/** An iterable may be read twice. */
type Replacement = string | Uint8Array | AsyncIterable<Uint8Array>

/** Follows a symbolic link. What `wanted` leaves out stays as the old file had it. */
export async function replaceFile(path: string, content: Replacement, wanted: Ownership = {}): Promise<void> {
  const target = await realpath(path).catch(() => path)
  const old = await stat(target).catch(() => undefined)
  // A device, or a file of /proc or /sys, is not ours to replace.
  if (old && (!old.isFile() || /^\/(proc|sys)\//.test(target))) return writeInPlace(target, content, wanted)
  const draft = draftOf(target)
  const { mode = old?.mode, uid = old?.uid, gid = old?.gid } = wanted
  try {
    await writeInPlace(draft, content, { mode, uid, gid }, 'wx')
    await rename(draft, target)
  } catch (error) {
    await rm(draft, { force: true })
    // A bind mount, as a container's /etc/hosts is, cannot be renamed over.
    if (codeOf(error) === 'EBUSY') return writeInPlace(target, content, wanted)
    if (error instanceof Error) error.message = error.message.replaceAll(draft, target)
    throw error
  }
}

async function writeInPlace(path: string, content: Replacement, { mode, uid, gid }: Ownership, flags = 'w') {
  const file = await open(path, flags, mode === undefined ? 0o666 : 0o600)
  try {
    await writeFile(file, content)
    // Changing the owner clears the set-uid bit, so the mode comes last.
    if (process.platform !== 'win32' && (uid ?? gid) !== undefined) await file.chown(uid ?? -1, gid ?? -1)
    if (mode !== undefined) await file.chmod(mode & 0o7777)
    if (flags === 'wx') await file.sync()
  } finally {
    await file.close()
  }
}
