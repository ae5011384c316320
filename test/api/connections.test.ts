import { once } from 'node:events'
import { createServer } from 'node:http'
import { expect, onTestFinished, test } from 'vitest'
import { until } from '../../scripts/simnet/until.ts'
import { boundHttpConnections } from '../../src/net/connections.ts'
import { flood } from '../support/flood.ts'

test('a request that waits for its answer outlasts any number of unfinished ones', async () => {
  const server = createServer().listen(0, '127.0.0.1')
  boundHttpConnections(server, 5)
  onTestFinished(() => server.close().closeAllConnections())
  await once(server, 'listening')
  const address = `127.0.0.1:${server.address().port}`
  const answer = fetch(`http://${address}/`)
  const [, response] = await once(server, 'request')
  const seen = flood(address, 20, (socket) => socket.write('POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n'))
  onTestFinished(seen.stop)
  await until('the places to change hands', () => seen.closed > 30)
  response.end('late')
  expect(await (await answer).text()).toBe('late')
})
