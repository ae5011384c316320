import * as fs from 'node:fs/promises'
import { dirname, resolve } from 'node:path'
import { MusterError } from '../../../core/errors.ts'
import { draftOf } from '../../../modules/host/content.ts'
import { change, type StateContext, type StateResult, unchanged } from '../../declare.ts'
import { type Attributes, drift, ensureParent, look, setAttributes } from './attributes.ts'

interface WantedLink {
  name: string
  target: string
  force: boolean
  backupname?: string
  makedirs: boolean
}

/** `forceArgument` is the state's name for `force`. */
export async function placeLink(
  { name, target, force, backupname, makedirs }: WantedLink,
  wanted: Attributes,
  context: StateContext,
  forceArgument = 'force',
): Promise<StateResult> {
  const old = await look(name)
  if (
    old?.isSymbolicLink() &&
    (await fs.readlink(name)).replace(/(?<=.)\/+$/, '') === target.replace(/(?<=.)\/+$/, '')
  ) {
    const changes = drift(old, wanted)
    if (Object.keys(changes).length === 0) return unchanged(`Symlink ${name} points to ${target}`)
    return change(context, [`Symlink ${name}`, 'updated'], changes, () => setAttributes(name, wanted))
  }
  const isInTheWay = old !== null && !old.isSymbolicLink()
  if (isInTheWay && !force && !backupname)
    throw new MusterError('failed', `${name} is there, and is no link. Replace it with ${forceArgument}: True.`)
  return change(context, [`Symlink ${name} -> ${target}`, 'created'], { new: name }, async () => {
    await ensureParent(name, makedirs, wanted)
    if (isInTheWay && backupname) await moveAside(name, resolve(dirname(name), backupname), force)
    else if (old?.isDirectory()) await fs.rm(name, { recursive: true })
    // Renamed into place, so that there is no moment without a link.
    const draft = draftOf(name)
    await fs.symlink(target, draft)
    await fs.rename(draft, name)
    await setAttributes(name, wanted)
  })
}

async function moveAside(path: string, backup: string, force: boolean): Promise<void> {
  if (!force && (await look(backup))) throw new MusterError('failed', `${backup} exists. Replace it with force: True.`)
  await fs.rm(backup, { recursive: true, force: true })
  await fs.rename(path, backup)
}
