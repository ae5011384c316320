// A host's names and files are bytes. Here they are text in which each byte that is not UTF-8 is a lone surrogate, as
// in Python's `surrogateescape`, so that it comes back unchanged.
import { isUtf8 } from 'node:buffer'

const SEQUENCE = /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[\x80-\xff]/g
const STRAY_BYTE = /([\udc80-\udcff])/u

export function decodeRaw(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString()
  return bytes.toString('latin1').replace(SEQUENCE, (sequence) => {
    const own = Buffer.from(sequence, 'latin1')
    return isUtf8(own) ? own.toString() : Array.from(own, (byte) => String.fromCharCode(0xdc00 + byte)).join('')
  })
}

export function encodeRaw(text: string): Buffer {
  const parts = text.split(STRAY_BYTE)
  return Buffer.concat(
    parts.map((part, index) => (index % 2 ? Buffer.of(part.charCodeAt(0) - 0xdc00) : Buffer.from(part))),
  )
}

export const rawPath = (path: string): string | Buffer => (STRAY_BYTE.test(path) ? encodeRaw(path) : path)

/** For a report, which holds only Unicode: a stray byte is shown as Latin-1. */
export const readable = (text: string) =>
  text.replace(/[\udc80-\udcff]/gu, (stray) => String.fromCharCode(stray.charCodeAt(0) - 0xdc00))
