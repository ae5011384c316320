// The directory of a checkout, and what was in it before.
import { readdir } from 'node:fs/promises'
import { isAbsolute, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { MusterError, nullIfMissing } from '../../../base/errors.ts'
import { refuseRoot, removeTree } from '../../../modules/file/move-tree.ts'
import { decodeRaw, rawPath } from '../../../os/files/raw-bytes.ts'
import { isWithin, look, realPath } from '../../../os/files/real-path.ts'
import type { Checkout } from './checkout.ts'

export async function isCheckout(git: Checkout): Promise<boolean> {
  const { target } = git.args
  if (!(await look(join(target, '.git')))) return false
  // Git ignores a damaged .git, and would work on the repository of a parent directory.
  if ((await git.run('rev-parse', '--show-cdup')) !== '')
    throw new MusterError('failed', `${join(target, '.git')} is not a repository. Mend it, or move it away.`)
  return true
}

/** The paths that a clone must remove. Throws unless it may. */
export async function inTheWay({ args: { name, target, force_clone } }: Checkout): Promise<string[]> {
  const real = await realPath(target)
  const names = (await readdir(rawPath(real), 'buffer').catch(nullIfMissing)) ?? []
  if (names.length === 0) return []
  if (!force_clone)
    throw new MusterError('failed', `${target} is not empty, and is no checkout. Replace it with force_clone: True.`)
  refuseRoot(real)
  const source = name.startsWith('file://') ? fileURLToPath(name) : name
  if (isAbsolute(source) && isWithin(await realPath(source), real))
    throw new MusterError('usage', `${source} lies within ${target}, so force_clone would delete it.`)
  return names.map((each) => join(real, decodeRaw(each)))
}

/** Makes the repository, and removes the `old` paths only once `fetch` has brought what replaces them. */
export async function cloneOver<T>(git: Checkout, old: string[], fetch: () => Promise<T>): Promise<T> {
  const { target } = git.args
  await git.anywhere('init', '--quiet', '--', target)
  const fetched = await fetch().catch(async (error) => {
    await removeTree(join(await realPath(target), '.git'))
    throw error
  })
  for (const path of old) await removeTree(path)
  return fetched
}
