// libsodium's sealed and secret boxes, in base64, as Salt's nacl module writes them.
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import blake from 'blakejs'
import nacl from 'tweetnacl'
import { codeOf, MusterError } from '../../base/errors.ts'
import type { Settings } from '../../config/settings.ts'
import type { SourceSettings } from '../../config/sources.ts'

type Keys = SourceSettings['nacl']

const { publicKeyLength: KEY_BYTES, nonceLength: NONCE_BYTES } = nacl.box

export function decryptText(text: string, { states, configDir }: Settings): Promise<Buffer> {
  return openBox(text.trimEnd().slice('NACL['.length, -1), states.sources.nacl, configDir)
}

export async function openBox(base64: string, keys: Keys, configDir: string): Promise<Buffer> {
  const key = await readKey('sk', keys, configDir)
  const box = Buffer.from(base64, 'base64')
  const headBytes = keys.boxType === 'secretbox' ? NONCE_BYTES : KEY_BYTES
  if (box.length < headBytes + nacl.box.overheadLength)
    throw new MusterError('failed', `it is too short for a ${keys.boxType}`)
  const [head, body] = [box.subarray(0, headBytes), box.subarray(headBytes)]
  const plain =
    keys.boxType === 'secretbox'
      ? nacl.secretbox.open(body, head, key)
      : nacl.box.open(body, sealNonce(head, nacl.box.keyPair.fromSecretKey(key).publicKey), head, key)
  if (plain) return Buffer.from(plain)
  throw new MusterError('failed', `it is no ${keys.boxType} of this key. Check sk_file and box_type in nacl.config`)
}

export async function closeBox(plain: Uint8Array, keys: Keys, configDir: string): Promise<string> {
  if (keys.boxType === 'secretbox') {
    const nonce = nacl.randomBytes(NONCE_BYTES)
    return toBase64(nonce, nacl.secretbox(plain, nonce, await readKey('sk', keys, configDir)))
  }
  const [recipient, { publicKey, secretKey }] = [await readKey('pk', keys, configDir), nacl.box.keyPair()]
  return toBase64(publicKey, nacl.box(plain, sealNonce(publicKey, recipient), recipient, secretKey))
}

export function newKeys(): { sk: string; pk: string } {
  const { publicKey, secretKey } = nacl.box.keyPair()
  return { sk: toBase64(secretKey), pk: toBase64(publicKey) }
}

const toBase64 = (...parts: Uint8Array[]) => Buffer.concat(parts).toString('base64')

/** A sealed box carries no nonce: it is the hash of the sender's one-time key and the recipient's. */
function sealNonce(sender: Uint8Array, recipient: Uint8Array): Uint8Array {
  return blake.blake2b(Buffer.concat([sender, recipient]), undefined, NONCE_BYTES)
}

async function readKey(kind: 'sk' | 'pk', keys: Keys, configDir: string): Promise<Buffer> {
  const file = keys[`${kind}File`] ?? join(configDir, 'pki', 'master', kind === 'sk' ? 'nacl' : 'nacl.pub')
  const text =
    keys[kind] ??
    (await readFile(file, 'utf8').catch((error) => {
      throw new MusterError('failed', `${file} cannot be read (${codeOf(error)}). Set ${kind}_file in nacl.config`)
    }))
  const key = Buffer.from(text, 'base64')
  if (key.length === KEY_BYTES) return key
  throw new MusterError('failed', `${keys[kind] ? kind : file} is not a key of ${KEY_BYTES} bytes in base64`)
}
