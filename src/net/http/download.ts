import type { IncomingMessage } from 'node:http'
import { pipeline, type Readable } from 'node:stream'
import { createBrotliDecompress, createUnzip } from 'node:zlib'
import { MusterError, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Chunks } from '../../os/files/content.ts'
import { proxyFor } from './proxy.ts'
import { request } from './request.ts'

const REDIRECTS = [301, 302, 303, 307, 308]
/** A checksum is of the file as it is stored, so the server is asked not to compress it. */
const HEADERS = { accept: '*/*', 'accept-encoding': 'identity', 'user-agent': 'node' }

export async function* download(address: string, signal: AbortSignal): Chunks {
  if (!URL.canParse(address)) throw new MusterError('usage', 'The source is not a valid web address.')
  const url = new URL(address)
  try {
    yield* decoded(await get(url, signal, limits.webRedirectsMax))
  } catch (error) {
    signal.throwIfAborted()
    // With several addresses to try, Node's own error has no message.
    const cause = messageOf(error instanceof AggregateError ? error.errors[0] : error)
    // The query is left out, as it often holds a secret.
    const shown = url.origin + url.pathname
    throw new MusterError('failed', `Cannot fetch ${shown}: ${cause === 'aborted' ? 'other side closed' : cause}.`)
  }
}

async function get(url: URL, signal: AbortSignal, redirectsLeft: number): Promise<IncomingMessage> {
  const patience = { timeout: limits.webConnectMaxMs, silenceMaxMs: limits.webSilenceMaxMs }
  const response = await request(url, { headers: HEADERS, signal, proxy: proxyFor(url), ...patience })
  const { statusCode = 0, statusMessage, headers } = response
  if (statusCode < 300) return response
  response.destroy()
  if (!REDIRECTS.includes(statusCode) || !headers.location)
    throw new Error(`the server answered ${statusCode} ${statusMessage}`)
  if (redirectsLeft === 0) throw new Error('redirect count exceeded')
  const next = new URL(Buffer.from(headers.location, 'latin1').toString(), url)
  if (!/^https?:$/.test(next.protocol)) throw new Error(`the server redirects to ${next.protocol}`)
  // A login goes only to the server that it was written for.
  if (next.origin === url.origin) Object.assign(next, { username: url.username, password: url.password })
  return get(next, signal, redirectsLeft - 1)
}

/** Some servers compress what they send all the same. */
function decoded(response: IncomingMessage): Readable {
  const coding = response.headers['content-encoding']?.toLowerCase() ?? ''
  if (!/^(br|deflate|(x-)?gzip)$/.test(coding)) return response
  return pipeline(response, coding === 'br' ? createBrotliDecompress() : createUnzip(), () => {})
}
