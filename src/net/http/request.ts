// The one HTTP client. It is on Node's own modules: `fetch` takes no certificates, and it and undici cost a minion 17 MiB.
import { once } from 'node:events'
import http from 'node:http'
import https from 'node:https'
import { isIP } from 'node:net'
import { connect } from 'node:tls'
import { urlToHttpOptions } from 'node:url'
import { codeOf } from '../../base/errors.ts'

type NodeOptions = Omit<https.RequestOptions, 'headers'> & { headers?: http.OutgoingHttpHeaders; silenceMaxMs?: number }

/** `timeout` bounds the wait for a connection, and `silenceMaxMs` each wait after that. */
export interface Request
  extends Pick<NodeOptions, 'method' | 'headers' | 'signal' | 'ca' | 'cert' | 'key' | 'timeout' | 'silenceMaxMs'> {
  body?: string
  proxy?: URL
  /** Uses a new connection, for a request that must not be sent twice. One on a reused connection may be resent. */
  ownConnection?: boolean
}

/** Resolves at the head of the response, whatever its status. It follows no redirect. */
export async function request(url: URL, wanted: Request): Promise<http.IncomingMessage> {
  const { body, proxy, ownConnection, ...options } = wanted
  const direct = { ...urlToHttpOptions(url), ...options, headers: options.headers }
  const sent = open(proxy ? await through(proxy, url, direct) : { ...direct, ...(ownConnection && { agent: false }) })
  try {
    const [response] = await once(sent.end(body), 'response')
    return response
  } catch (error) {
    // The server closed an idle connection just as it was taken up again.
    if (sent.reusedSocket && codeOf(error) === 'ECONNRESET') return request(url, wanted)
    throw error
  }
}

function open({ silenceMaxMs, ...options }: NodeOptions): http.ClientRequest {
  const sent = (options.protocol === 'https:' ? https : http).request(options)
  let response: http.IncomingMessage | undefined
  sent.on('response', (begun) => (response = begun))
  if (silenceMaxMs) sent.setTimeout(silenceMaxMs, () => (response ?? sent).destroy(new Error('it has gone silent')))
  // An error after the head reaches the reader through the response.
  return sent.on('error', () => {})
}

/** Plain HTTP is handed to the proxy. HTTPS goes through a tunnel, so the server's certificate is still checked here. */
async function through(proxy: URL, url: URL, direct: NodeOptions): Promise<NodeOptions> {
  const { ca, cert, key, method, headers, auth, ...common } = direct
  const { protocol, hostname, port, auth: login } = urlToHttpOptions(proxy)
  const toProxy = { ...common, protocol, hostname, port, servername: serverName(hostname), agent: false }
  const credentials = login && { 'proxy-authorization': `Basic ${Buffer.from(login).toString('base64')}` }
  const own = { host: url.host, ...headers }
  if (url.protocol === 'http:')
    return { ...toProxy, method, auth, path: url.origin + direct.path, headers: { ...own, ...credentials } }

  const path = `${url.hostname}:${url.port || 443}`
  const asked = open({ ...toProxy, method: 'CONNECT', path, headers: { host: path, ...credentials } })
  const [{ statusCode, statusMessage }, socket] = await once(asked.end(), 'connect')
  if (statusCode < 200 || statusCode > 299) {
    socket.destroy()
    throw new Error(`the proxy ${proxy.host} answered ${statusCode} ${statusMessage}`)
  }
  const host = direct.hostname ?? undefined
  const createConnection = () => connect({ socket, host, servername: serverName(host), ca, cert, key })
  return { ...direct, headers: own, createConnection }
}

/** SNI may name only a host, and no IP address. */
const serverName = (host: string | null | undefined) => (host && !isIP(host) ? host : '')
