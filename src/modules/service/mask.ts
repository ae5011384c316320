import { lstat, readlink } from 'node:fs/promises'
import { nullIfMissing } from '../../base/errors.ts'

const UNIT_TYPE = /\.(service|socket|timer|target|path|mount|automount|swap|slice|scope|device)$/

/** Reads the files, since a unit can have both kinds of mask, and systemctl names only one. */
export async function isMasked(name: string, runtime: boolean): Promise<boolean> {
  const path = `/${runtime ? 'run' : 'etc'}/systemd/system/${UNIT_TYPE.test(name) ? name : `${name}.service`}`
  const stats = await lstat(path).catch(nullIfMissing)
  if (stats?.isSymbolicLink()) return (await readlink(path)) === '/dev/null'
  return stats?.isFile() === true && stats.size === 0
}
