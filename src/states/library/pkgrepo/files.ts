// The files that list a host's package sources.
import { readdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { nullIfMissing } from '../../../base/errors.ts'
import { str } from '../../../value/python-text.ts'
import { outcome, type StateContext, type StateResult } from '../../declare.ts'
import { editLinesNow as editLines } from '../file/edit-file.ts'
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
  const result = await editLines({ name, create: true, makedirs: true }, context, edit)
  const isEdited = result.result && result.changes.size > 0
  if (isEdited && /\.d\/[^/]+$/.test(name) && (await readLines(name)).every((line) => line.trim() === ''))
    await rm(name)
  return result
}

/** One result for the edits of several files. */
export function combined(results: StateResult[], ifNone: string): StateResult {
  const edits = results.filter(({ changes }) => changes.size > 0)
  if (edits.length === 0) return outcome(true, ifNone)
  const all = new Map<string, string>()
  for (const [key, value] of edits.flatMap(({ changes }) => [...changes]))
    all.set(str(key), [all.get(str(key)) ?? [], str(value)].flat().join('\n'))
  return outcome(edits.every(({ result }) => result) || null, edits.map(({ comment }) => comment).join('\n'), all)
}
