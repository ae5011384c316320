// An HTTP or HTTPS listener for an app.
import { once } from 'node:events'
import { unwatchFile, watchFile } from 'node:fs'
import { readFile } from 'node:fs/promises'
import http from 'node:http'
import https from 'node:https'
import { createSecureContext, type SecureContextOptions } from 'node:tls'
import { getRequestListener } from '@hono/node-server'
import { formatAddress } from '../base/address.ts'
import { codeOf, MusterError, messageOf } from '../base/errors.ts'
import { limits } from '../base/limits.ts'
import type { Log } from '../base/log.ts'
import type { ApiSettings } from '../features/access/options.ts'
import { boundHttpConnections } from '../net/connections.ts'

export interface HttpServer {
  /** Has the port that was actually bound. */
  url: string
  close(): Promise<void>
}

type Fetch = Parameters<typeof getRequestListener>[0]

/** A response may take as long as a job does, so these bound only how long a request takes to arrive. */
const TIMEOUTS = { requestTimeout: limits.apiRequestMaxMs, headersTimeout: limits.apiRequestMaxMs }

const RENEWAL_POLL_MS = 1000

type Tls = NonNullable<ApiSettings['tls']>

async function readPair({ certificateFile, keyFile }: Tls): Promise<SecureContextOptions> {
  try {
    const pair = { cert: await readFile(certificateFile), key: await readFile(keyFile) }
    createSecureContext(pair)
    return pair
  } catch (error) {
    throw new MusterError(
      'usage',
      `cannot use the certificate ${certificateFile} with the key ${keyFile}: ${messageOf(error)}. Give a matching pair, as PEM.`,
    )
  }
}

/** Serves a renewed certificate with no restart. The last pair stays in use until the two files match. */
function followRenewals(server: https.Server, tls: Tls, log: Log): void {
  const renew = (): void => {
    readPair(tls)
      .then((pair) => {
        server.setSecureContext(pair)
        log.info({ file: tls.certificateFile }, 'serving a renewed certificate')
      })
      .catch((error) => log.warn({ error: messageOf(error) }, 'still serving the last certificate'))
  }
  // Polling follows the links that certbot and Kubernetes swap.
  for (const file of new Set([tls.certificateFile, tls.keyFile])) {
    server.once('listening', () => watchFile(file, { interval: RENEWAL_POLL_MS, persistent: false }, renew))
    server.once('close', () => unwatchFile(file, renew))
  }
}

async function createServer(tls: Tls | null, log: Log): Promise<http.Server> {
  if (!tls) return http.createServer(TIMEOUTS)
  const server = https.createServer({ ...TIMEOUTS, ...(await readPair(tls)) })
  followRenewals(server, tls, log)
  return server
}

/** `what` names the listener for errors. */
export async function serveHttp(
  what: string,
  fetch: Fetch,
  { listen, tls }: Pick<ApiSettings, 'listen' | 'tls'>,
  log: Log,
): Promise<HttpServer> {
  const server = await createServer(tls, log)
  boundHttpConnections(server, limits.apiConnectionsMax)
  server.on('request', getRequestListener(fetch, { overrideGlobalObjects: false }))
  try {
    await once(server.listen(listen.port, listen.host), 'listening')
  } catch (error) {
    const cause = codeOf(error) === 'EADDRINUSE' ? 'another program has that port' : messageOf(error)
    throw new MusterError(
      'unavailable',
      `cannot serve ${what} on ${formatAddress(listen)}: ${cause}. Give another address.`,
    )
  }
  server.on('error', (error) => log.warn({ error: messageOf(error) }, `cannot accept a connection to ${what}`))
  const bound = server.address()
  const port = bound && typeof bound === 'object' ? bound.port : listen.port
  return {
    url: `${tls ? 'https' : 'http'}://${formatAddress({ ...listen, port })}`,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve))
      server.closeAllConnections()
      await closed
    },
  }
}
