// Secrets that a text gives away by its shape. Every pattern is bounded, so that its time grows with the text alone.
import { isSecretUnder, kindOf } from './names.ts'
import { MASK, type Span, shifted } from './spans.ts'

/** What follows `host:` is a port, and no password, if it is digits and then the end of the authority. */
const USER_AND_PASSWORD =
  /:\/\/[^\s/:"<>[\]]{0,256}:(?!\d{1,5}[/?#',;)])([^\s/"]{1,1024}(?=@[\w[])|[^\s"@]{1,256}(?=@[\w[]))/dg
const TOKEN_AS_USER = /(?<=https?):\/\/([\w.~%+=-]{16,1024})(?::(?:x-oauth-basic)?)?@/dg
/** Go's MySQL driver takes an address with no scheme. */
const BEFORE_SOCKET = /(?<![\w.-])[\w.-]{1,64}:(?!\/\/)([^\s"']{1,256})@(?:tcp|unix)\(/dg
const QUERY = /:\/\/(?:(?!:\/\/)[^\s"'<>?]){1,2048}(\?[^\s"'<>#]{1,4096})/dg
const PARAMETER = /[?&]([\w.-]{1,64})=([^&]+)/dg

function* groups(text: string, pattern: RegExp): Iterable<Span> {
  for (const { indices } of text.matchAll(pattern)) if (indices?.[1]) yield indices[1]
}

export function urlCredentials(text: string): Span[] {
  const spans = text.includes('@tcp(') || text.includes('@unix(') ? [...groups(text, BEFORE_SOCKET)] : []
  if (!text.includes('://')) return spans
  for (const pattern of text.includes('@') ? [USER_AND_PASSWORD, TOKEN_AS_USER] : [])
    for (const span of groups(text, pattern)) spans.push(span)
  for (const [start, end] of groups(text, QUERY)) {
    for (const { 1: name = '', 2: value = '', indices } of text.slice(start, end).matchAll(PARAMETER)) {
      const isSecret = /(?:^|-)sig(?:nature)?$/i.test(name) || isSecretUnder(kindOf(name, []), value)
      if (isSecret && indices?.[2]) spans.push([start + indices[2][0], start + indices[2][1]])
    }
  }
  return spans
}

const NAME = String.raw`(?<![\w.-])[\w.-]{2,64}`
const QUOTED = String.raw`"((?:[^"\\\n]|\\.){1,4096})"|'([^'\n]{1,4096})'`

/** Each pattern matches a name, and the separator between it and its value. */
const LEADS = {
  /** `PASSWORD=x`, `--password x`, `"password": "x"` and an HTTP header. */
  command: new RegExp(
    String.raw`(${NAME})(?:=|["']: ?(?=["'])|(?<=[Aa]uthorization): ?\w+ |(?<=[Xx]-[\w-]+): ?|(?<=--[\w-]+) (?!-))`,
    'g',
  ),
  /** Also `password = x`, `password: x`, `'password' => 'x'`, `<password>x`, and a line of two words. */
  config: new RegExp(
    String.raw`(${NAME})(?:["']?\]?[ \t]{0,64}(?:=>?|:(?!\/\/))[ \t]{0,64}|["'], ?(?=["'])|>|[ \t]{1,64}(?=(?:${QUOTED}|\S{1,4096});?\s*$))`,
    'g',
  ),
}

const VALUES = {
  listed: new RegExp(String.raw`${QUOTED}|([^\s"';]{1,4096})`, 'dy'),
  command: new RegExp(String.raw`${QUOTED}|([^\s"';&|]{1,4096})`, 'dy'),
  config: new RegExp(String.raw`${QUOTED}|(\S(?:(?!<\/| +[\w.-]+=)[^\r\n]){0,4096})`, 'dy'),
}

/** Variables, templates, command substitutions and the starts of blocks: they refer to a value, and are no secret. */
const REFERENCE = /^(?:\$(?:[A-Z_]+|[a-z_]+)$|%[a-z]$|\$[{(]|\{[{%]|`|[{[|>][-+\]}]?$|(?:files|compat|sss)\b)/

/** Whether the words are a comment's, as in `# change your password often`. */
function isProse(text: string, lead: string, value: string): boolean {
  return /^\s*(?:#|\/\/|;)/.test(text) && /^[\w.-]+\s+$/.test(lead) && /^[a-z]+[.:!?]?$/.test(value)
}

/** The values that a command, or a line of a config file, gives to the names of secrets. */
export function assignments(text: string, syntax: keyof typeof LEADS, more: readonly string[]): Span[] {
  return assigned(text, syntax, more, text.matchAll(LEADS[syntax]))
}

function assigned(text: string, syntax: keyof typeof LEADS, more: readonly string[], leads: Iterable<RegExpExecArray>) {
  const spans: Span[] = []
  for (const { 0: lead, 1: name = '', index } of leads) {
    const kind = kindOf(name, more)
    if (kind !== 'secret') continue
    // In a connection string, a value ends at the next semicolon.
    const pattern =
      VALUES[/\w;$/.test(text.slice(Math.max(0, index - 2), index)) && lead.endsWith('=') ? 'listed' : syntax]
    pattern.lastIndex = index + lead.length
    const span = pattern.exec(text)?.indices?.slice(1).find(Boolean)
    // A statement's terminator, and the options that follow a path, are no part of the value.
    const value = span ? text.slice(...span).replace(/[;,]$|(?<=^\/[\w./-]{1,256}),\w+=.*/, '') : ''
    const isNone = REFERENCE.test(value) || value === MASK || isProse(text, lead, value)
    if (span && isSecretUnder(kind, value) && !isNone) spans.push(span)
  }
  return spans
}

const SETTING = /^[ \t]{0,64}["']?[\w.-]{2,64}["']?[ \t]{0,64}[=:][ \t].*/gm

/** The secrets in lines such as `password = x`, of a config file that is given as a text. */
export function settings(text: string, more: readonly string[]): Span[] {
  return [...text.matchAll(SETTING)].flatMap(({ 0: line, index }) => {
    // Only a line's first name counts, which bounds the time: a master scans arguments of any size with this.
    const [first] = line.matchAll(LEADS.config)
    return first ? shifted(assigned(line, 'config', more, [first]), index) : []
  })
}

const WORD = String.raw`["']?((?<=")[^"\n]{1,256}|(?<=')[^'\n]{1,256}|[^\s"';&|]{1,256})`
const OPTIONS = String.raw`[^\n;&|]{0,512}? `

/** Programs that take a password under a flag that does not say so. */
const FLAGS = [
  String.raw`\bcurl\b${OPTIONS}(?:-u ?|--user[ =])["']?[^\s:"']{1,128}:([^\s"']{1,256})`,
  String.raw`\b(?:mysql|mariadb)[\w-]{0,8}(?= )${OPTIONS}-p${WORD}`,
  String.raw`\bsshpass -p ?${WORD}`,
].map((source) => new RegExp(source, 'dg'))

export function passwordFlags(command: string): Span[] {
  return FLAGS.flatMap((pattern) => [...groups(command, pattern)]).filter(
    (span) => !REFERENCE.test(command.slice(...span)),
  )
}
