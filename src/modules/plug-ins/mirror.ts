// Keeps this host's copy of one kind of plug-in the same as the state tree's.
import { readdir, readFile, rm } from 'node:fs/promises'
import { basename, join, parse } from 'node:path'
import { oneAtATime } from '../../base/one-at-a-time.ts'
import type { Settings } from '../../config/settings.ts'
import { makeDirectories } from '../../os/files/directories.ts'
import { replaceFile } from '../../os/files/replace-file.ts'
import { type Kind, PLUG_IN_FILE, syncedDir } from './files.ts'

export interface PlugInSource {
  list(saltenv: string, folder: string): Promise<string[]>
  read(saltenv: string, path: string): Promise<Buffer>
}

/** By file name. A later environment wins. */
async function fetchAll(folder: string, environments: string[], source: PlugInSource): Promise<Map<string, Buffer>> {
  const files = new Map<string, Buffer>()
  for (const saltenv of environments) {
    for (const path of await source.list(saltenv, folder)) {
      const name = path.slice(folder.length + 1)
      if (PLUG_IN_FILE.test(name) && name === basename(name)) files.set(name, await source.read(saltenv, path))
    }
  }
  return files
}

/** `changed` lists what is new or different, as Salt does. `isAltered` also counts what was removed. */
export function mirror(kind: Kind, environments: string[], source: PlugInSource, settings: Settings) {
  const dir = syncedDir(settings, kind)
  return oneAtATime(`sync ${dir}`, async () => {
    const wanted = await fetchAll(`_${kind}`, environments, source)
    if (wanted.size > 0) await makeDirectories(dir, 0o700)
    const unwanted = (await readdir(dir).catch(() => [])).filter((name) => !wanted.has(name))
    for (const name of unwanted) await rm(join(dir, name), { recursive: true })
    const changed: string[] = []
    for (const [name, content] of wanted) {
      if ((await readFile(join(dir, name)).catch(() => null))?.equals(content)) continue
      await replaceFile(join(dir, name), content)
      changed.push(`${kind}.${parse(name).name}`)
    }
    return { changed: changed.sort(), isAltered: changed.length + unwanted.length > 0 }
  })
}
