import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js'
import { MusterError } from '../base/errors.ts'

/** The text of a file that a person wrote: UTF-8, or UTF-16 with the byte order mark that Windows gives it. */
export function fileText(bytes: Uint8Array, file: string): string {
  const encoding = getBOMEncoding(bytes) ?? 'utf-8'
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes)
  } catch {
    const [before = ''] = new TextDecoder(encoding).decode(bytes).split('\ufffd', 1)
    const line = before.split('\n').length
    throw new MusterError('usage', `${file} is not ${encoding.toUpperCase()} text at line ${line}. Save it as UTF-8.`)
  }
}
