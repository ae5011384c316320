// Removes directories that hold nothing.
import { rmdir } from 'node:fs/promises'
import { join } from 'node:path'
import { messageOf } from '../../base/errors.ts'
import { atEntry, type HeldDirectory } from '../../os/files/held-directory.ts'
import { readable } from '../../os/files/raw-bytes.ts'
import { refuseRoot } from './move-tree.ts'

export interface PruneOptions {
  recurse: boolean
  /** In days. A directory that has changed more recently stays. */
  older_than: number | undefined
  dry_run?: boolean
}

export async function prune(real: string, { recurse, older_than, dry_run }: PruneOptions) {
  refuseRoot(real)
  const deleted: string[] = []
  const errors: [path: string, cause: string][] = []
  const newestMs = older_than ? Date.now() - older_than * 86_400_000 : Infinity

  /** True if the entry is gone. */
  async function visit(parent: HeldDirectory, name: string): Promise<boolean> {
    const path = readable(join(parent.path, name))
    // The age is taken first, since removing what is in a directory makes it new.
    const found = await parent.enter(name, async (directory) => {
      let isEmpty = true
      for (const each of await directory.names()) if (!recurse || !(await visit(directory, each))) isEmpty = false
      return { isEmpty, isOld: directory.stats.mtimeMs < newestMs }
    })
    if (!found?.isOld) return false
    let cause = found.isEmpty ? undefined : 'The directory is not empty'
    if (found.isEmpty && !dry_run)
      cause = await rmdir(parent.at(name)).then(
        () => undefined,
        (error) => messageOf(error).replace(/, rmdir .*/s, ''),
      )
    if (cause) errors.push([path, cause])
    else deleted.push(path)
    return !cause
  }

  await atEntry(real, visit)
  return { deleted: deleted.sort(), errors }
}
