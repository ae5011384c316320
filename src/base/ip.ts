// IP addresses and networks as numbers, for targeting and templates.
import { isIP } from 'node:net'
import ipaddr from 'ipaddr.js'

/** An address is a network whose prefix is all of its bits. */
export interface IpNetwork {
  version: 4 | 6
  /** As written: the bits after the prefix are kept. */
  address: bigint
  prefix: number
}

const IP_BITS = { 4: 32, 6: 128 } as const

/** Reads `10.0.0.1`, `10.0.0.0/8`, `10.0.0.0/255.0.0.0` or `fe80::/64`; null if it is none of these. */
export function parseIp(text: string): IpNetwork | null {
  const [host = '', mask, extra] = text.split('/')
  const version = host.includes(':') ? 6 : 4
  const address = parseAddress(version, version === 4 ? host : host.replace(/%.+/, ''))
  const prefix = mask === undefined ? IP_BITS[version] : parsePrefix(mask)
  if (address === null || prefix === null || prefix > IP_BITS[version] || extra !== undefined) return null
  return { version, address, prefix }
}

export function hostBits(network: IpNetwork): bigint {
  return BigInt(IP_BITS[network.version] - network.prefix)
}

export function inNetwork(network: IpNetwork, host: IpNetwork): boolean {
  return network.version === host.version && (network.address ^ host.address) >> hostBits(network) === 0n
}

export function formatIp(version: 4 | 6, address: bigint): string {
  const bytes = Buffer.from(address.toString(16).padStart(IP_BITS[version] / 4, '0'), 'hex')
  return ipaddr.fromByteArray([...bytes]).toString()
}

function parsePrefix(mask: string): number | null {
  if (/^\d{1,3}$/.test(mask)) return Number(mask)
  return isIP(mask) === 4 ? ipaddr.IPv4.parse(mask).prefixLengthFromSubnetMask() : null
}

/** ipaddr.js alone would take `010.1` and `0x7f.0.0.1`, which Python refuses, and read `::1.2.3.4` as `::ffff:1.2.3.4`. */
function parseAddress(version: 4 | 6, text: string): bigint | null {
  if (isIP(text) !== version) return null
  const bytes = ipaddr.parse(text.replace(/^::(?=\d+\.)/, '0::')).toByteArray()
  return bytes.reduce((address, byte) => (address << 8n) | BigInt(byte), 0n)
}
