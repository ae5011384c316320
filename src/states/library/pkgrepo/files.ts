// The files that list a host's package sources.
import { readdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { nullIfMissing } from '../../../base/errors.ts'
import { str } from '../../../value/python-text.ts'
import type { Dict } from '../../../value/value.ts'
import type { StateContext } from '../../declare.ts'
import { type Plan, reportingChange, steps, unchanged } from '../../plan.ts'
import { combine, outcome } from '../../result.ts'
import { editLines } from '../file/edit-file.ts'
import { readLines } from '../text-file.ts'

export async function filesIn(directory: string, ...endings: string[]): Promise<string[]> {
  const names = (await readdir(directory).catch(nullIfMissing)) ?? []
  return names
    .filter((name) => endings.some((ending) => name.endsWith(ending)))
    .sort()
    .map((name) => join(directory, name))
}

/** Deletes a file of a `.d` directory if the edit leaves it blank. */
export async function editSources(name: string, context: StateContext, edit: (lines: string[]) => string[]) {
  const plan = await editLines({ name, create: true, makedirs: true }, context, edit)
  const isBlank = (lines: string[]) => lines.every((line) => line.trim() === '')
  if (plan.kind !== 'change' || !/\.d\/[^/]+$/.test(name) || !isBlank(edit(await readLines(name)))) return plan
  const differences = plan.differences.map((each) => ({ ...each, new: null }))
  return reportingChange(differences, plan.comment, plan.changes, async () => {
    const result = await plan.apply()
    if (isBlank(await readLines(name))) await rm(name)
    return result
  })
}

/** One plan for the edits of several files. Their diffs are joined. */
export function combined(plans: Plan[], ifNone: string): Plan {
  if (plans.every(({ kind }) => kind === 'unchanged')) return unchanged(ifNone)
  return steps(plans, (results) => {
    const edits = results.filter(({ changes }) => changes.size > 0)
    const changes: Dict = new Map()
    for (const [key, value] of edits.flatMap((each) => [...each.changes]))
      changes.set(key, [changes.get(key) ?? [], value].flat().map(str).join('\n'))
    return edits.length > 0 ? { ...combine(edits), changes } : outcome(true, ifNone)
  })
}
