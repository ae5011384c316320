// Reads a text file, changes it and puts it back. Bytes that are not UTF-8 come through unchanged.
import { isUtf8 } from 'node:buffer'
import { createReadStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { buffer } from 'node:stream/consumers'
import { codeOf, MusterError } from '../../core/errors.ts'
import { limits } from '../../core/limits.ts'
import { withinTime } from '../../core/time-limit.ts'
import { oneAtATime } from '../host/one-at-a-time.ts'
import { replaceFile } from '../host/replace-file.ts'

/** A file's size is no guide under /proc, so this counts what it reads. */
export async function readBounded(path: string, maxBytes: number, signal?: AbortSignal): Promise<Buffer> {
  // Opening one would hold a thread of the agent's small pool until a writer came.
  if ((await stat(path)).isFIFO()) throw new MusterError('failed', `${path} is a named pipe, not a file.`)
  const content = await buffer(createReadStream(path, { end: maxBytes, signal }))
  if (content.length > maxBytes)
    throw new MusterError('failed', `${path} is larger than the limit of ${maxBytes} bytes.`)
  return content
}

/** Each stray byte becomes a lone surrogate, as in Python's `surrogateescape`. */
export async function readText(path: string): Promise<string> {
  const content = await readBounded(path, limits.editedFileMaxBytes)
  if (isUtf8(content)) return content.toString()
  return content.toString('latin1').replace(/[\x80-\xff]+/g, (run) => {
    const bytes = Buffer.from(run, 'latin1')
    return isUtf8(bytes) ? bytes.toString() : Array.from(bytes, (byte) => String.fromCharCode(0xdc00 + byte)).join('')
  })
}

function toBytes(text: string): Buffer {
  const parts = text.split(/([\udc80-\udcff])/u)
  return Buffer.concat(
    parts.map((part, index) => (index % 2 ? Buffer.of(part.charCodeAt(0) - 0xdc00) : Buffer.from(part))),
  )
}

export function bounded<T>(work: () => T): T {
  return withinTime(limits.regexMaxMs, 'The pattern took too long on this file. Simplify it.', work)
}

export interface EditOptions {
  /** The ending of a copy of the old content, kept beside the file. */
  backup?: string
  dry_run?: boolean
  create?: boolean
}

/** Gives the unified diff, which is empty if nothing changed. */
export function editText(path: string, options: EditOptions, change: (text: string) => string): Promise<string> {
  return oneAtATime(`file ${path}`, async () => {
    const before = await readText(path).catch((error) =>
      options.create && codeOf(error) === 'ENOENT' ? null : Promise.reject(error),
    )
    const after = bounded(() => change(before ?? ''))
    if (after === before) return ''
    if (!options.dry_run) {
      if (options.backup && before !== null) await replaceFile(path + options.backup, toBytes(before), await stat(path))
      await replaceFile(path, toBytes(after))
    }
    return unifiedDiff(before ?? '', after)
  })
}

export async function unifiedDiff(before: string, after: string): Promise<string> {
  const { structuredPatch } = await import('diff')
  const patch = structuredPatch('', '', before, after, '', '', { context: 3, timeout: limits.regexMaxMs })
  if (!patch) return 'The change is too large to show.'
  const range = (start: number, count: number) => (count === 1 ? start : `${count === 0 ? start - 1 : start},${count}`)
  const hunks = patch.hunks.flatMap((hunk) => [
    `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@`,
    ...hunk.lines,
  ])
  return hunks.length > 0 ? `--- \n+++ \n${hunks.join('\n')}\n` : ''
}
