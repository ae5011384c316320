// Reads a text file, changes it and puts it back. What the edit does not mean to change comes through byte for byte.

import { createReadStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { buffer } from 'node:stream/consumers'
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { oneAtATime } from '../../base/one-at-a-time.ts'
import { withinTime } from '../../base/time-limit.ts'
import { type HeldInode, holdPath, type Ownership } from '../../os/files/held-directory.ts'
import { decodeRaw, encodeRaw, readable } from '../../os/files/raw-bytes.ts'
import { look, realPath, realPlace } from '../../os/files/real-path.ts'
import { replaceAt, writeBackup } from '../../os/files/replace-file.ts'
import { restoreLineEnds, withLf } from './line-ends.ts'

/** A file's size is no guide under /proc, so this counts what it reads. */
export async function readBounded(path: string, maxBytes: number, signal?: AbortSignal): Promise<Buffer> {
  // Opening a named pipe would block a thread of the agent's small pool until a writer came.
  if ((await stat(path)).isFIFO()) throw new MusterError('failed', `${path} is a named pipe, not a file.`)
  const content = await buffer(createReadStream(path, { end: maxBytes, signal }))
  if (content.length > maxBytes)
    throw new MusterError('failed', `${path} is larger than the limit of ${maxBytes} bytes.`)
  return content
}

interface Encoding {
  /** The byte order mark, which stays at the start of the file and is no part of its text. */
  mark: Buffer
  decode(bytes: Buffer): string
  encode(text: string): Buffer
}

const PLAIN: Encoding = { mark: Buffer.of(), decode: decodeRaw, encode: encodeRaw }

const MARKED = {
  'utf-8': { ...PLAIN, mark: Buffer.of(0xef, 0xbb, 0xbf) },
  'utf-16le': {
    mark: Buffer.of(0xff, 0xfe),
    decode: (bytes) => bytes.toString('utf16le'),
    encode: (text) => Buffer.from(text, 'utf16le'),
  },
  'utf-16be': {
    mark: Buffer.of(0xfe, 0xff),
    decode: (bytes) => Buffer.from(bytes).swap16().toString('utf16le'),
    encode: (text) => Buffer.from(text, 'utf16le').swap16(),
  },
} satisfies Record<string, Encoding>

export function encodingOf(content: Buffer): Encoding {
  const name = getBOMEncoding(content)
  return name && (name === 'utf-8' || content.length % 2 === 0) ? MARKED[name] : PLAIN
}

export function textOf(content: Buffer): string {
  const { mark, decode } = encodingOf(content)
  return decode(content.subarray(mark.length))
}

export async function readText(path: string): Promise<string> {
  return textOf(await readBounded(path, limits.editedFileMaxBytes))
}

export function bounded<T>(work: () => T): T {
  return withinTime(limits.regexMaxMs, 'The pattern took too long on this file. Simplify it.', work)
}

export interface EditOptions {
  /** The suffix of a backup of the old content, which is kept beside the file. */
  backup?: string
  dry_run?: boolean
  /** A missing file is made, if need be with this owner and mode. */
  create?: boolean | Ownership
  /** `change` sees the real line ends. Otherwise it sees LF, and the file keeps its own. */
  seesLineEnds?: boolean
}

interface Revision {
  /** Null for a file that is new. */
  before: Buffer | null
  after: Buffer
  diff: string
}

/** Gives the unified diff, which is empty if nothing changed. */
export async function editText(path: string, options: EditOptions, change: (text: string) => string): Promise<string> {
  return (await revise(path, options, change))?.diff ?? ''
}

/** Null if nothing changed. */
export async function revise(path: string, options: EditOptions, change: (text: string) => string) {
  const real = await realPath(path)

  async function edit(file: HeldInode | null): Promise<Revision | null> {
    if (file?.stats.isDirectory()) throw new MusterError('failed', `${path} is a directory.`)
    const content = file ? await readBounded(file.address, limits.editedFileMaxBytes) : Buffer.of()
    const before = textOf(content)
    const seen = options.seesLineEnds ? before : withLf(before)
    const changed = bounded(() => change(seen))
    if (changed === seen && file) return null
    const after = options.seesLineEnds ? changed : await restoreLineEnds(before, changed)
    const { mark, encode } = encodingOf(content)
    const bytes = Buffer.concat([mark, encode(after)])
    if (!options.dry_run) {
      const ownership = !file && typeof options.create === 'object' ? options.create : {}
      if (options.backup && file) await writeBackup(await realPlace(path + options.backup), content, file)
      await replaceAt(real, bytes, { ...ownership, isEdit: true })
    }
    return { before: file && content, after: bytes, diff: readable(await unifiedDiff(before, after)) || 'New file' }
  }

  return oneAtATime(`file ${real}`, async () =>
    options.create && !(await look(real)) ? edit(null) : holdPath(real, edit),
  )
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
