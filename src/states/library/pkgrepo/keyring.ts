// OpenPGP keyrings (RFC 9580), read here because a host need have neither apt-key nor gpg.
import { createHash } from 'node:crypto'

export interface PublicKey {
  /** The fingerprints of the key and its subkeys, in upper case. */
  fingerprints: string[]
  packets: Buffer[]
}

const [PUBLIC_KEY, PUBLIC_SUBKEY] = [6, 14]

/** Null if the bytes do not begin with a whole packet. */
function firstPacket(bytes: Buffer): { tag: number; body: Buffer; size: number } | null {
  const [first = 0, second = 0, third = 0] = bytes
  const isNew = (first & 0x40) !== 0
  const width = isNew ? (second < 192 ? 1 : second < 224 ? 2 : second === 255 ? 5 : 0) : [1, 2, 4][first & 3]
  if (first < 0x80 || !width || bytes.length <= width) return null
  const newLength = () =>
    width === 1 ? second : width === 2 ? ((second - 192) << 8) + third + 192 : bytes.readUInt32BE(2)
  const size = 1 + width + (isNew ? newLength() : bytes.readUIntBE(1, width))
  const tag = isNew ? first & 0x3f : (first >> 2) & 0x0f
  return size > bytes.length ? null : { tag, body: bytes.subarray(1 + width, size), size }
}

function fingerprintOf(body: Buffer): string {
  const [version = 4] = body
  const [algorithm, mark, width] = version > 4 ? ['sha256', 0x95 + version, 4] : ['sha1', 0x99, 2]
  const head = Buffer.alloc(1 + width, mark)
  head.writeUIntBE(body.length % 256 ** width, 1, width)
  return createHash(algorithm).update(head).update(body).digest('hex').toUpperCase()
}

export const isArmoured = (content: Buffer) => content.includes('-----BEGIN PGP PUBLIC KEY BLOCK-----')

function dearmour(content: Buffer): Buffer {
  const blocks = [...content.toString().matchAll(/-----BEGIN PGP PUBLIC KEY BLOCK-----(.*?)-----END/gs)]
  const isData = (line: string) => /^[A-Za-z0-9+/]+=*$/.test(line)
  const data = blocks.map(([, block = '']) =>
    block
      .split('\n')
      .map((line) => line.trim())
      .filter(isData)
      .join(''),
  )
  return Buffer.concat(data.map((each) => Buffer.from(each, 'base64')))
}

/** Empty if the content is not a keyring. */
export function readKeys(content: Buffer): PublicKey[] {
  const keys: PublicKey[] = []
  let bytes = isArmoured(content) ? dearmour(content) : content
  while (bytes.length > 0) {
    const packet = firstPacket(bytes)
    if (!packet) return []
    if (packet.tag === PUBLIC_KEY) keys.push({ fingerprints: [], packets: [] })
    if ([PUBLIC_KEY, PUBLIC_SUBKEY].includes(packet.tag)) keys.at(-1)?.fingerprints.push(fingerprintOf(packet.body))
    keys.at(-1)?.packets.push(bytes.subarray(0, packet.size))
    bytes = bytes.subarray(packet.size)
  }
  return keys
}

function crc24(bytes: Buffer): Buffer {
  let crc = 0xb704ce
  for (const byte of bytes) {
    crc ^= byte << 16
    for (let bit = 0; bit < 8; bit++) crc = crc & 0x800000 ? (crc << 1) ^ 0x1864cfb : crc << 1
  }
  return Buffer.of(crc >> 16, crc >> 8, crc)
}

/** apt reads an armoured keyring only from a file that ends in .asc, and a binary one from any other. */
export function keyringFor(file: string, keys: PublicKey[]): Buffer {
  const bytes = Buffer.concat(keys.flatMap(({ packets }) => packets))
  if (!file.endsWith('.asc')) return bytes
  const data = [...(bytes.toString('base64').match(/.{1,64}/g) ?? []), `=${crc24(bytes).toString('base64')}`]
  return Buffer.from(`-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n${data.join('\n')}\n-----END PGP PUBLIC KEY BLOCK-----\n`)
}

/** `id` is a fingerprint, or a key id of 8 or 16 digits: the end of an older fingerprint, the start of a newer one. */
export const hasId = ({ fingerprints }: PublicKey, id: string) =>
  fingerprints.some((each) => each === id || (each.length === 40 ? each : each.slice(0, 16)).endsWith(id))
