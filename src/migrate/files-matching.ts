import { existsSync, readdirSync, statSync } from 'node:fs'
import path from 'node:path'
import { fileNameTest, hasWildcard } from '../base/glob.ts'

/** The files that an absolute glob matches, in order. A wildcard does not match a leading dot. */
export function filesMatching(pattern: string): string[] {
  const { root } = path.parse(pattern)
  const step = (folders: string[], part: string) =>
    folders.flatMap((folder) => {
      if (!hasWildcard(part)) return path.join(folder, part)
      const names = existsSync(folder) && statSync(folder).isDirectory() ? readdirSync(folder) : []
      return names.filter(fileNameTest(part)).map((name) => path.join(folder, name))
    })
  const found = pattern.slice(root.length).split(path.sep).reduce(step, [root])
  return found.filter((file) => existsSync(file) && statSync(file).isFile()).sort()
}
