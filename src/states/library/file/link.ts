import { lchown, symlink } from 'node:fs/promises'
import { dirname, isAbsolute, join, normalize, resolve, sep } from 'node:path'
import { MusterError } from '../../../base/errors.ts'
import { moveTree, putInPlace, refuseOverlap } from '../../../modules/file/move-tree.ts'
import { atEntry, draftName } from '../../../os/files/held-directory.ts'
import { isWithin, linkTarget, look, realPath, realPlace } from '../../../os/files/real-path.ts'
import { change, type Plan, reportingChange, unchanged } from '../../plan.ts'
import { outcome } from '../../result.ts'
import { type Attributes, drift, ensureParent, setAttributes } from './attributes.ts'
import { owned, ownershipDifference, parentDifferences, pathDifference, stateAt } from './difference.ts'

interface WantedLink {
  name: string
  /** The real path of `name`. */
  real?: string
  /** Nothing will be at `name` by the time of the action, whatever is now. */
  isVacant?: boolean
  target: string
  force: boolean
  /** Replaces a file without `force`, but no directory. */
  atomic?: boolean
  backupname?: string
  disallow_copy_and_unlink?: boolean
  makedirs: boolean
}

const plain = (target: string) => (target.includes('..') ? target : normalize(target)).replace(/(?<=.)\/+$/, '')

/** The path to which whatever is in the link's way is moved. Throws if it cannot go there. */
export async function backupPlace(real: string, backupname: string, force: boolean): Promise<string> {
  const backup = await realPlace(resolve(dirname(real), backupname))
  refuseOverlap(real, backup)
  if (!force && (await look(backup))) throw new MusterError('failed', `${backup} exists. Replace it with force: True.`)
  return backup
}

/** Whether a link at `link` with this target leads to `real`, or into it. */
export async function leadsInto(link: string, target: string, real: string): Promise<boolean> {
  const path = isAbsolute(target) ? target : dirname(link) + sep + target
  const ends = [realPlace, realPath].map((find) => find(path).catch(() => join(path)))
  return (await Promise.all(ends)).some((end) => isWithin(end, real))
}

export async function planLink(link: WantedLink, wanted: Attributes, signal: AbortSignal): Promise<Plan> {
  const { name, target, force, backupname } = link
  const old = link.isVacant ? null : await look(link.real ?? name)
  const isRight = old?.isSymbolicLink() && plain(await linkTarget(link.real ?? name)) === plain(target)
  const changes = drift(old, wanted)
  if (isRight && Object.keys(changes).length === 0) return unchanged(`Symlink ${name} points to ${target}`)
  const real = link.real ?? (await realPlace(name))
  if (old && isRight)
    return change(ownershipDifference(real, old, wanted), [`Symlink ${name}`, 'updated'], changes, () =>
      setAttributes(real, wanted),
    )

  const obstacle = old?.isSymbolicLink() ? null : old
  if (obstacle && !force && !backupname && !(link.atomic && !obstacle.isDirectory()))
    throw new MusterError('failed', `${name} is there, and is no link. Replace it with force: True.`)
  if (obstacle && (await leadsInto(real, target, real)))
    throw new MusterError('usage', `The target ${target} would go with ${name}, which the link replaces.`)
  const backup = obstacle && backupname ? await backupPlace(real, backupname, force) : null
  if (backup && link.disallow_copy_and_unlink && (await look(dirname(backup)))?.dev !== obstacle?.dev)
    throw new MusterError(
      'failed',
      `${backup} is not on the file system of ${name}, and disallow_copy_and_unlink is set.`,
    )

  const replaced = old && (await stateAt(real))
  const differences = [
    ...(await parentDifferences(real, link.makedirs)),
    ...(backup ? [pathDifference(backup, await stateAt(backup), replaced)] : []),
    pathDifference(real, replaced, owned({ type: 'link', target }, wanted)),
  ]
  return reportingChange(differences, `Symlink ${name} -> ${target} would be created`, { new: name }, async () => {
    await ensureParent(real, link.makedirs, wanted)
    // Renamed into place, so that there is no moment without a link.
    await atEntry(real, async (directory, own) => {
      const draft = draftName()
      try {
        await symlink(target, directory.at(draft))
        if ((wanted.uid ?? wanted.gid) !== undefined)
          await lchown(directory.at(draft), wanted.uid ?? -1, wanted.gid ?? -1)
        if (backup) await moveTree(real, backup, { force, signal })
        await putInPlace([directory, draft], [directory, own])
      } finally {
        await directory.remove(draft)
      }
    })
    return outcome(true, `Created new symlink ${name} -> ${target}`, { new: name })
  })
}
