// Makes one file hold some content, with an owner and a mode.
import type { Stats } from 'node:fs'
import { stat } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { MusterError, nullIfMissing } from '../../../base/errors.ts'
import { limits } from '../../../base/limits.ts'
import { param } from '../../../functions/params.ts'
import { unifiedDiff } from '../../../modules/file/edit-text.ts'
import { makeDirectories } from '../../../os/files/directories.ts'
import { decodeRaw, readable } from '../../../os/files/raw-bytes.ts'
import { look, realPath, realPlace } from '../../../os/files/real-path.ts'
import { replaceAt, replaceFile } from '../../../os/files/replace-file.ts'
import { str } from '../../../value/python-text.ts'
import { isDict, type Value } from '../../../value/value.ts'
import type { StateContext } from '../../declare.ts'
import { change, type Plan, reportingChange, unchanged } from '../../plan.ts'
import { outcome } from '../../result.ts'
import { type Attributes, drift, ensureParent, noteLostSetId, searchable, setAttributes } from './attributes.ts'
import { bytesOf, type Content, holds, sizeOf, streamed } from './content.ts'
import {
  digestOf,
  owned,
  ownershipDifference,
  type PathState,
  parentDifferences,
  pathDifference,
  stateAt,
  stateOf,
} from './difference.ts'
import { withPrivateCopy } from './source.ts'

export const backupParam = param('minion', true, (value) =>
  value === 'minion' ? value : value ? undefined : '',
).default('')

export interface InstallOptions {
  name: string
  makedirs: boolean
  dir_mode?: number
  show_changes?: boolean
  follow_symlinks?: boolean
  /** The real path of `name`. If it is given, no link is followed. */
  real?: string
  /** Nothing will be at `name` by the time of the action, whatever is now. */
  isVacant?: boolean
  backup?: string
  check_cmd?: Value[]
  tmp_dir?: string
  tmp_ext?: string
}

/** The file at `name`, or with `follows` the one that it links to. Null if there is none. */
export async function existingFile(name: string, follows = true): Promise<Stats | null> {
  const stats = await (follows ? stat(name).catch(nullIfMissing) : look(name))
  if (stats?.isDirectory()) throw new MusterError('failed', `${name} is a directory.`)
  return stats
}

/** With null for `content`, a file that exists keeps its content. */
export async function planFile(
  content: Content | null,
  wanted: Attributes,
  options: InstallOptions,
  context: StateContext,
): Promise<Plan> {
  const { name } = options
  const follows = options.follow_symlinks !== false && !options.real
  const found = options.isVacant ? null : await existingFile(options.real ?? name, follows)
  if (content && (found?.isFIFO() || found?.isSocket()))
    throw new MusterError('failed', `${name} is a pipe or a socket, not a file.`)
  const old = content && found?.isSymbolicLink() ? null : found
  const attributes = drift(old, wanted)
  const isRight = old && (content === null || (await holds(name, old.size, content)))
  if (isRight && Object.keys(attributes).length === 0) return unchanged(`File ${name} is in the correct state`)
  const real = options.real ?? (await (follows ? realPath : realPlace)(name))
  if (isRight) {
    noteLostSetId(name, old, wanted, context)
    const difference = ownershipDifference(real, old, wanted)
    return change(difference, [`File ${name}`, 'updated'], attributes, () => setAttributes(real, wanted))
  }

  const next = content ?? Buffer.alloc(0)
  const model: PathState = old ? stateOf(old) : { type: 'file' }
  const difference = pathDifference(
    real,
    old ? { ...model, sha256: await digestOf({ path: name }) } : found && (await stateAt(real)),
    { ...owned(model, wanted), sha256: await digestOf(next) },
  )
  const diff = old ? await describeChange({ path: name }, next, options.show_changes) : 'New file'
  const changes = { ...(content ? { diff } : { new: `file ${name} created` }), ...attributes }
  const write = async () => {
    if (options.check_cmd) await vet(next, options, context)
    await ensureParent(real, options.makedirs, { ...wanted, mode: options.dir_mode ?? searchable(wanted.mode) })
    if (old && options.backup) await keepBackup(name, old, context)
    await replaceAt(real, streamed(next), wanted)
  }
  if (old) return change(difference, [`File ${name}`, 'updated'], changes, write)
  const comment = `${content ? 'File' : 'Empty file'} ${name} would be created`
  const differences = [...(await parentDifferences(real, options.makedirs)), difference]
  return reportingChange(differences, comment, { newfile: name }, async () => {
    await write()
    return outcome(true, content ? `File ${name} created` : 'Empty file', changes)
  })
}

export function shownDiff(diff: string, isShown = true): string {
  if (!isShown) return '<show_changes=False>'
  return diff.length > limits.stateDiffMaxChars
    ? `${diff.slice(0, limits.stateDiffMaxChars)}\n[muster: cut here]`
    : diff
}

async function describeChange(before: Content, after: Content, isShown = true): Promise<string> {
  if (!isShown) return shownDiff('', false)
  if (Math.max(await sizeOf(before), await sizeOf(after)) > limits.editedFileMaxBytes) return 'Replace large file'
  const [old, next] = [await bytesOf(before), await bytesOf(after)]
  if ([old, next].some((bytes) => bytes.includes(0))) return 'Replace binary file'
  return shownDiff(readable(await unifiedDiff(decodeRaw(old), decodeRaw(next))))
}

/** Each command gets the path of a copy of the new content as its last word. */
function vet(content: Content, options: InstallOptions, { session }: StateContext): Promise<void> {
  const name = basename(options.name).replace(/[^\w.-]/g, '_') + (options.tmp_ext ?? '')
  return withPrivateCopy(content, name, options.tmp_dir, async (path) => {
    for (const command of options.check_cmd ?? []) {
      const done = await session.call('cmd.run_all', [`${str(command)} "${path}"`], { redirect_stderr: true })
      if (isDict(done) && done.get('retcode') !== 0n)
        throw new MusterError('failed', `check_cmd refused the new content.\n${str(done.get('stdout') ?? '')}`.trim())
    }
  })
}

async function keepBackup(name: string, old: Stats, { session }: StateContext): Promise<void> {
  const stamp = new Date().toISOString().replaceAll(':', '-')
  const copy = join(session.host.settings.dataDir, 'file_backup', `${name.replace(':', '')}_${stamp}`)
  await makeDirectories(dirname(copy), 0o700)
  await replaceFile(copy, streamed({ path: name }), { mode: old.mode & 0o777 })
}
