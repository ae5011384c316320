// What the states that edit a file in place share.
import { existsSync } from 'node:fs'
import { MusterError } from '../../../core/errors.ts'
import { type EditOptions, editText } from '../../../modules/file/edit-text.ts'
import { changeLines } from '../../../modules/file/line-edit.ts'
import { outcome, type StateContext, type StateResult, unchanged } from '../../declare.ts'
import { ensureParent } from './attributes.ts'
import { shownDiff } from './install.ts'

export interface Edit extends Omit<EditOptions, 'dry_run'> {
  name: string
  makedirs?: boolean
  show_changes?: boolean
  ignore_if_missing?: boolean
}

/** `edit` gives the diff, and in a test run changes nothing. */
export async function reportEdit(
  options: Edit,
  { test }: StateContext,
  edit: () => Promise<string>,
): Promise<StateResult> {
  const { name } = options
  if (!existsSync(name)) {
    if (options.ignore_if_missing) return unchanged(`File ${name} is not there`)
    if (!options.create && test) return outcome(null, `File ${name} is not there yet, and would be edited`)
    if (!options.create) throw new MusterError('failed', `File ${name} is not there.`)
    if (!test) await ensureParent(name, options.makedirs === true, {})
  }
  const diff = await edit()
  if (diff === '') return unchanged(`File ${name} is in the correct state`)
  const changes = { diff: shownDiff(diff, options.show_changes) }
  return outcome(test ? null : true, `File ${name} ${test ? 'would be ' : ''}updated`, changes)
}

export function editLines(
  options: Edit,
  context: StateContext,
  change: (lines: string[]) => string[],
): Promise<StateResult> {
  return reportEdit(options, context, () =>
    editText(options.name, { ...options, dry_run: context.test }, (old) => changeLines(old, change)),
  )
}
