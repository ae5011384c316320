// Bodies as JSON, YAML or a form, read into the value model and written from it.
import { isUtf8 } from 'node:buffer'
import { HTTPException } from 'hono/http-exception'
import type { ContentfulStatusCode } from 'hono/utils/http-status'
import { groupBy } from '../base/batches.ts'
import { MusterError } from '../base/errors.ts'
import { limits } from '../base/limits.ts'
import { readWithin } from '../base/read-within.ts'
import { dumpYaml } from '../render/yaml-dump.ts'
import { loadYaml } from '../render/yaml-load.ts'
import { dumpJson, loadJson } from '../value/json.ts'
import { type Plain, toValue, type Value } from '../value/value.ts'
import type { Exchange } from './context.ts'

const FORM = 'application/x-www-form-urlencoded'
const YAML = /^(application|text)\/(x-)?yaml$/

function mediaType(header: string | undefined): string {
  return header?.split(/[;,]/)[0]?.trim().toLowerCase() ?? ''
}

export async function readText(c: Exchange): Promise<string> {
  const { loggedIn } = c.var
  const maxBytes = loggedIn ? limits.apiBodyMaxBytes : limits.apiAnonymousBodyMaxBytes
  const advice = loggedIn ? '' : ', which is the most without a token in X-Auth-Token'
  const tooLarge = () => new HTTPException(413, { message: `the body is larger than ${maxBytes / 1024} KiB${advice}.` })
  const { incoming } = c.env
  if (Number(incoming.headers['content-length']) > maxBytes) throw tooLarge()
  const body = await readWithin(incoming.iterator({ destroyOnReturn: false }), maxBytes)
  if (!body) throw tooLarge()
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(body)
  } catch {
    throw new MusterError('usage', 'the body is not UTF-8.')
  }
}

/** An empty body is an empty dict. */
function parseBody(c: Exchange, text: string): Value {
  const type = mediaType(c.req.header('content-type'))
  if (text === '') return new Map()
  if (type === 'application/json' || type === 'text/plain') return loadJson(text, 'the body')
  if (YAML.test(type)) return loadYaml(text, 'the body')
  if (type !== FORM)
    throw new HTTPException(415, { message: `give a Content-Type of application/json, application/x-yaml or ${FORM}.` })
  if (/^\s*[[{]/.test(text))
    throw new MusterError(
      'usage',
      'the body looks like JSON, but is sent as a form. Give Content-Type: application/json.',
    )
  return parseForm(text)
}

/** A field that is given more than once is a list. jQuery writes such a field as `NAME[]`. */
function parseForm(text: string): Value {
  // URLSearchParams would replace bytes that are not UTF-8 with U+FFFD, and so silently change a command.
  for (const [escaped] of text.matchAll(/(?:%[0-9a-f]{2})+/gi))
    if (!isUtf8(Buffer.from(escaped.replaceAll('%', ''), 'hex')))
      throw new MusterError('usage', `${escaped.slice(0, 12)} in the form is not UTF-8. Write a % itself as %25.`)
  const fields = groupBy([...new URLSearchParams(text)], ([name]) => name.replace(/\[\]$/, ''))
  return new Map(
    [...fields].map(([name, pairs]): [string, Value] => {
      const values = pairs.map(([, value]) => value)
      return [name, values.length === 1 ? values.join('') : values]
    }),
  )
}

/** As `parseBody`, but plain text that is not JSON stays text. */
export function parsePayload(c: Exchange, text: string): Value {
  try {
    return parseBody(c, text)
  } catch (error) {
    if (mediaType(c.req.header('content-type')) === 'text/plain') return text
    throw error
  }
}

export async function readBody(c: Exchange): Promise<Value> {
  return parseBody(c, await readText(c))
}

export function jsonOf(body: Plain): string {
  return dumpJson(toValue(body), { strict: true })
}

/** JSON, unless the client asks for YAML first. */
export function respond(c: Exchange, body: Plain, status: ContentfulStatusCode = 200): Response {
  if (YAML.test(mediaType(c.req.header('accept'))))
    return c.body(dumpYaml(toValue(body)), status, { 'Content-Type': 'application/x-yaml' })
  return c.body(`${jsonOf(body)}\n`, status, { 'Content-Type': 'application/json' })
}
