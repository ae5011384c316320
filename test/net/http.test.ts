import { once } from 'node:events'
import { createServer, type RequestListener, type Server } from 'node:http'
import { text } from 'node:stream/consumers'
import { gzipSync } from 'node:zlib'
import { expect, onTestFinished, test, vi } from 'vitest'
import { HttpPeer } from '../../src/features/returners/sinks/http-peer.ts'
import { download } from '../../src/net/http/download.ts'
import { proxyFor } from '../../src/net/http/proxy.ts'
import { request } from '../../src/net/http/request.ts'

async function listening(server: Server): Promise<string> {
  onTestFinished(() => server.close().closeAllConnections())
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return `127.0.0.1:${Object(server.address()).port}`
}

const serve = (listener: RequestListener) => listening(createServer(listener))
const fetched = (url: string) => text(download(url, new AbortController().signal))
const basic = (login: string) => `Basic ${btoa(login)}`
const NO_TLS = { ca: null, cert: null, key: null }

test.each([
  ['http://a.example', '', true],
  ['http://a.example', '*', false],
  ['http://a.b.example', 'x, .B.example', false],
  ['http://b.example', '*.b.example', false],
  ['http://ab.example', 'b.example', true],
  ['http://a.example', 'a.example:80', false],
  ['http://a.example:81', 'a.example:80', true],
  ['http://10.1.2.3', '10.0.0.0/8', false],
  ['http://10.1.2.3', '2.3', true],
  ['http://[fd00::1]:81', '[fd00::1]:81', false],
  ['http://localhost', '', false],
  ['http://[::1]', '', false],
  ['https://a.example', '', false],
])('with http_proxy, %s and no_proxy=%s: proxied is %s', (url, no_proxy, isProxied) => {
  const proxy = proxyFor(new URL(url), { HTTP_PROXY: 'proxy:3128', no_proxy })
  expect(proxy?.href).toBe(isProxied ? 'http://proxy:3128/' : undefined)
})

test('a proxy of another kind is refused, and its password is not shown', () => {
  const choose = () => proxyFor(new URL('https://a.example'), { https_proxy: 'socks5://u:secret@proxy' })
  expect(choose).toThrow(new Error('https_proxy is no http:// or https:// address'))
})

test('a download follows redirects, and keeps its login from other servers', async () => {
  const other = await serve(({ headers }, response) =>
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(`login ${headers.authorization}`)),
  )
  const first = await serve(({ url, headers }, response) => {
    const location = { '/near': `http://${first}/end`, '/far': `http://${other}/`, '/loop': '/loop' }[url ?? '']
    response.writeHead(location ? 302 : 200, location ? { location } : {}).end(headers.authorization)
  })
  expect(await fetched(`http://ada:p%40ss@${first}/near`)).toBe(basic('ada:p@ss'))
  expect(await fetched(`http://ada:p%40ss@${first}/far`)).toBe('login undefined')
  await expect(fetched(`http://${first}/loop`)).rejects.toThrow('redirect count exceeded')
})

test('downloads and returners go through http_proxy, with its login', async () => {
  const proxy = await serve(async (asked, response) =>
    response.end([asked.url, asked.headers.host, asked.headers['proxy-authorization'], await text(asked)].join()),
  )
  // Not exempt as loopback is, and yet this host.
  const site = proxy.replace('127.0.0.1', '0.0.0.0')
  vi.stubEnv('http_proxy', `http://u:p@${proxy}`).stubEnv('no_proxy', '')
  onTestFinished(() => void vi.unstubAllEnvs())
  const seen = `http://${site}/a?b,${site},${basic('u:p')},`
  expect(await fetched(`http://${site}/a?b`)).toBe(seen)
  expect((await new HttpPeer(NO_TLS).post(`http://${site}/a?b`, {}, '[]', 60_000)).text).toBe(`${seen}[]`)
})

test('HTTPS asks the proxy for a tunnel, and speaks only TLS in it', async () => {
  const proxy = createServer().on('connect', ({ url, headers }, socket) => {
    if (!headers['proxy-authorization']) return socket.end('HTTP/1.1 407 Who\r\n\r\n')
    socket.write('HTTP/1.1 200 OK\r\n\r\n')
    socket.once('data', (hello) => {
      seen = [url, hello[0]]
      socket.destroy()
    })
  })
  let seen: unknown[] = []
  const address = await listening(proxy)
  const url = new URL(`https://${address}/secret`)
  await expect(request(url, { proxy: new URL(`http://${address}`) })).rejects.toThrow(/the proxy .* answered 407/)
  await expect(request(url, { proxy: new URL(`http://u:p@${address}`) })).rejects.toThrow()
  const TLS_HANDSHAKE = 22
  expect(seen).toEqual([address, TLS_HANDSHAKE])
})

test('a server that falls silent is given up, before its head or after', async () => {
  const site = await serve(({ url }, response) => url === '/begun' && response.write('part'))
  const read = async (path: string) => text(await request(new URL(`http://${site}${path}`), { silenceMaxMs: 100 }))
  await expect(read('/')).rejects.toThrow('it has gone silent')
  await expect(read('/begun')).rejects.toThrow('it has gone silent')
  await expect(new HttpPeer(NO_TLS).post(`http://${site}/begun`, {}, '', 100)).rejects.toThrow('no answer within')
})
