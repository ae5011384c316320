import { existsSync, statSync } from 'node:fs'
import { expandGlob } from '../os/files/walk.ts'

/** The files that an absolute glob matches, in order. A wildcard does not match a leading dot. */
export async function filesMatching(pattern: string): Promise<string[]> {
  return (await expandGlob(pattern)).filter((file) => existsSync(file) && statSync(file).isFile()).sort()
}
