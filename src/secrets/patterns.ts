// Secrets that a text gives away by its shape. Every pattern is bounded, so that its time grows with the text alone.
import { isSecretUnder, kindOf } from './names.ts'
import { MASK, type Span } from './spans.ts'

/** What follows `host:` is a port, and no password, if it is digits and then the end of the authority. */
const USER_AND_PASSWORD =
  /:\/\/[^\s/:"<>[\]]{0,256}:(?!\d{1,5}[/?#',;)])([^\s/"]{1,1024}(?=@[\w[])|[^\s"@]{1,256}(?=@[\w[]))/dg
const TOKEN_AS_USER = /(?<=https?):\/\/([\w.~%+=-]{16,1024})(?::(?:x-oauth-basic)?)?@/dg
const QUERY = /:\/\/(?:(?!:\/\/)[^\s"'<>?]){1,2048}(\?[^\s"'<>#]{1,4096})/dg
const PARAMETER = /[?&]([\w.-]{1,64})=([^&]+)/dg

function* groups(text: string, pattern: RegExp): Iterable<Span> {
  for (const { indices } of text.matchAll(pattern)) if (indices?.[1]) yield indices[1]
}

export function urlCredentials(text: string): Span[] {
  if (!text.includes('://')) return []
  const spans = text.includes('@') ? [...groups(text, USER_AND_PASSWORD), ...groups(text, TOKEN_AS_USER)] : []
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

/** Each finds a name, and what parts it from its value. */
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
  command: new RegExp(String.raw`${QUOTED}|([^\s"';&|]{1,4096})`, 'dy'),
  config: new RegExp(String.raw`${QUOTED}|(\S(?:(?!<\/| +[\w.-]+=)[^\r\n]){0,4096})`, 'dy'),
}

/** A variable, a template, a command's output or the start of a block stands for a value, and is none. */
const REFERENCE = /^(?:\$(?:[A-Z_]+|[a-z_]+)$|\$[{(]|\{[{%]|`|[{[|>][-+\]}]?,?$|(?:files|compat)\b)/

/** The values that a command, or a line of a config file, gives to the names of secrets. */
export function assignments(text: string, syntax: keyof typeof LEADS, more: readonly string[]): Span[] {
  const spans: Span[] = []
  const pattern = VALUES[syntax]
  for (const { 0: lead, 1: name = '', index } of text.matchAll(LEADS[syntax])) {
    const kind = kindOf(name, more)
    if (kind !== 'secret') continue
    pattern.lastIndex = index + lead.length
    const span = pattern.exec(text)?.indices?.slice(1).find(Boolean)
    const value = span ? text.slice(...span) : ''
    if (span && isSecretUnder(kind, value) && !REFERENCE.test(value) && value !== MASK) spans.push(span)
  }
  return spans
}
