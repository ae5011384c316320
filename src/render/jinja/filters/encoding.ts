// Filters that hash text, or make it safe for a shell, a URL or HTML.

import { createHash, createHmac, randomBytes } from 'node:crypto'
import { pythonShellWord } from '../../../base/shell-word.ts'
import { textIfUtf8 } from '../../../base/text-if-utf8.ts'
import { signatures } from '../builtin.ts'
import {
  asBytes,
  asCount,
  asMapping,
  asText,
  checkLength,
  fail,
  type Item,
  isIterable,
  itemsOf,
  quote,
  show,
  truthy,
  Undefined,
} from '../item.ts'

const digest = (algorithm: string) => (item: Item) => createHash(algorithm).update(asBytes(item)).digest('hex')
const hmac = (item: Item, secret: Item) => createHmac('sha256', asBytes(secret)).update(asBytes(item))

export const ENCODING_FILTERS = signatures<Item>({
  md5: digest('md5'),
  sha1: digest('sha1'),
  sha256: digest('sha256'),
  sha512: digest('sha512'),
  'hmac(shared_secret, challenge_hmac)': (item, secret, challenge) =>
    hmac(item, secret).digest('base64') === asText(challenge),
  'hmac_compute(shared_secret)': (item, secret) => hmac(item, secret).digest('hex'),
  'random_hash|rand_str(hash_type)': (_, algorithm = null) => digest(asText(algorithm ?? 'md5'))(randomBytes(32)),
  random_str: (size) => {
    checkLength(asCount(size))
    return randomBytes(asCount(size)).toString('base64').slice(0, asCount(size))
  },
  uuid,
  to_bytes: asBytes,
  base64_encode: (item) => asBytes(item).toString('base64'),
  base64_decode: (item) => textIfUtf8(Buffer.from(asBytes(item).toString(), 'base64')),
  quote: (item) => pythonShellWord(truthy(item) ? asText(item) : ''),
  urlencode: urlEncode,
  'escape|e|forceescape': (item) => escapeHtml(show(item)),
  striptags: (item) =>
    unescapeHtml(
      show(item)
        .replace(/<!--.*?-->|<[^<>]*>/gs, '')
        .replace(/\s+/g, ' ')
        .trim(),
    ),
  'xmlattr(autospace)': (item, space = true) => {
    const text = [...asMapping(item)]
      .filter(([, value]) => value !== null && !(value instanceof Undefined))
      .map(xmlAttribute)
      .join(' ')
    return text !== '' && truthy(space) ? ` ${text}` : text
  },
})

/** Salt's namespace, so that a name keeps the UUID that it had. */
const UUID_NAMESPACE = Buffer.from('91633ebf1c865e33935a28061f4b480e', 'hex')

function uuid(name: Item): string {
  const bytes = createHash('sha1').update(UUID_NAMESPACE).update(asBytes(name)).digest()
  bytes[6] = (bytes.readUInt8(6) & 0x0f) | 0x50
  bytes[8] = (bytes.readUInt8(8) & 0x3f) | 0x80
  return bytes.toString('hex', 0, 16).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
}

function urlEncode(item: Item): string {
  const encode = (part: Item) =>
    encodeURIComponent(show(part)).replace(/[!'()*]/g, (char) => `%${char.charCodeAt(0).toString(16).toUpperCase()}`)
  if (typeof item === 'string' || !isIterable(item)) return encode(item).replaceAll('%2F', '/')
  const pairs = item instanceof Map ? [...item] : itemsOf(item).map(itemsOf)
  return pairs
    .map((pair) => pair.map(encode).join('='))
    .join('&')
    .replaceAll('%20', '+')
}

const ENTITIES: Record<string, string> = { '&': 'amp', '<': 'lt', '>': 'gt', '"': '#34', "'": '#39' }
const NAMED_CHARS: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'", nbsp: '\xa0' }

function escapeHtml(text: string): string {
  return text.replace(/[&<>"']/g, (char) => `&${ENTITIES[char]};`)
}

function unescapeHtml(text: string): string {
  return text.replace(
    /&(?:(amp|lt|gt|quot|apos|nbsp)|#(\d{1,6}|x[\da-f]{1,5}));/g,
    (_, name: string | undefined, code: string) =>
      name ? (NAMED_CHARS[name] ?? '') : String.fromCodePoint(Number(`0${code}`)),
  )
}

function xmlAttribute([key, value]: [Item, Item]): string {
  if (/[\s/>=]/.test(show(key))) fail(`${quote(key)} cannot be the name of an attribute`)
  return `${escapeHtml(show(key))}="${escapeHtml(show(value))}"`
}
