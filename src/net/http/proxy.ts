import { inNetwork, parseIp } from '../../base/ip.ts'

const NEVER_PROXIED = ['localhost', '127.0.0.0/8', '::1']

/** The proxy that `http_proxy`, `https_proxy` and `no_proxy` choose for an address. */
export function proxyFor(url: URL, env = process.env): URL | undefined {
  const read = (name: string) => env[name] ?? env[name.toUpperCase()] ?? ''
  const name = `${url.protocol.slice(0, -1)}_proxy`
  const written = read(name).trim()
  const exceptions = [
    ...NEVER_PROXIED,
    ...(read('no_proxy')
      .toLowerCase()
      .match(/[^\s,]+/g) ?? []),
  ]
  if (!written || exceptions.some((exception) => covers(exception, url))) return undefined
  const address = written.includes('://') ? written : `http://${written}`
  // The value is not shown, as it may hold a password.
  if (!/^https?:/i.test(address) || !URL.canParse(address)) throw new Error(`${name} is no http:// or https:// address`)
  return new URL(address)
}

/** An exception is `*`, a network, an address, or a name with all those under it. The last two may have a port. */
function covers(exception: string, url: URL): boolean {
  const bare = (host: string) => host.replace(/^\[|\]$|\.$/g, '')
  const [, name = exception, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(exception) ?? []
  if (port && port !== (url.port || (url.protocol === 'https:' ? '443' : '80'))) return false
  if (name === '*') return true
  const [network, ip] = [parseIp(bare(name)), parseIp(bare(url.hostname))]
  if (ip) return network !== null && inNetwork(network, ip)
  return `.${bare(url.hostname)}`.endsWith(`.${bare(name).replace(/^\*?\./, '')}`)
}
