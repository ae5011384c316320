import { isUtf8 } from 'node:buffer'

/** Text if it is UTF-8, else the bytes as they are. */
export function textIfUtf8(bytes: Buffer): string | Uint8Array {
  return isUtf8(bytes) ? bytes.toString() : new Uint8Array(bytes)
}
