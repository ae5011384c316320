// Reads zip files. unzip garbles the names in those made on Windows, and lists other names than it extracts.
import { createReadStream, createWriteStream } from 'node:fs'
import { chmod, type FileHandle, mkdir, open, symlink, utimes } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'
import { createInflateRaw } from 'node:zlib'
import { MusterError } from '../../base/errors.ts'
import { decodeRaw, rawPath, readable } from '../../os/files/raw-bytes.ts'
import { type Kind, memberPath } from './members.ts'

export interface ZipEntry {
  name: string
  kind: Kind
  /** 0 if the archive records no mode. */
  mode: number
  modified: Date
  isEncrypted: boolean
  method: number
  crc: number
  packedBytes: number
  headerAt: number
}

const [STORED, DEFLATED] = [0, 8]
const UNIX = 3
/** The record that ends a zip file, with the longest comment, and the pointer to a Zip64 record before it. */
const TAIL_BYTES = 22 + 0xffff + 20
const CP437 =
  'ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐└┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u00a0'

const damaged = () => new MusterError('failed', 'The archive is no zip file, or is damaged.')

async function readAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  if (position + length > (await file.stat()).size) throw damaged()
  return (await file.read(Buffer.alloc(length), 0, length, position)).buffer
}

/** `shift` is the size of what stands before the archive, as in a jar that starts with a script. */
async function centralDirectory(file: FileHandle): Promise<{ records: Buffer; shift: number }> {
  const { size } = await file.stat()
  const tailAt = Math.max(0, size - TAIL_BYTES)
  const tail = await readAt(file, tailAt, size - tailAt)
  const end = tail.lastIndexOf('PK\x05\x06', -22, 'latin1')
  if (end < 0) throw damaged()
  if (end >= 20 && tail.toString('latin1', end - 20, end - 16) === 'PK\x06\x07') {
    const large = await readAt(file, Number(tail.readBigUInt64LE(end - 12)), 56)
    return {
      records: await readAt(file, Number(large.readBigUInt64LE(48)), Number(large.readBigUInt64LE(40))),
      shift: 0,
    }
  }
  const [length, start] = [tail.readUInt32LE(end + 12), tail.readUInt32LE(end + 16)]
  const shift = tailAt + end - length - start
  if (shift < 0) throw damaged()
  return { records: await readAt(file, start + shift, length), shift }
}

/** The Zip64 values that replace 32-bit fields which have overflowed. */
function largeValues(extra: Buffer): number[] {
  for (let at = 0; at + 4 <= extra.length; at += 4 + extra.readUInt16LE(at + 2)) {
    const length = extra.readUInt16LE(at + 2) >> 3
    if (extra.readUInt16LE(at) === 1)
      return Array.from({ length }, (_, index) => Number(extra.readBigUInt64LE(at + 4 + 8 * index)))
  }
  return []
}

function entryOf(record: Buffer, shift: number): ZipEntry {
  const nameEnd = 46 + record.readUInt16LE(28)
  const isUnix = record[5] === UNIX
  const raw = decodeRaw(record.subarray(46, nameEnd))
  const name = isUnix
    ? raw
    : raw.replace(/[\udc80-\udcff]/gu, (byte) => CP437.charAt(byte.charCodeAt(0) - 0xdc80)).replaceAll('\\', '/')
  const large = largeValues(record.subarray(nameEnd, nameEnd + record.readUInt16LE(30)))
  const [, packedBytes = 0, headerAt = 0] = [24, 20, 42]
    .map((at) => record.readUInt32LE(at))
    .map((value) => (value === 0xffffffff ? (large.shift() ?? value) : value))
  const mode = isUnix ? record.readUInt16LE(40) : 0
  const [time, date] = [record.readUInt16LE(12), record.readUInt16LE(14)]
  return {
    name,
    kind: name.endsWith('/') ? 'directory' : mode >> 12 === 0o12 ? 'link' : 'file',
    mode: mode & 0o777,
    modified: new Date(
      1980 + (date >> 9),
      ((date >> 5) & 15) - 1,
      date & 31,
      time >> 11,
      (time >> 5) & 63,
      (time & 31) * 2,
    ),
    isEncrypted: (record.readUInt16LE(8) & 1) === 1,
    method: record.readUInt16LE(10),
    crc: record.readUInt32LE(16),
    packedBytes,
    headerAt: headerAt + shift,
  }
}

export async function zipEntries(path: string): Promise<ZipEntry[]> {
  const file = await open(path)
  const { records, shift } = await centralDirectory(file).finally(() => file.close())
  const entries: ZipEntry[] = []
  for (let at = 0; at < records.length; ) {
    if (at + 46 > records.length || records.toString('latin1', at, at + 4) !== 'PK\x01\x02') throw damaged()
    const length = 46 + records.readUInt16LE(at + 28) + records.readUInt16LE(at + 30) + records.readUInt16LE(at + 32)
    entries.push(entryOf(records.subarray(at, at + length), shift))
    at += length
  }
  return entries
}

export const isReadable = ({ method }: ZipEntry) => method === STORED || method === DEFLATED

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? 0xedb88320 ^ (crc >>> 1) : crc >>> 1
  return crc
})

async function* contentOf(path: string, file: FileHandle, entry: ZipEntry): AsyncGenerator<Buffer> {
  const header = await readAt(file, entry.headerAt, 30)
  const start = entry.headerAt + 30 + header.readUInt16LE(26) + header.readUInt16LE(28)
  let crc = -1
  if (entry.packedBytes > 0) {
    const packed = createReadStream(path, { start, end: start + entry.packedBytes - 1 })
    const chunks: AsyncIterable<Buffer> = entry.method === STORED ? packed : packed.compose(createInflateRaw())
    for await (const chunk of chunks) {
      for (let at = 0; at < chunk.length; at++) crc = (CRC_TABLE[(crc ^ (chunk[at] ?? 0)) & 255] ?? 0) ^ (crc >>> 8)
      yield chunk
    }
  }
  if (~crc >>> 0 !== entry.crc) throw new MusterError('failed', `${readable(entry.name)} is damaged in the archive.`)
}

/** `into` must be an empty directory that no one else can enter. */
export async function unpackZip(path: string, entries: ZipEntry[], into: string, signal: AbortSignal): Promise<void> {
  const places = new Map(entries.map((entry) => [join(into, memberPath(entry.name)), entry]))
  // Every directory is there before the first link, so nothing is written through one.
  const directories = [...places].map(([place, { kind }]) => (kind === 'directory' ? place : dirname(place)))
  for (const directory of new Set(directories)) await mkdir(rawPath(directory), { recursive: true })
  const file = await open(path)
  try {
    for (const [place, entry] of places) {
      if (entry.kind === 'link') await symlink(await buffer(contentOf(path, file, entry)), rawPath(place))
      if (entry.kind === 'file')
        await pipeline(contentOf(path, file, entry), createWriteStream(rawPath(place), { flags: 'wx' }), { signal })
    }
  } finally {
    await file.close()
  }
  // Deepest first, since setting a directory's mode may block the way to what is below it.
  for (const [place, { kind, mode, modified }] of [...places].sort(([one], [other]) => other.length - one.length)) {
    if (kind !== 'link') await utimes(rawPath(place), modified, modified)
    if (kind !== 'link' && mode !== 0) await chmod(rawPath(place), mode)
  }
}
