// Which keys say that their value is a secret.
import { limits } from '../base/limits.ts'

const words = (text: string) => new Set(text.trim().split(/\s+/))

const SECRET_ENDING =
  /(?:password|passwd|passphrase|passcode|secret|token|credential|(?:api|access|secret|private|priv|auth|license|master)key|(?:root|bind|admin|db)pw|(?:db|admin|root|user|require|store|key|ssh|auth|smtp)pass|masterauth)s?$/
const SECRET_WORDS = words('pass pwd pw psk creds authorization')
const PASSES_ON = words('proxy fastcgi uwsgi scgi grpc memcached first second single')

const KEY_WORDS = words('key keys')
const NOT_PRIVATE = words(`
  public pub authorized trusted known primary foreign unique sort partition routing cache lookup index
  repo apt rpm hot meta`)

/** A name that ends in one of these describes a secret, and does not hold one. */
const ABOUT = words(`
  ttl lifetime expiry expire expires expiration timeout interval age days seconds rotation
  length len size bits count min max limit retries rounds
  file files filename path dir directory url uri endpoint host server port
  name names id ids user username owner group mode type kind format algorithm cipher encryption method version
  enabled enable disabled required policy authentication auth login prompt header field prefix
  command cmd backend provider engine store pillar fingerprint pub public
  tries attempts complexity quality query maps program helper`)

/** Names that only look secret: sudoers' NOPASSWD, Apache's ServerTokens, and counts of tokens. */
const NO_SECRET = /^ (?:nopasswd|(?:server|num|max|min) tokens) $/

/** `weak`: only the word "key" suggests a secret, and that also names paths, sizes and the keys of tables. */
export type NameKind = 'secret' | 'weak' | 'about' | 'plain'

function wordsOf(name: string): string[] {
  const spaced = name.replace(/([a-z])([A-Z])/g, '$1 $2').replace(/([A-Z])([A-Z][a-z]{2})/g, '$1 $2')
  return spaced.toLowerCase().match(/\p{L}+/gu) ?? []
}

/** `more` are the names that the config adds. Each may be several words. */
export function kindOf(name: string, more: readonly string[]): NameKind {
  const parts = wordsOf(name)
  const [last = '', joined] = [parts.at(-1), ` ${parts.join(' ')} `]
  const added = more.map((each) => ` ${wordsOf(each).join(' ')} `)
  if (added.some((each) => joined.endsWith(each))) return 'secret'
  const says = (word: string) => SECRET_ENDING.test(word) || SECRET_WORDS.has(word)
  if (ABOUT.has(last) && !joined.endsWith(' secret id ')) return 'about'
  if (NO_SECRET.test(joined)) return 'plain'
  if (last === 'pass' && PASSES_ON.has(parts.at(-2) ?? '')) return 'plain'
  const isNamed = parts.some((word, at) => says(word) || (KEY_WORDS.has(word) && says(parts[at - 1] + word)))
  if (isNamed || added.some((each) => joined.includes(each))) return 'secret'
  const endsInKey = KEY_WORDS.has(last) || / key (?:data|contents?|pem|text|value|material) $/.test(joined)
  return endsInKey && !parts.some((word) => NOT_PRIVATE.has(word)) ? 'weak' : 'plain'
}

/** Whether a dict under this name holds the settings of a program or a feature, as `secrets_manager` does. */
export function namesFeature(name: string): boolean {
  return /^(?:manager|service|controller|operator|driver|reset|sync)$/.test(wordsOf(name).at(-1) ?? '')
}

/** Whether a value under a name of this kind is a secret, and no switch, placeholder or path of a key. */
export function isSecretUnder(kind: NameKind, text: string): boolean {
  if (kind !== 'secret' && kind !== 'weak') return false
  if (/^(?:true|false|yes|no|on|off|none|null|[01*!~]|)$/i.test(text.trim())) return false
  if (/^\/(?:etc|var|usr|srv|opt|home|root|run|tmp|mnt|dev)(?:\/[\w.@-]*)*$/.test(text)) return false
  return kind === 'secret' || !/^(?:\d{1,5}|(?:[/~]|[A-Z]:\\|\w+:\/\/)\S*\.\w{2,4}|ssh-\w+ AAAA.*)$/.test(text)
}

/** Whether a secret is unlikely to occur by chance, unlike an ordinary word such as `postgres`. */
export function isDistinctive(secret: string): boolean {
  return secret.length >= limits.secretLineMinChars && !/^[A-Za-z][a-z]{0,7}$/.test(secret)
}
