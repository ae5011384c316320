// What the states that edit a file in place share.
import { existsSync } from 'node:fs'
import { MusterError } from '../../../base/errors.ts'
import { type EditOptions, editText } from '../../../modules/file/edit-text.ts'
import { changeLines } from '../../../modules/file/line-ends.ts'
import { isTruthy } from '../../../value/truth.ts'
import { outcome, type StateContext, type StateResult, unchanged } from '../../declare.ts'
import { ensureParent } from './attributes.ts'
import { shownDiff } from './install.ts'

export interface Edit extends Omit<EditOptions, 'dry_run'> {
  name: string
  makedirs?: boolean
  show_changes?: boolean
  ignore_if_missing?: boolean
  /** Whether a change that a second run would add to still comes to an end. */
  converges?: (after: string, before: string) => boolean
}

/** With one of these, it is the state's author who keeps an edit from being made twice. */
const GUARDS = ['unless', 'onlyif', 'creates', 'onchanges', 'onchanges_any', 'onfail', 'onfail_any', 'prereq']

/** Fails, with the file as it was, if each run would change it again. */
export async function editFile(
  options: Edit,
  context: StateContext,
  change: (text: string) => string,
): Promise<StateResult> {
  const { name } = options
  const { test, chunk } = context
  const isMissing = !existsSync(name)
  if (isMissing && options.ignore_if_missing) return unchanged(`File ${name} is not there`)
  if (isMissing && !options.create && test) return outcome(null, `File ${name} is not there yet, and would be edited`)
  if (isMissing && !options.create) throw new MusterError('failed', `File ${name} is not there.`)
  const settling = (before: string) => {
    const after = change(before)
    if (after === before || GUARDS.some((key) => isTruthy(chunk.args.get(key)))) return after
    if (change(after) === after || options.converges?.(after, before)) return after
    throw new MusterError(
      'failed',
      `Each run would change ${name} again, so it is left as it is. Make the edit pass over its own result, or guard the state with unless.`,
    )
  }
  if (isMissing && !test) {
    await editText(name, { ...options, dry_run: true }, settling)
    await ensureParent(name, options.makedirs === true, {})
  }
  const diff = await editText(name, { ...options, dry_run: test }, settling)
  if (diff === '') return unchanged(`File ${name} is in the correct state`)
  const changes = { diff: shownDiff(diff, options.show_changes) }
  return outcome(test ? null : true, `File ${name} ${test ? 'would be ' : ''}updated`, changes)
}

export function editLines(
  options: Edit,
  context: StateContext,
  change: (lines: string[]) => string[],
): Promise<StateResult> {
  return editFile(options, context, (old) => changeLines(old, change))
}
