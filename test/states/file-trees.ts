// Trees on disk, for the tests of the states that touch files.
import * as fs from 'node:fs'
import { join } from 'node:path'
import { decodeRaw, rawPath } from '../../src/os/files/raw-bytes.ts'

/** By path: all that a state could change, but for times. A file's content is shown as Latin-1. */
export function snapshot(root: string, path = ''): Record<string, string> {
  const own = rawPath(join(root, path))
  const stats = fs.lstatSync(own)
  const body = stats.isSymbolicLink()
    ? `-> ${fs.readlinkSync(own, 'latin1')}`
    : stats.isFile()
      ? fs.readFileSync(own, 'latin1')
      : ''
  const names = stats.isDirectory() ? fs.readdirSync(own, 'buffer').map(decodeRaw) : []
  const line = `${stats.mode.toString(8)} ${stats.uid}:${stats.gid} ${body}`
  return Object.assign({ [path]: line }, ...names.map((name) => snapshot(root, join(path, name))))
}

/** Every path below `root`, sorted. */
export const pathsIn = (root: string) => Object.keys(snapshot(root)).filter(Boolean).sort()
