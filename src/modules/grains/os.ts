// The grains that name the operating system, in Salt's spelling.
import { machine, release, version } from 'node:os'
import { readSystemFile } from '../../os/system-file.ts'
import type { Plain } from '../../value/value.ts'

/** `ID` of os-release, to the grains `os` and `os_family`. */
const DISTRIBUTIONS: Record<string, [os: string, family: string]> = {
  debian: ['Debian', 'Debian'],
  ubuntu: ['Ubuntu', 'Debian'],
  raspbian: ['Raspbian', 'Debian'],
  linuxmint: ['Mint', 'Debian'],
  rhel: ['RedHat', 'RedHat'],
  centos: ['CentOS', 'RedHat'],
  fedora: ['Fedora', 'RedHat'],
  rocky: ['Rocky', 'RedHat'],
  almalinux: ['AlmaLinux', 'RedHat'],
  amzn: ['Amazon', 'RedHat'],
  ol: ['OEL', 'RedHat'],
  suse: ['SUSE', 'Suse'],
  sles: ['SUSE', 'Suse'],
  'opensuse-leap': ['SUSE', 'Suse'],
  'opensuse-tumbleweed': ['SUSE', 'Suse'],
  arch: ['Arch', 'Arch'],
  alpine: ['Alpine', 'Alpine'],
  gentoo: ['Gentoo', 'Gentoo'],
}

const DEBIAN_ARCHITECTURES: Record<string, string> = {
  x86_64: 'amd64',
  aarch64: 'arm64',
  i686: 'i386',
  armv7l: 'armhf',
  ppc64le: 'ppc64el',
}

export async function osGrains(): Promise<Record<string, Plain>> {
  if (process.platform === 'win32')
    return windowsGrains(version(), release(), process.env.PROCESSOR_ARCHITECTURE ?? machine())
  if (process.platform === 'darwin') return { os: 'MacOS', os_family: 'MacOS', osfullname: 'macOS', osarch: machine() }
  return distributionGrains(
    (await readSystemFile('/etc/os-release')) || (await readSystemFile('/usr/lib/os-release')),
    machine(),
  )
}

export function distributionGrains(osRelease: string, cpuarch: string): Record<string, Plain> {
  const fields = new Map([...osRelease.matchAll(/^(\w+)=(["']?)(.*)\2$/gm)].map(([, key, , value]) => [key, value]))
  const name = fields.get('NAME') ?? 'Linux'
  const [own, ...like] = `${fields.get('ID')} ${fields.get('ID_LIKE')}`.split(' ').map((id) => DISTRIBUTIONS[id])
  const os = name === 'CentOS Stream' ? name : (own?.[0] ?? name.replace(/ (GNU\/)?Linux$/, ''))
  const family = (own ?? like.find(Boolean))?.[1] ?? os
  const osrelease = fields.get('VERSION_ID') ?? ''
  const info = osrelease
    .split('.')
    .filter(Boolean)
    .map((part) => (/^\d+$/.test(part) ? Number(part) : part))
  const osfullname = os === 'Debian' ? os : name
  const oscodename =
    fields.get('VERSION_CODENAME') ||
    /\((.+)\)/.exec(fields.get('VERSION') ?? '')?.[1] ||
    fields.get('PRETTY_NAME') ||
    ''
  return {
    os,
    os_family: family,
    osfullname,
    osrelease,
    osrelease_info: info,
    ...(typeof info[0] === 'number' && { osmajorrelease: info[0] }),
    oscodename,
    osfinger: `${osfullname}-${os === 'Ubuntu' ? osrelease : (info[0] ?? '')}`,
    osarch: family === 'Debian' ? (DEBIAN_ARCHITECTURES[cpuarch] ?? cpuarch) : cpuarch,
    lsb_distrib_id: name,
    lsb_distrib_release: osrelease,
    lsb_distrib_codename: oscodename,
  }
}

/** `product` is as "Windows Server 2022 Datacenter", which Salt calls release "2022Server". */
export function windowsGrains(product: string, build: string, architecture: string): Record<string, Plain> {
  const [, server, number = build, revision = ''] = /Windows (Server )?([\d.]+)(?: (R2))?/.exec(product) ?? []
  const osrelease = `${number}${server ? 'Server' : ''}${revision}`
  return {
    os: 'Windows',
    os_family: 'Windows',
    kernel: 'Windows',
    osfullname: `Microsoft ${product}`,
    osrelease,
    osversion: build,
    osfinger: `Windows-${osrelease}`,
    cpuarch: architecture,
    osarch: architecture,
    init: 'Windows',
  }
}
