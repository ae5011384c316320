// The files of keys in a user's `.ssh`.
import { dirname } from 'node:path'
import { MusterError, nullIfMissing } from '../../../base/errors.ts'
import { editText } from '../../../modules/file/edit-text.ts'
import { changeLines } from '../../../modules/file/line-ends.ts'
import { holdPath } from '../../../os/files/held-directory.ts'
import { look, realPath } from '../../../os/files/real-path.ts'
import { ensureParent } from '../file/attributes.ts'
import { readLines } from '../text-file.ts'

export async function readKeyFile(file: string): Promise<string[]> {
  // The user owns these paths, and could point them at a file that only the agent may write.
  for (const path of [dirname(file), file]) {
    const found = await look(path)
    if (found?.isSymbolicLink() && found.uid !== 0)
      throw new MusterError('failed', `${path} is a user's link, and is not followed.`)
  }
  const real = await realPath(file)
  return (await holdPath(real, ({ address }) => readLines(address)).catch(nullIfMissing)) ?? []
}

/** The owner and the mode are those of a new file. With no user, it is one for the whole host. */
export async function writeKeyFile(
  file: string,
  lines: string[],
  user: { uid: number; gid: number } | null,
  mode: number,
) {
  const owner = user && { uid: user.uid, gid: user.gid }
  await ensureParent(file, true, { ...owner, mode: user ? 0o700 : 0o755 })
  await editText(file, { create: { ...owner, mode } }, (old) => changeLines(old, () => lines))
}
