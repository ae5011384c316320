// Finds the changes to a unit's files that NeedDaemonReload misses: it looks only where systemd found files before.
import { readdir, realpath } from 'node:fs/promises'
import { basename, join } from 'node:path'

const LOCAL = '/etc/systemd/system'
const OTHERS = ['/run', '/usr/local/lib', '/usr/lib', '/lib'].map((root) => `${root}/systemd/system`)

async function dropInsOf(directory: string, unit: string): Promise<string[]> {
  const folder = join(directory, `${unit}.d`)
  const names = await readdir(folder).catch(() => [])
  return names.filter((name) => /^[^.].*\.conf$/.test(name)).map((name) => join(folder, name))
}

/** Whether a loaded unit has a new drop-in, or a new file in /etc that overrides its own. Takes `systemctl show`'s properties. */
export async function hasUnreadFiles(properties: Map<string, string>): Promise<boolean> {
  const [id = '', fragment = '', dropIns = ''] = ['Id', 'FragmentPath', 'DropInPaths'].map((key) => properties.get(key))
  // systemctl quotes the paths of a name with escapes, so those cannot be compared.
  if (id === '' || id.includes('\\')) return false
  const resolved = (path: string) => realpath(path).catch(() => null)
  const override = await resolved(join(LOCAL, id))
  if (override && override !== (await resolved(fragment))) return true

  const read = dropIns.split(' ')
  if ((await dropInsOf(LOCAL, id)).some((path) => !read.includes(path))) return true
  // Of several drop-ins with one name, only the first is read.
  const units = [id, id.replace(/@.*\./, '@.')]
  const all = await Promise.all([LOCAL, ...OTHERS].flatMap((each) => units.map((unit) => dropInsOf(each, unit))))
  return all.flat().some((path) => !read.some((each) => basename(each) === basename(path)))
}
