// Node's own recursive mkdir never ends where a directory exists and takes no new entry, as in /proc.
import { existsSync, mkdirSync } from 'node:fs'
import { mkdir, stat } from 'node:fs/promises'
import { dirname } from 'node:path'
import { codeOf } from '../../base/errors.ts'

/** Follows a link. False also for a path that cannot be looked at. */
export async function isDirectory(path: string): Promise<boolean> {
  return (await stat(path).catch(() => null))?.isDirectory() === true
}

/** As `mkdir -p`. Gives the topmost directory that it made, if it made any. */
export async function makeDirectories(path: string, mode?: number): Promise<string | undefined> {
  const make = () =>
    mkdir(path, { mode }).then(
      () => path,
      async (error) => ((await isDirectory(path)) ? undefined : Promise.reject(error)),
    )
  return make().catch(async (error) => {
    if (codeOf(error) !== 'ENOENT' || dirname(path) === path) throw error
    const [above, own] = [await makeDirectories(dirname(path), mode), await make()]
    return above ?? own
  })
}

export function makeDirectoriesSync(path: string): void {
  if (existsSync(path)) return
  if (dirname(path) !== path) makeDirectoriesSync(dirname(path))
  mkdirSync(path)
}
