// IP addresses and networks as numbers. It needs no socket, so targeting and templates can both use it.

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
  const address = version === 4 ? parseV4(host) : parseV6(host.replace(/%.+/, ''))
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
  if (version === 4) return [24n, 16n, 8n, 0n].map((shift) => (address >> shift) & 255n).join('.')
  const groups = address.toString(16).padStart(32, '0').match(/.{4}/g) ?? []
  return new URL(`http://[${groups.join(':')}]`).hostname.slice(1, -1)
}

function parsePrefix(mask: string): number | null {
  if (/^\d{1,3}$/.test(mask)) return Number(mask)
  const bits = parseV4(mask)?.toString(2).padStart(32, '0') ?? ''
  return /^(1*)0*$/.test(bits) && bits !== '' ? bits.lastIndexOf('1') + 1 : null
}

const BYTE = '(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)'
const V4 = new RegExp(`^${BYTE}\\.${BYTE}\\.${BYTE}\\.${BYTE}$`)

function parseV4(text: string): bigint | null {
  const bytes = V4.exec(text)
  return (
    bytes && BigInt(((Number(bytes[1]) * 256 + Number(bytes[2])) * 256 + Number(bytes[3])) * 256 + Number(bytes[4]))
  )
}

const GROUPS = /^(?:[\da-f]{1,4}(?::[\da-f]{1,4}){0,7})?$/i

function parseV6(text: string): bigint | null {
  // The last two groups may be written as an IPv4 address.
  const hex = text.replace(
    /(?<=:)\d+\..*/,
    (dotted) => parseV4(dotted)?.toString(16).padStart(8, '0').replace(/.{4}/, '$&:') ?? dotted,
  )
  const halves = hex.split('::')
  if (halves.length > 2 || !halves.every((half) => GROUPS.test(half))) return null
  const [head = '', tail = ''] = halves.map((half) =>
    half === '' ? '' : half.split(':').reduce((all, group) => all + group.padStart(4, '0'), ''),
  )
  const missing = 32 - head.length - tail.length
  return (halves.length === 2 ? missing > 0 : missing === 0) ? BigInt(`0x${head}${'0'.repeat(missing)}${tail}`) : null
}
