// Salt's filters on IP and MAC addresses.
import { randomBytes } from 'node:crypto'
import { formatIp, hostBits, type IpNetwork, parseIp } from '../../../base/ip.ts'
import { signatures } from '../builtin.ts'
import { asText, checkCount, fail, type Item, itemsOf, quote, truthy, used } from '../item.ts'

export const NETWORK_FILTERS = signatures<Item>({
  'is_ip(options)': (item, options = null) => address(item, options, null) !== null,
  'is_ipv4(options)': (item, options = null) => address(item, options, 4n) !== null,
  'is_ipv6(options)': (item, options = null) => address(item, options, 6n) !== null,
  'ipv4(options)': (item, options = null) => eachAddress(item, options, 4n, written),
  'ipv6(options)': (item, options = null) => eachAddress(item, options, 6n, written),
  'ipaddr(options)': (item, options = null) => eachAddress(item, options, null, written),
  'ip_host(options, version)': (item, options = null, version = null) =>
    eachAddress(item, options, version, (ip) => written({ ...ip, hasPrefix: true })),
  'network_hosts(options, version)': (item, options = null, version = null) =>
    eachAddress(item, options, version, hosts),
  'network_size(options, version)': (item, options = null, version = null) =>
    eachAddress(item, options, version, (ip) => 1n << hostBits(ip)),
  ipwrap: (item) => (Array.isArray(item) ? item.map(bracketed) : bracketed(item)),
  'filter_by_networks(networks)': (item, networks) => {
    if (networks === null) return item
    const isAllowed = inAnyOf(itemsOf(networks).map(parsed))
    const within = (ips: Item) => itemsOf(ips).filter((ip) => isAllowed(parsed(ip)))
    return item instanceof Map ? new Map([...item].map(([name, ips]) => [name, within(ips)])) : within(item)
  },
  gen_mac: (prefix) => asText(prefix) + randomBytes(3).toString('hex').toUpperCase().replace(/../g, ':$&'),
  mac_str_to_bytes: (item) => {
    const digits = asText(item).replace(/[^\da-f]/gi, '')
    return digits.length === 12 ? Buffer.from(digits, 'hex') : fail(`${quote(item)} is no MAC address`)
  },
})

type Address = IpNetwork & { hasPrefix: boolean }

function parsed(item: Item): IpNetwork {
  return parseIp(asText(item)) ?? fail(`${quote(item)} is no IP address or network`)
}

/** One look-up for each length of prefix, however many networks there are. */
function inAnyOf(networks: IpNetwork[]): (ip: IpNetwork) => boolean {
  const nameOf = ({ version, address }: IpNetwork, bits: bigint) => `${version} ${address >> bits} ${bits}`
  const names = new Set(networks.map((network) => nameOf(network, hostBits(network))))
  const sizes = [...new Set(networks.map(hostBits))]
  return (ip) => sizes.some((bits) => names.has(nameOf(ip, bits)))
}

const among = (networks: string) => inAnyOf(networks.split(' ').map(parsed))

const isPrivate = among(
  '0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 192.0.0.170/31 192.0.2.0/24 ' +
    '192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 ' +
    '::/127 ::ffff:0:0/96 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10',
)

const KINDS: [names: RegExp, test: (ip: IpNetwork) => boolean][] = [
  [/^private$/, isPrivate],
  [/^(?:global|public)$/, (ip) => !isPrivate(ip)],
  [/^(?:link[-_]?local|ll)$/, among('169.254.0.0/16 fe80::/10')],
  [/^(?:site[-_]local|sl)$/, among('fec0::/10')],
  [/^(?:loopback|lo)$/, among('127.0.0.0/8 ::1')],
  [/^multicast$/, among('224.0.0.0/4 ff00::/8')],
  [/^reserved$/, among('240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9')],
  [/^unspecified$/, among('0.0.0.0 ::')],
]

function address(item: Item, options: Item, version: Item): Address | null {
  const ip = typeof used(item) === 'string' ? parseIp(asText(item)) : null
  if (!ip || (version !== null && version !== BigInt(ip.version))) return null
  const wanted = truthy(options) ? asText(options).split(',') : []
  const fits = KINDS.every(([names, test]) => !wanted.some((name) => names.test(name.trim())) || test(ip))
  return fits ? { ...ip, hasPrefix: asText(item).includes('/') } : null
}

/** One result for one address, or None; for a list, the results for those that qualify, IPv4 first. */
function eachAddress(item: Item, options: Item, version: Item, result: (ip: Address) => Item): Item {
  const found = (Array.isArray(item) ? item : [item]).flatMap((member) => address(member, options, version) ?? [])
  const results = found.sort((a, b) => a.version - b.version).map(result)
  return Array.isArray(item) ? results : (results[0] ?? null)
}

function written(ip: Address): string {
  return formatIp(ip.version, ip.address) + (ip.hasPrefix ? `/${ip.prefix}` : '')
}

function hosts(ip: IpNetwork): string[] {
  const bits = hostBits(ip)
  // A network's first address is its own, and in IPv4 its last is for broadcasts; the two smallest have neither.
  const [skipped, reserved] = bits <= 1n ? [0n, 0] : [1n, ip.version === 4 ? 2 : 1]
  const length = 2 ** Number(bits) - reserved
  checkCount(length)
  return Array.from({ length }, (_, index) =>
    formatIp(ip.version, ((ip.address >> bits) << bits) + skipped + BigInt(index)),
  )
}

function bracketed(item: Item): Item {
  return address(item, null, 6n) ? `[${item}]` : item
}
