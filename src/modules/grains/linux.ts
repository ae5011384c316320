// The grains that Linux's kernel gives: its command line, routes, disks and SELinux.
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import type { Plain } from '../../value/value.ts'

/** Files under /proc and /sys are in memory, so a synchronous read does not block. */
function read(path: string): string {
  try {
    return readFileSync(path, 'utf8').trim()
  } catch {
    return ''
  }
}

export function linuxGrains(): Record<string, Plain> {
  if (process.platform !== 'linux') return {}
  const devices = existsSync('/sys/block') ? readdirSync('/sys/block') : []
  const real = devices.filter((name) => !existsSync(`/sys/devices/virtual/block/${name}`))
  const spins = real.map((name) => read(`/sys/block/${name}/queue/rotational`))
  return {
    kernelparams: kernelParams(read('/proc/cmdline')),
    ...gateways(read('/proc/net/route'), read('/proc/net/ipv6_route')),
    disks: real.filter((_, index) => spins[index] === '1'),
    ssds: real.filter((_, index) => spins[index] === '0'),
    ...(['/usr/sbin', '/sbin'].some((dir) => existsSync(`${dir}/selinuxenabled`)) && { selinux: selinux() }),
  }
}

/** As in Salt, a word with a second `=` has no value. */
export function kernelParams(line: string): Plain {
  return (line.match(/(?:[^\s"]|"[^"]*")+/g) ?? []).map((word) => {
    const [name, ...values] = word.replaceAll('"', '').split('=')
    return [name, values.length === 1 ? values[0] : null]
  })
}

/** Each is the address of the default route's gateway, True for a route without one, or False. */
export function gateways(routes4: string, routes6: string): Record<string, string | boolean> {
  const hex4 = /^\S+\s+0{8}\s+(\w{8})(?:\s+\S+){4}\s+0{8}\s/m.exec(routes4)?.[1]
  const hex6 = /^0{32} 00 0{32} 00 (\w{32})(?: \w+){4} +(?!lo$)\S+$/m.exec(routes6)?.[1]
  const gateway = (hex: string | undefined, address: (hex: string) => string) =>
    hex !== undefined && (/^0+$/.test(hex) || address(hex))
  return {
    ip_gw: (hex4 ?? hex6) !== undefined,
    ip4_gw: gateway(hex4, (hex) => Buffer.from(hex, 'hex').reverse().join('.')),
    ip6_gw: gateway(hex6, (hex) => new URL(`http://[${hex.replace(/.{4}(?!$)/g, '$&:')}]`).hostname.slice(1, -1)),
  }
}

function selinux(): Plain {
  const enforce = read('/sys/fs/selinux/enforce')
  return { enabled: enforce !== '', enforced: { 1: 'Enforcing', 0: 'Permissive' }[enforce] ?? 'Disabled' }
}
