import { MusterError } from './errors.ts'

export const DEFAULT_PORT = 4507

const FORMS = [
  /^\/(?:ip4|ip6|dns|dns4|dns6)\/([^/\s]+)\/tcp\/(\d+)(?:\/p2p\/\w+)?$/,
  /^\[([\da-f:.]+)\](?::(\d+))?$/i,
  /^([\w.-]+)(?::(\d+))?$/,
  /^([\da-f]*:[\da-f]*:[\da-f:.]*)$/i,
]

/** Reads HOST, HOST:PORT, [IPV6]:PORT or a TCP multiaddr. `what` names the option or key for the error. */
export function parseAddress(text: string, what: string, defaultPort: number = DEFAULT_PORT): Address {
  const [, host, digits] = FORMS.map((form) => form.exec(text.trim())).find(Boolean) ?? []
  const port = digits === undefined ? defaultPort : Number(digits)
  if (host !== undefined && !/^\d+$/.test(host) && port <= 65535) return { host, port }
  throw new MusterError('usage', `${what}: '${text}' is not an address. Give HOST:PORT, such as 10.0.0.5:4507.`)
}

export function formatAddress({ host, port }: Address): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`
}

export interface Address {
  /** A name or an IP address. Names are resolved at every dial. */
  host: string
  port: number
}
