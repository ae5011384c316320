// What the states that edit a file in place share.
import { existsSync } from 'node:fs'
import { MusterError } from '../../../base/errors.ts'
import { type EditOptions, editText, revise } from '../../../modules/file/edit-text.ts'
import { changeLines } from '../../../modules/file/line-ends.ts'
import { realPath, realPlace } from '../../../os/files/real-path.ts'
import { isTruthy } from '../../../value/truth.ts'
import type { StateContext } from '../../declare.ts'
import { blocked, type Plan, reportingChange, unchanged } from '../../plan.ts'
import { outcome } from '../../result.ts'
import { ensureParent } from './attributes.ts'
import { hashOf } from './content.ts'
import { type PathState, parentDifferences, pathDifference, stateAt } from './difference.ts'
import { shownDiff } from './install.ts'

export interface Edit extends Omit<EditOptions, 'dry_run'> {
  name: string
  makedirs?: boolean
  show_changes?: boolean
  ignore_if_missing?: boolean
  /** Whether an edit that a second run would add to still reaches a fixed point. */
  converges?: (after: string, before: string) => boolean
  /** Replaces the usual comment for a file that is right, or that was edited. */
  wording?: (isEdited: boolean) => string | false
}

/** With one of these, the state's author is responsible for keeping an edit from being made twice. */
const GUARDS = ['unless', 'onlyif', 'creates', 'onchanges', 'onchanges_any', 'onfail', 'onfail_any', 'prereq']

/** Fails if each run would change the file again. The action edits the file as it is by then. */
export async function editFile(
  options: Edit,
  { chunk }: StateContext,
  change: (text: string) => string,
): Promise<Plan> {
  const { name } = options
  const isMissing = !existsSync(name)
  if (isMissing && options.ignore_if_missing) return unchanged(`File ${name} is not there`)
  if (isMissing && !options.create)
    return blocked(`File ${name} is not there yet, and would be edited`, `File ${name} is not there.`)
  const settling = (before: string) => {
    const after = change(before)
    if (after === before || GUARDS.some((key) => isTruthy(chunk.args.get(key)))) return after
    if (change(after) === after || options.converges?.(after, before)) return after
    throw new MusterError(
      'failed',
      `Each run would change ${name} again, so it is left as it is. Make the edit pass over its own result, or guard the state with unless.`,
    )
  }
  const comment = (isEdited: boolean) =>
    options.wording?.(isEdited) || `File ${name} ${isEdited ? 'updated' : 'is in the correct state'}`
  const changes = (diff: string) => (diff === '' ? {} : { diff: shownDiff(diff, options.show_changes) })

  const revision = await revise(name, { ...options, dry_run: true }, settling)
  if (!revision) return unchanged(comment(false))
  const real = await realPath(name)
  const old: PathState | null = revision.before && { type: 'file', sha256: await hashOf(revision.before) }
  const backup = old && options.backup && (await realPlace(name + options.backup))
  const differences = [
    ...(await parentDifferences(real, options.makedirs === true)),
    ...(backup ? [pathDifference(backup, await stateAt(backup), old)] : []),
    pathDifference(real, old, { type: 'file', sha256: await hashOf(revision.after) }),
  ]
  return reportingChange(differences, `File ${name} would be updated`, changes(revision.diff), async () => {
    if (isMissing) await ensureParent(name, options.makedirs === true, {})
    const diff = await editText(name, { ...options, dry_run: false }, settling)
    return outcome(true, comment(diff !== ''), changes(diff))
  })
}

export function editLines(options: Edit, context: StateContext, change: (lines: string[]) => string[]): Promise<Plan> {
  return editFile(options, context, (old) => changeLines(old, change))
}
