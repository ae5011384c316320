import { existsSync } from 'node:fs'
import { stat } from 'node:fs/promises'
import { MusterError, nullIfMissing } from '../../../base/errors.ts'
import { flag, integer, number, octal, text } from '../../../functions/params.ts'
import { refuseRoot, removeTree } from '../../../modules/file/move-tree.ts'
import { prune } from '../../../modules/file/prune.ts'
import { look, realPath, realPlace } from '../../../os/files/real-path.ts'
import { declareState } from '../../declare.ts'
import { blocked, change, failed, reportingChange, unchanged } from '../../plan.ts'
import { outcome } from '../../result.ts'
import {
  ensureParent,
  name,
  ownerParams,
  WINDOWS_ARGUMENTS,
  wantedAttributes,
  windowsParams,
  withPrimaryGroup,
} from './attributes.ts'
import { parentDifferences, pathDifference, stateAt } from './difference.ts'
import { planLink } from './link.ts'

const no = flag().default(false)

export const absent = declareState({
  name: 'file.absent',
  help: 'Remove a file, a link, or a directory with all in it.',
  params: { name },
  async plan({ name }) {
    refuseRoot(name)
    if (!(await look(name))) return unchanged(`${name} is not present`)
    const real = await realPlace(name)
    return change(pathDifference(real, await stateAt(real), null), [name, 'removed'], { removed: name }, () =>
      removeTree(real),
    )
  },
})

export const pruned = declareState({
  name: 'file.pruned',
  help: 'Remove an empty directory, and with recurse those in it. ignore_errors passes over those that are not empty.',
  params: { name, recurse: no, ignore_errors: no, older_than: integer().optional() },
  async plan({ name, ignore_errors, older_than, ...args }) {
    const found = await look(name)
    if (found?.isSymbolicLink()) throw new MusterError('failed', `${name} is a link, and is not followed.`)
    if (!found?.isDirectory()) return unchanged(`Directory ${name} is not present`)
    const recurse = args.recurse || ignore_errors
    const real = await realPlace(name)
    const { deleted, errors } = await prune(real, { recurse, older_than, dry_run: true })
    const failure = `Failed to remove directory ${name}`
    const idle = `Directory ${name} has nothing to remove`
    const apply = async () => {
      const done = await prune(real, { recurse, older_than })
      if (done.errors.length > 0 && !ignore_errors) return outcome(false, failure, done)
      if (done.deleted.length === 0) return outcome(true, idle)
      if (recurse)
        return outcome(true, `Recursively removed empty directories under ${name}`, { deleted: done.deleted })
      return outcome(true, `Removed directory ${name}`, { deleted: name })
    }
    const differences = deleted.map((path) => pathDifference(path, { type: 'directory' }, null))
    // An earlier state may remove what is in the directory.
    if (errors.length > 0 && !ignore_errors) {
      const comment = `Directory ${name} is not empty yet`
      if (deleted.length === 0) return blocked(comment, failure, { deleted, errors })
      return reportingChange(differences, comment, { deleted, errors }, apply)
    }
    if (deleted.length === 0) return unchanged(idle)
    const changes = { deleted: recurse ? deleted : name }
    return reportingChange(differences, `Empty directories at ${name} would be removed`, changes, apply)
  },
})

const presence = (fun: string, wanted: boolean) =>
  declareState({
    name: `file.${fun}`,
    help: `Fail if a path ${wanted ? 'is missing' : 'exists'}.`,
    params: { name },
    plan({ name }) {
      const isThere = existsSync(name)
      return (isThere === wanted ? unchanged : failed)(
        `Specified path ${name} ${isThere ? 'exists' : 'does not exist'}`,
      )
    },
  })

export const exists = presence('exists', true)
export const missing = presence('missing', false)

export const symlink = declareState({
  name: 'file.symlink',
  help: 'Make a symbolic link. force or backupname makes way for it.',
  params: {
    name,
    target: text(),
    force: no,
    backupname: text().optional(),
    makedirs: no,
    ...ownerParams,
    mode: octal().optional(),
    atomic: no,
    disallow_copy_and_unlink: no,
    ...windowsParams,
  },
  unsupported: `inherit_user_and_group ${WINDOWS_ARGUMENTS}`,
  async plan(args, context) {
    const wanted = await wantedAttributes(await withPrimaryGroup(args, context), args.mode, context)
    return planLink(args, wanted, context.session.host.signal)
  },
})

export const touch = declareState({
  name: 'file.touch',
  help: 'Make a file if it is missing, and set its times.',
  params: { name, atime: number().optional(), mtime: number().optional(), makedirs: no },
  async plan({ name, atime, mtime, makedirs }, context) {
    const old = await stat(name).catch(nullIfMissing)
    const isAt = (ms: number, wanted?: number) => wanted !== undefined && Math.abs(ms - wanted * 1000) < 1
    if (old && isAt(old.atimeMs, atime) && isAt(old.mtimeMs, mtime)) return unchanged(`${name} has these times`)
    const real = await realPath(name)
    const before = await stateAt(real)
    const difference = pathDifference(real, before, { type: 'file', ...before, mtimeMs: mtime && mtime * 1000 })
    const differences = [...(await parentDifferences(real, makedirs)), difference]
    return change(differences, [name, 'touched'], { [old ? 'touched' : 'new']: name }, async () => {
      await ensureParent(real, makedirs, {})
      await context.session.call('file.touch', [name, atime, mtime])
    })
  },
})
