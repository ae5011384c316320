import { existsSync } from 'node:fs'
import { stat } from 'node:fs/promises'
import { MusterError, nullIfMissing } from '../../../base/errors.ts'
import { flag, integer, number, octal, text } from '../../../functions/params.ts'
import { refuseRoot, removeTree } from '../../../modules/file/move-tree.ts'
import { prune } from '../../../modules/file/prune.ts'
import { look, realPath, realPlace } from '../../../os/files/real-path.ts'
import { change, declareState, outcome, unchanged } from '../../declare.ts'
import {
  ensureParent,
  name,
  ownerParams,
  WINDOWS_ARGUMENTS,
  wantedAttributes,
  windowsParams,
  withPrimaryGroup,
} from './attributes.ts'
import { placeLink } from './link.ts'

const no = flag().default(false)

export const absent = declareState({
  name: 'file.absent',
  help: 'Remove a file, a link, or a directory with all in it.',
  params: { name },
  async run({ name }, context) {
    refuseRoot(name)
    if (!(await look(name))) return unchanged(`${name} is not present`)
    const real = await realPlace(name)
    return change(context, [name, 'removed'], { removed: name }, () => removeTree(real))
  },
})

export const pruned = declareState({
  name: 'file.pruned',
  help: 'Remove an empty directory, and with recurse those in it. ignore_errors passes over those that are not empty.',
  params: { name, recurse: no, ignore_errors: no, older_than: integer().optional() },
  async run({ name, ignore_errors, older_than, ...args }, { test }) {
    const found = await look(name)
    if (found?.isSymbolicLink()) throw new MusterError('failed', `${name} is a link, and is not followed.`)
    if (!found?.isDirectory()) return unchanged(`Directory ${name} is not present`)
    const recurse = args.recurse || ignore_errors
    const { deleted, errors } = await prune(await realPlace(name), { recurse, older_than, dry_run: test })
    if (errors.length > 0 && !ignore_errors) {
      // In a test run, what is in it may be for an earlier state to remove.
      if (test) return outcome(null, `Directory ${name} is not empty yet`, { deleted, errors })
      return outcome(false, `Failed to remove directory ${name}`, { deleted, errors })
    }
    if (deleted.length === 0) return unchanged(`Directory ${name} has nothing to remove`)
    const changes = { deleted: recurse ? deleted : name }
    if (test) return outcome(null, `Empty directories at ${name} would be removed`, changes)
    return outcome(
      true,
      `${recurse ? 'Recursively removed empty directories under' : 'Removed directory'} ${name}`,
      changes,
    )
  },
})

const presence = (fun: string, wanted: boolean) =>
  declareState({
    name: `file.${fun}`,
    help: `Fail if a path ${wanted ? 'is missing' : 'exists'}.`,
    params: { name },
    run: ({ name }) =>
      outcome(existsSync(name) === wanted, `Specified path ${name} ${existsSync(name) ? 'exists' : 'does not exist'}`),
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
  async run(args, context) {
    const wanted = await wantedAttributes(await withPrimaryGroup(args, context), args.mode, context)
    return placeLink(args, wanted, context)
  },
})

export const touch = declareState({
  name: 'file.touch',
  help: 'Make a file if it is missing, and set its times.',
  params: { name, atime: number().optional(), mtime: number().optional(), makedirs: no },
  async run({ name, atime, mtime, makedirs }, context) {
    const old = await stat(name).catch(nullIfMissing)
    const isAt = (ms: number, wanted?: number) => wanted !== undefined && Math.abs(ms - wanted * 1000) < 1
    if (old && isAt(old.atimeMs, atime) && isAt(old.mtimeMs, mtime)) return unchanged(`${name} has these times`)
    const real = await realPath(name)
    return change(context, [name, 'touched'], { [old ? 'touched' : 'new']: name }, async () => {
      await ensureParent(real, makedirs, {})
      await context.session.call('file.touch', [name, atime, mtime])
    })
  },
})
