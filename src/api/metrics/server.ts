// `--metrics`: Prometheus's page, health and readiness. They need no login, and on a minion must use little memory.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { Registry } from 'prom-client'
import type { Address } from '../../base/address.ts'
import { formatAddress } from '../../base/address.ts'
import { codeOf, MusterError, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Log } from '../../base/log.ts'
import { boundHttpConnections } from '../../net/connections.ts'
import { Counters } from './counters.ts'
import { gaugesOf } from './gauges.ts'
import type { Instruments } from './readings.ts'

export interface MetricsServer {
  close(): Promise<void>
}

type Answer = [status: number, body: string, type?: string]

export async function serveMetrics(asked: Address, instruments: Instruments, log: Log): Promise<MetricsServer> {
  const counters = new Counters(instruments.roles)
  const answer = routes(instruments, counters)
  const server = createServer(async ({ method = '', url = '' }, response) => {
    const [status, body, type = 'text/plain; charset=utf-8'] = await answer(method, url).catch((error): Answer => {
      log.error({ cause: messageOf(error) }, 'cannot read the metrics')
      return [500, "the metrics cannot be read: see the agent's log\n"]
    })
    response.writeHead(status, { 'Content-Type': type, 'Cache-Control': 'no-store', Allow: 'GET, HEAD' }).end(body)
  })
  boundHttpConnections(server, limits.metricsConnectionsMax)
  server.timeout = limits.metricsIdleMs
  try {
    await once(server.listen(asked.port, asked.host), 'listening')
  } catch (error) {
    counters.stop()
    const cause = codeOf(error) === 'EADDRINUSE' ? 'another program has that port' : messageOf(error)
    throw new MusterError('unavailable', `cannot serve metrics on ${formatAddress(asked)}: ${cause}. Change --metrics.`)
  }
  instruments.report(counters)
  const bound = server.address()
  const address = { host: asked.host, port: typeof bound === 'object' && bound ? bound.port : asked.port }
  log.info({ address: formatAddress(address) }, 'serving metrics')
  return {
    async close() {
      counters.stop()
      const closed = once(server.close(), 'close')
      server.closeAllConnections()
      await closed
    },
  }
}

function routes(instruments: Instruments, counters: Counters): (method: string, url: string) => Promise<Answer> {
  const scrape = async (): Promise<string> => {
    const gauges = gaugesOf(await instruments.read(), instruments.unready() === null)
    return Registry.merge([gauges, counters.registry]).metrics()
  }
  // Anyone may scrape, so concurrent scrapes share one reading.
  let scraping: Promise<string> | undefined
  return async (method, url) => {
    if (method !== 'GET' && method !== 'HEAD') return [405, 'only GET and HEAD are served here\n']
    switch (url.split('?', 1)[0]) {
      case '/metrics':
        scraping ??= scrape().finally(() => {
          scraping = undefined
        })
        return [200, await scraping, Registry.PROMETHEUS_CONTENT_TYPE]
      case '/health':
      case '/healthz':
        return [200, 'ok\n']
      case '/ready':
      case '/readyz': {
        const cause = instruments.unready()
        return cause === null ? [200, 'ready\n'] : [503, `not ready: ${cause}\n`]
      }
      default:
        return [404, 'no such page. There are /metrics, /healthz and /readyz.\n']
    }
  }
}
