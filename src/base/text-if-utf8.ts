import { isUtf8 } from 'node:buffer'

export function textIfUtf8(bytes: Buffer): string | Uint8Array {
  return isUtf8(bytes) ? bytes.toString() : new Uint8Array(bytes)
}
