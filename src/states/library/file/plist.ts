// Apple's property lists, as XML and in the binary form, for `file.serialize`.
import { MusterError } from '../../../base/errors.ts'
import { repr, str } from '../../../value/python-text.ts'
import { type Dict, Float, isDict, type Value } from '../../../value/value.ts'

const MAGIC = 'bplist00'
const XML_HEAD = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">`
const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" }

const unwritable = (value: Value) => new MusterError('usage', `A property list cannot hold ${repr(value)}.`)
const unreadable = () =>
  new MusterError('failed', 'The file is no property list, or has a date, which cannot be merged.')

function sortedEntries(dict: Dict): [string, Value][] {
  return [...dict]
    .map(([key, value]): [string, Value] => [str(key), value])
    .sort(([one], [other]) => (one < other ? -1 : 1))
}

function xmlLines(value: Value): string[] {
  const escaped = (text: string) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')
  const nested = (tag: string, lines: string[]) =>
    lines.length === 0 ? [`<${tag}/>`] : [`<${tag}>`, ...lines.map((line) => `\t${line}`), `</${tag}>`]
  if (value === null) throw unwritable(value)
  if (typeof value === 'boolean') return [`<${value}/>`]
  if (typeof value === 'bigint') return [`<integer>${value}</integer>`]
  if (typeof value === 'string') return [`<string>${escaped(value)}</string>`]
  if (value instanceof Float) return [`<real>${str(value)}</real>`]
  if (value instanceof Uint8Array) return ['<data>', Buffer.from(value).toString('base64'), '</data>']
  if (Array.isArray(value)) return nested('array', value.flatMap(xmlLines))
  return nested(
    'dict',
    sortedEntries(value).flatMap(([key, item]) => [`<key>${escaped(key)}</key>`, ...xmlLines(item)]),
  )
}

function readXml(xml: string): Value {
  const tags = [...xml.replace(/<!--.*?-->/gs, '').matchAll(/<(\/?\w+)[^>]*?(\/?)>([^<]*)/g)].filter(
    ([, tag]) => tag !== 'plist',
  )
  let at = 0
  function next(): Value {
    const [, tag, isEmpty, raw = ''] = tags[at++] ?? []
    if (tag === 'array' || tag === 'dict') {
      const items: Value[] = []
      while (!isEmpty && tags[at]?.[1] !== `/${tag}`) items.push(next())
      if (!isEmpty) at++
      return tag === 'array'
        ? items
        : new Map(items.flatMap((key, index) => (index % 2 ? [] : [[key, items[index + 1] ?? null]])))
    }
    if (!isEmpty && tags[at++]?.[1] !== `/${tag}`) throw unreadable()
    const text = (isEmpty ? '' : raw).replace(/&(?:#(x?\w+)|(\w+));/g, (whole, code?: string, name = '') =>
      code ? String.fromCodePoint(Number(`0${code}`)) : (ENTITIES[name] ?? whole),
    )
    if (tag === 'key' || tag === 'string') return text
    if (tag === 'true' || tag === 'false') return tag === 'true'
    if (tag === 'integer') return BigInt(text)
    if (tag === 'real') return new Float(Number(text))
    if (tag === 'data') return new Uint8Array(Buffer.from(text, 'base64'))
    throw unreadable()
  }
  if (xml.includes('<![CDATA[')) throw unreadable()
  return next()
}

const bigEndian = (value: bigint | number, size: number) =>
  Buffer.from(
    BigInt.asUintN(size * 8, BigInt(value))
      .toString(16)
      .padStart(size * 2, '0'),
    'hex',
  )

/** Every reference and offset takes this many bytes. */
const WIDTH = 4

function writeBinary(top: Value): Buffer {
  const objects: Buffer[] = []
  const integer = (value: bigint | number) => Buffer.concat([Buffer.of(0x13), bigEndian(value, 8)])
  const sized = (type: number, count: number, ...body: Uint8Array[]) =>
    Buffer.concat([Buffer.of(type | Math.min(count, 15)), ...(count < 15 ? [] : [integer(count)]), ...body])
  function encode(value: Value): Buffer {
    if (value === null || (typeof value === 'bigint' && BigInt.asIntN(64, value) !== value)) throw unwritable(value)
    if (typeof value === 'boolean') return Buffer.of(value ? 9 : 8)
    if (typeof value === 'bigint') return integer(value)
    if (typeof value === 'string') return sized(0x60, value.length, Buffer.from(value, 'utf16le').swap16())
    if (value instanceof Uint8Array) return sized(0x40, value.length, value)
    if (Array.isArray(value)) return sized(0xa0, value.length, Buffer.concat(value.map(add)))
    if (isDict(value)) {
      const entries = sortedEntries(value)
      return sized(
        0xd0,
        value.size,
        Buffer.concat([...entries.map(([key]) => add(key)), ...entries.map(([, item]) => add(item))]),
      )
    }
    const real = Buffer.alloc(9, 0x23)
    real.writeDoubleBE(value.value, 1)
    return real
  }
  const add = (value: Value): Buffer => bigEndian(objects.push(encode(value)) - 1, WIDTH)
  add(top)
  let end = MAGIC.length
  const offsets = objects.map(({ length }) => {
    end += length
    return bigEndian(end - length, WIDTH)
  })
  const trailer = [
    bigEndian(WIDTH, 7),
    Buffer.of(WIDTH),
    ...[objects.length, objects.length - 1, end].map((each) => bigEndian(each, 8)),
  ]
  return Buffer.concat([Buffer.from(MAGIC), ...objects, ...offsets, ...trailer])
}

function readBinary(bytes: Buffer): Value {
  const whole = (at: number, size: number) => BigInt(`0x${bytes.toString('hex', at, at + size)}`)
  const number = (at: number, size: number) => Number(whole(at, size))
  const trailer = bytes.length - 32
  const [offsetSize, referenceSize, table] = [number(trailer + 6, 1), number(trailer + 7, 1), number(trailer + 24, 8)]
  function object(index: number): Value {
    const at = number(table + index * offsetSize, offsetSize)
    const [type, low] = [number(at, 1) >> 4, number(at, 1) & 15]
    if (type === 0 && (low === 8 || low === 9)) return low === 9
    if (type === 1) return low === 3 ? bytes.readBigInt64BE(at + 1) : whole(at + 1, 2 ** low)
    if (type === 2) return new Float(low === 2 ? bytes.readFloatBE(at + 1) : bytes.readDoubleBE(at + 1))
    const countSize = low < 15 ? 0 : 2 ** (number(at + 1, 1) & 15)
    const [count, start] = low < 15 ? [low, at + 1] : [number(at + 2, countSize), at + 2 + countSize]
    if (start + count > table) throw unreadable()
    const item = (place: number) => object(number(start + place * referenceSize, referenceSize))
    if (type === 4) return new Uint8Array(bytes.subarray(start, start + count))
    if (type === 5) return bytes.toString('latin1', start, start + count)
    if (type === 6)
      return Buffer.from(bytes.subarray(start, start + 2 * count))
        .swap16()
        .toString('utf16le')
    if (type === 10) return Array.from({ length: count }, (_, place) => item(place))
    if (type === 13) return new Map(Array.from({ length: count }, (_, place) => [item(place), item(count + place)]))
    throw unreadable()
  }
  return object(number(trailer + 16, 8))
}

export function readPlist(bytes: Buffer): Value {
  try {
    return bytes.toString('latin1', 0, MAGIC.length) === MAGIC
      ? readBinary(bytes)
      : readXml(new TextDecoder('utf-8', { fatal: true }).decode(bytes))
  } catch {
    throw unreadable()
  }
}

/** Returns `old` if it holds the same value, since the binary form can encode one value in many ways. */
export function writePlist(value: Value, options: Dict, old: Buffer | null): Buffer {
  const form = str(options.get('fmt') ?? 'FMT_XML')
  if ([...options.keys()].some((key) => key !== 'fmt') || !['FMT_XML', 'FMT_BINARY'].includes(form))
    throw new MusterError('usage', 'The plist serializer has only the option fmt, as FMT_XML or FMT_BINARY.')
  if (form === 'FMT_XML') return Buffer.from([XML_HEAD, ...xmlLines(value), '</plist>\n'].join('\n'))
  const fresh = writeBinary(value)
  try {
    return old && writeBinary(readBinary(old)).equals(fresh) ? old : fresh
  } catch {
    return fresh
  }
}
