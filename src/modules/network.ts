import { once } from 'node:events'
import { connect as dial } from 'node:net'
import { hostname, networkInterfaces } from 'node:os'
import { MusterError, messageOf } from '../base/errors.ts'
import { formatIp, hostBits, inNetwork, parseIp } from '../base/ip.ts'
import { flag, integer, oneOf, seconds, text } from '../functions/params.ts'
import { operand, tryTool } from '../os/processes/program.ts'
import { declare } from './context.ts'

function networkOf(cidr: string) {
  const network = parseIp(cidr)
  if (!network) throw new MusterError('usage', `'${cidr}' is not an address or a network.`)
  return network
}

const isWithin = (address: string, cidr: string) => inNetwork(networkOf(cidr), networkOf(address))
const PRIVATE = [
  '10.0.0.0/8',
  '172.16.0.0/12',
  '192.168.0.0/16',
  '127.0.0.0/8',
  '169.254.0.0/16',
  'fc00::/7',
  'fe80::/10',
  '::1',
]
const isPrivateAddress = (address: string) => PRIVATE.some((cidr) => isWithin(address, cidr))

function addresses(family: 'IPv4' | 'IPv6', only?: string) {
  const chosen = Object.entries(networkInterfaces()).filter(([name]) => only === undefined || name === only)
  return chosen.flatMap(([, list = []]) => list).filter((entry) => entry.family === family)
}

function describe(name: string) {
  const list = networkInterfaces()[name]
  if (!list)
    throw new MusterError(
      'failed',
      `No interface '${name}' has an address. There are: ${Object.keys(networkInterfaces()).join(', ')}.`,
    )
  const inet = addresses('IPv4', name).map(({ address, netmask, internal }) => {
    const mask = netmask.split('.')
    const broadcast = internal
      ? null
      : address
          .split('.')
          .map((part, index) => Number(part) | (255 ^ Number(mask[index])))
          .join('.')
    return { address, netmask, broadcast, label: name }
  })
  const inet6 = addresses('IPv6', name).map(({ address, cidr, internal, scopeid }) => ({
    address,
    prefixlen: cidr?.split('/')[1],
    scope: internal ? 'host' : scopeid ? 'link' : 'global',
  }))
  return { hwaddr: list[0]?.mac, up: true, ...(inet.length > 0 && { inet }), ...(inet6.length > 0 && { inet6 }) }
}

export const interfaces = declare({
  name: 'network.interfaces',
  help: 'Describe the interfaces that are up and have an address.',
  params: {},
  readOnly: true,
  run: () => new Map(Object.keys(networkInterfaces()).map((name) => [name, describe(name)])),
})

const params = { iface: text() }

export const interface_ = declare({
  name: 'network.interface',
  help: "Describe an interface's IPv4 addresses.",
  params,
  run: ({ iface }) => describe(iface).inet ?? '',
})
export const interfaceIp = declare({
  name: 'network.interface_ip',
  help: "Return an interface's first IPv4 address.",
  params,
  run: ({ iface }) => describe(iface).inet?.[0]?.address ?? '',
})
export const hwAddr = declare({
  name: 'network.hw_addr',
  help: "Return an interface's hardware address.",
  params,
  run: ({ iface }) => describe(iface).hwaddr,
})

const listing = (name: string, family: 'IPv4' | 'IPv6') =>
  declare({
    name,
    help: `List the host's ${family} addresses.`,
    params: {
      interface: text().optional(),
      include_loopback: flag().default(false),
      cidr: text().optional(),
      type: oneOf('public', 'private').optional(),
    },
    readOnly: true,
    run: (args) =>
      addresses(family, args.interface)
        .filter(({ internal }) => !internal || args.include_loopback || args.interface)
        .map(({ address }) => address)
        .filter(
          (address) =>
            (!args.cidr || isWithin(address, args.cidr)) &&
            (!args.type || isPrivateAddress(address) === (args.type === 'private')),
        )
        .sort(),
  })

export const ipAddrs = listing('network.ip_addrs', 'IPv4')
export const ipaddrs = listing('network.ipaddrs', 'IPv4')
export const ipAddrs6 = listing('network.ip_addrs6', 'IPv6')
export const ipaddrs6 = listing('network.ipaddrs6', 'IPv6')

export const subnets = declare({
  name: 'network.subnets',
  help: "List the host's IPv4 networks.",
  params: {},
  run() {
    const networks = addresses('IPv4')
      .filter(({ internal }) => !internal)
      .map(
        ({ address, netmask, cidr }) =>
          `${formatIp(4, networkOf(address).address & networkOf(netmask).address)}/${cidr?.split('/')[1]}`,
      )
    return [...new Set(networks)].sort()
  },
})

export const inSubnet = declare({
  name: 'network.in_subnet',
  help: 'Return whether the host has an address in a network.',
  params: { cidr: text() },
  run: ({ cidr }) => [...addresses('IPv4'), ...addresses('IPv6')].some(({ address }) => isWithin(address, cidr)),
})

export const ipInSubnet = declare({
  name: 'network.ip_in_subnet',
  help: 'Return whether an address is in a network.',
  params: { ip_addr: text(), cidr: text() },
  run: ({ ip_addr, cidr }) => isWithin(ip_addr, cidr),
})
export const isPrivate = declare({
  name: 'network.is_private',
  help: 'Return whether an address is a private one.',
  params: { ip_addr: text() },
  run: ({ ip_addr }) => isPrivateAddress(ip_addr),
})
export const getHostname = declare({
  name: 'network.get_hostname',
  help: "Return the host's name.",
  params: {},
  run: () => hostname(),
})
export const getFqdn = declare({
  name: 'network.get_fqdn',
  help: "Return the host's full name.",
  params: {},
  run: async (_, { grains }) => (await grains()).get('fqdn'),
})

export const connect = declare({
  name: 'network.connect',
  help: 'Try a TCP connection from the minion.',
  params: { host: text(), port: integer(), timeout: seconds().default(5) },
  async run({ host, port, timeout }, { signal }) {
    const socket = dial({ host, port, timeout: timeout * 1000 })
    socket.once('timeout', () => socket.destroy(new Error(`no answer in ${timeout}s`)))
    try {
      await once(socket, 'connect', { signal })
      return {
        result: true,
        comment: `Successfully connected to ${host} (${socket.remoteAddress}) on tcp port ${port}`,
      }
    } catch (error) {
      return { result: false, comment: `Unable to connect to ${host} on tcp port ${port}: ${messageOf(error)}` }
    } finally {
      socket.destroy()
    }
  },
})

export const ping = declare({
  name: 'network.ping',
  help: "Ping a host four times, and return ping's output, or with return_boolean whether it answered.",
  params: { host: text(), timeout: integer().optional(), return_boolean: flag().default(false) },
  async run({ host, timeout, return_boolean }, context) {
    const options = process.platform === 'win32' ? [] : ['-c', '4', ...(timeout ? ['-W', String(timeout)] : [])]
    const { retcode, stdout } = await tryTool(['ping', ...options, operand(host, 'host')], context, {
      mergeStderr: true,
    })
    if (return_boolean) return retcode === 0
    if (retcode !== 0) context.fail(`ping exited with status ${retcode}`, retcode)
    return stdout.trimEnd()
  },
})

export const calcNet = declare({
  name: 'network.calc_net',
  help: 'Return the network of an address with a prefix or a netmask.',
  params: { ip_addr: text(), netmask: text().optional() },
  run({ ip_addr, netmask }) {
    const ip = networkOf(netmask === undefined ? ip_addr : `${ip_addr}/${netmask}`)
    return `${formatIp(ip.version, (ip.address >> hostBits(ip)) << hostBits(ip))}/${ip.prefix}`
  },
})
