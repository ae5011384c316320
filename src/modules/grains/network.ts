// The grains that describe the host's names and addresses. They ask no name server, which could stall a start.
import { hostname, type NetworkInterfaceInfo, networkInterfaces } from 'node:os'
import { readSystemFile } from '../../os/system-file.ts'
import type { Plain } from '../../value/value.ts'

export async function networkGrains(): Promise<Record<string, Plain>> {
  const hostsFile =
    process.platform === 'win32' ? `${process.env.SystemRoot}\\System32\\drivers\\etc\\hosts` : '/etc/hosts'
  const [hosts, resolver] = await Promise.all([rowsOf(hostsFile), rowsOf('/etc/resolv.conf')])
  const name = hostname()
  const [host = name] = name.split('.')
  const own = hosts.filter((row) => row.slice(1).some((alias) => alias === name || alias.startsWith(`${name}.`)))
  const fqdn = name.includes('.') ? name : (own.flat().find((alias) => alias.startsWith(`${host}.`)) ?? name)
  const ownAddresses = own.flatMap((row) => row.slice(0, 1))

  const interfaces = Object.entries(networkInterfaces()).map(([key, list = []]) => ({ key, list }))
  const each = (pick: (list: NetworkInterfaceInfo[]) => Plain) =>
    new Map(interfaces.map(({ key, list }) => [key, pick(list)]))
  const of = (family: string) => (list: NetworkInterfaceInfo[]) =>
    list.filter((entry) => entry.family === family).map(({ address }) => address)
  const all = interfaces.flatMap(({ list }) => list)
  const setting = (key: string) => resolver.filter(([first]) => first === key).flatMap((row) => row.slice(1))
  const isV6 = (address: string) => address.includes(':')
  return {
    host,
    nodename: name,
    localhost: name,
    fqdn,
    domain: fqdn.slice(host.length + 1),
    fqdn_ip4: ownAddresses.filter((address) => !isV6(address)),
    fqdn_ip6: ownAddresses.filter(isV6),
    ipv4: of('IPv4')(all).sort(),
    ipv6: of('IPv6')(all).sort(),
    ip_interfaces: each((list) => list.map(({ address }) => address)),
    ip4_interfaces: each(of('IPv4')),
    ip6_interfaces: each(of('IPv6')),
    hwaddr_interfaces: each((list) => list[0]?.mac),
    dns: {
      nameservers: setting('nameserver'),
      ip4_nameservers: setting('nameserver').filter((address) => !isV6(address)),
      ip6_nameservers: setting('nameserver').filter(isV6),
      domain: setting('domain')[0] ?? '',
      search: setting('search'),
      options: setting('options'),
    },
  }
}

async function rowsOf(path: string): Promise<string[][]> {
  return (await readSystemFile(path)).split('\n').map((line) =>
    line
      .replace(/[#;].*/, '')
      .trim()
      .split(/\s+/),
  )
}
