import { MusterError, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { textIfUtf8 } from '../../base/text-if-utf8.ts'
import type { Settings } from '../../config/settings.ts'
import type { Cipher } from '../../config/source-settings.ts'
import type { JobSecrets } from '../../secrets/job-secrets.ts'
import { gapsIn } from '../../secrets/spans.ts'
import { str } from '../../value/python-text.ts'
import { type Dict, isDict, type Value } from '../../value/value.ts'

interface Host {
  settings: Settings
  signal: AbortSignal
  secrets: Pick<JobSecrets, 'addDecrypted'>
}

const CIPHERS = {
  gpg: { mark: /-----BEGIN PGP MESSAGE-----/, load: () => import('./gpg.ts') },
  nacl: { mark: /^NACL\[.*\]\n?$/s, load: () => import('./nacl.ts') },
}

export const CIPHER_NAMES = ['gpg', 'nacl'] as const

/** Cached by config, then by ciphertext. A fleet shares most secrets, and each decryption costs a process. */
const memories = new WeakMap<object, Map<string, Promise<Buffer>>>()

export function secretRenderers(host: Host): Map<string, (input: Value) => Promise<Value>> {
  return new Map(CIPHER_NAMES.map((cipher) => [cipher, (input) => decrypt(cipher, input, host, [])]))
}

/** Throws for a secret that cannot be decrypted, and names the keys that lead to it. */
export async function decrypt(cipher: Cipher, value: Value, host: Host, path: string[]): Promise<Value> {
  if (Array.isArray(value)) {
    const items: Value[] = []
    for (const [index, item] of value.entries()) items.push(await decrypt(cipher, item, host, [...path, `${index}`]))
    return items
  }
  if (isDict(value)) {
    const dict: Dict = new Map()
    for (const [key, item] of value) dict.set(key, await decrypt(cipher, item, host, [...path, str(key)]))
    return dict
  }
  if (typeof value !== 'string' || !CIPHERS[cipher].mark.test(value)) return value
  try {
    const plain = textIfUtf8(await remembered(cipher, value, host.settings))
    host.secrets.addDecrypted([plain, ...embedded(value, plain)])
    return plain
  } catch (error) {
    const place = path.length > 0 ? ` at ${path.join(':')}` : ''
    throw new MusterError('failed', `the ${cipher} secret${place} cannot be decrypted: ${messageOf(error)}`)
  } finally {
    host.signal.throwIfAborted()
  }
}

/** The plain text of each PGP message within a longer text, since a template may extract it from there. */
function embedded(written: string, plain: Value): string[] {
  const frame = written.replace(/\n+$/, '').split(/-----BEGIN PGP MESSAGE-----.*?-----END PGP MESSAGE-----/s)
  if (typeof plain !== 'string' || frame.length === 1) return []
  return (gapsIn(plain, frame) ?? []).map((gap) => plain.slice(...gap))
}

function remembered(cipher: Cipher, text: string, settings: Settings): Promise<Buffer> {
  const memory = memories.get(settings.states.sources.decrypt) ?? new Map<string, Promise<Buffer>>()
  memories.set(settings.states.sources.decrypt, memory)
  const known = memory.get(cipher + text)
  if (known) return known
  const plain = CIPHERS[cipher].load().then(({ decryptText }) => decryptText(text, settings))
  if (memory.size < limits.secretsRememberedMax) {
    const forget = () => memory.delete(cipher + text)
    memory.set(cipher + text, plain)
    plain.then(() => setTimeout(forget, limits.secretRememberedMs).unref(), forget)
  }
  return plain
}
