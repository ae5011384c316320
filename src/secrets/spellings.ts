// The ways in which a secret may be written, once a template, a serializer or a shell has had it.
import { limits } from '../base/limits.ts'
import { repr } from '../value/python-text.ts'

/** A text of more words than this is prose, and no passphrase. */
const FOLDED_WORDS_MAX = 24

const hex = (char: string, width: number) => char.charCodeAt(0).toString(16).padStart(width, '0')
const json = (text: string) => JSON.stringify(text).slice(1, -1)
const asciiJson = (text: string) => json(text).replace(/[^ -~]/g, (char) => `\\u${hex(char, 4)}`)
const asBytes = (text: string) => Buffer.from(text).toString('latin1')
const percent = (text: string, special: RegExp) =>
  asBytes(text).replace(special, (char) => `%${hex(char, 2).toUpperCase()}`)
const markup = (text: string) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')

const QUOTINGS: ((text: string) => string)[] = [
  json,
  (text) => repr(text).slice(1, -1),
  (text) => text.replace(/['\\]/g, '\\$&'),
  (text) => text.replaceAll("'", "''"),
  (text) => text.replaceAll("'", `'"'"'`),
  (text) => text.replaceAll("'", "'\\''"),
  (text) => text.replace(/["\\$`]/g, '\\$&'),
]

const ENCODINGS: ((text: string) => string)[] = [
  asBytes,
  asciiJson,
  (text) => asciiJson(text).replace(/[<>&']/g, (char) => `\\u${hex(char, 4)}`),
  (text) =>
    json(text).replace(/[^ -~]/g, (c) =>
      c < '\u0100' ? `\\x${hex(c, 2).toUpperCase()}` : `\\u${hex(c, 4).toUpperCase()}`,
    ),
  (text) => text.replace(/[^\w@%+=:,./-]/g, '\\$&'),
  (text) => text.replace(/[()[\]{}?*+|^$\\.&~# -]/g, '\\$&'),
  (text) => percent(text, /[^\w.~-]/g),
  (text) => percent(text, /[^\w.~/-]/g),
  (text) => percent(text, /[^\w.~!*'()-]/g),
  (text) => percent(text, /[^\w.~ -]/g).replaceAll(' ', '+'),
  // The escapes of .pgpass, Java's properties, sed, CSV, systemd and Compose.
  (text) => text.replace(/[:\\]/g, '\\$&'),
  (text) => text.replace(/[:=#!\\]/g, '\\$&'),
  (text) => text.replace(/[/&\\]/g, '\\$&'),
  (text) => text.replace(/"/g, '$&$&'),
  (text) => text.replace(/%/g, '$&$&'),
  (text) => text.replace(/\$/g, '$&$&'),
  markup,
  (text) => markup(text).replaceAll('"', '&#34;').replaceAll("'", '&#39;'),
  (text) => markup(text).replaceAll('"', '&quot;').replaceAll("'", '&apos;'),
  // YAML reads a leading `*`, `&` or `!` as an alias, an anchor or a tag, and its error quotes the rest.
  (text) => text.replace(/^[*&!]+/, ''),
]

/** A text has three base64 spellings, by its offset. Each leaves out the digits that depend on its neighbours. */
function inBase64(text: string): string[] {
  const bytes = Buffer.from(text)
  const within = [0, 1, 2].map((skip) => {
    const rest = bytes.subarray(skip)
    return rest.subarray(0, rest.length - (rest.length % 3)).toString('base64')
  })
  return [bytes.toString('base64'), ...within].filter((each) => each.length >= 8)
}

function ofLine(line: string): string[] {
  if (/^[A-Za-z0-9]*$/.test(line)) return [line]
  const quoted = [...new Set([line, ...QUOTINGS.map((quote) => quote(line))])]
  // A quoted secret is often quoted again, as when a command's text is printed as JSON.
  return [...quoted, ...quoted.map(json), ...ENCODINGS.map((encode) => encode(line))]
}

/** YAML folds a long line at a space, which leaves the start of a passphrase on one line and its end on the next. */
function halves(line: string): string[] {
  const spaces = [...line.matchAll(/ +/g)]
  if (spaces.length > FOLDED_WORDS_MAX) return []
  const all = spaces.flatMap(({ 0: space, index }) => [line.slice(0, index), line.slice(index + space.length)])
  return all.filter((half) => half.length >= 2 * limits.secretLineMinChars)
}

/** Lines that many files share: PEM armour, a section's head, a shebang, a block's start, a switch or a number. */
const COMMON_LINE =
  /^(?:-----(?:BEGIN|END) .*|\[[A-Za-z ]+\]|#!\/.*|[a-z_]+ ?[{:]|[A-Za-z_.-]+(?: ?[=:] ?| )(?:\d{1,5}|[Tt]rue|[Ff]alse|yes|no|on|off)[;,]?)$/

/** Diffs, indented blocks and streams all split a secret's lines, so each line counts as a secret by itself. */
export function spellingsOf(secret: string): Set<string> {
  const whole = secret.trim()
  if (whole.length < limits.secretMinChars) return new Set()
  const lines = whole.split(/[\r\n]+/).map((line) => line.trim())
  const telling = (line: string) =>
    line.length >= limits.secretLineMinChars && /[\p{L}\p{N}]/u.test(line) && !COMMON_LINE.test(line)
  const parts = lines.length > 1 ? lines.filter(telling) : [whole, ...halves(whole)]
  const all = [whole, ...parts.flatMap(ofLine), ...inBase64(secret)]
  return new Set(all.filter((each) => each.length >= limits.secretMinChars))
}
