// `mode: keep`: a file gets the permission bits of its source.
import { stat } from 'node:fs/promises'
import { MusterError } from '../../../base/errors.ts'
import { octal, param } from '../../../functions/params.ts'
import { isWebAddress } from '../../../modules/shared/source.ts'
import { parseSaltUrl } from '../../../protocol/files.ts'
import { str } from '../../../value/python-text.ts'
import { isDict, type Value } from '../../../value/value.ts'
import type { StateContext } from '../../declare.ts'
import { environmentOf, locate } from './source.ts'

const bits = octal()

export const modeOrKeep = () =>
  param<number | 'keep'>('an octal mode such as 644, or keep', true, (value) =>
    str(value).toLowerCase() === 'keep' ? 'keep' : bits.read(value)?.value,
  )

/** For `keep`, the mode of the first of the sources that exists. */
export async function wantedMode(mode: number | 'keep' | undefined, sources: Value[], context: StateContext) {
  if (mode !== 'keep') return mode
  const urls = sources.map((item) => str(isDict(item) ? ([...item.keys()][0] ?? null) : item))
  if (urls.length === 0 || urls.some(isWebAddress))
    throw new MusterError('usage', 'mode: keep needs a salt:// or a local source.')
  for (const url of urls) {
    const found = await modeOf(url, context)
    if (found !== null) return found
  }
  return undefined
}

async function modeOf(url: string, context: StateContext): Promise<number | null> {
  const inTree = parseSaltUrl(url, environmentOf(context))
  if (inTree) return context.session.tree.mode(inTree.saltenv, inTree.path)
  const path = await locate(url, context)
  return path === null ? null : (await stat(path)).mode & 0o7777
}
