// Salt's core grains, read from this host's files. No program is started and no packet is sent.
import { existsSync } from 'node:fs'
import * as os from 'node:os'
import { SALT_VERSION, VERSION } from '../../base/version.ts'
import { readSystemFile } from '../../os/system-file.ts'
import { runsSystemd } from '../../os/systemd.ts'
import { type Dict, type Plain, toDict } from '../../value/value.ts'
import { linuxGrains } from './linux.ts'
import { networkGrains } from './network.ts'
import { osGrains } from './os.ts'

const MiB = 1024 * 1024

const DMI_FILES = {
  manufacturer: 'sys_vendor',
  productname: 'product_name',
  serialnumber: 'product_serial',
  uuid: 'product_uuid',
  biosvendor: 'bios_vendor',
  biosversion: 'bios_version',
  biosreleasedate: 'bios_date',
}

const HYPERVISORS: [RegExp, string][] = [
  [/vmware/i, 'VMware'],
  [/virtualbox|innotek/i, 'VirtualBox'],
  [/xen/i, 'xen'],
  [/microsoft.*virtual/i, 'HyperV'],
  [/google/i, 'gce'],
  [/kvm|qemu|openstack|amazon ec2|digitalocean/i, 'kvm'],
]

export async function coreGrains(): Promise<Dict> {
  const parts = await Promise.all([hardwareGrains(), agentGrains(), networkGrains(), osGrains()])
  const kernel = { kernel: os.type(), kernelrelease: os.release(), kernelversion: os.version() }
  return toDict(Object.assign(kernel, linuxGrains(), ...parts))
}

async function hardwareGrains(): Promise<Record<string, Plain>> {
  const [cpuinfo, meminfo] = await Promise.all([readSystemFile('/proc/cpuinfo'), readSystemFile('/proc/meminfo')])
  const dmi = await Promise.all(
    Object.entries(DMI_FILES).map(async ([grain, file]) => [grain, await readSystemFile(`/sys/class/dmi/id/${file}`)]),
  )
  const firmware: Record<string, string> = Object.fromEntries(dmi.filter(([, value]) => value))
  const cpus = os.cpus()
  const flags = /^(?:flags|Features)\s*: (.*)$/m.exec(cpuinfo)?.[1]?.split(' ') ?? []
  const hypervisor = HYPERVISORS.find(([sign]) => sign.test(`${firmware.manufacturer} ${firmware.productname}`))?.[1]
  const isContainer = ['/.dockerenv', '/run/.containerenv', '/run/systemd/container'].some(existsSync)
  return {
    cpuarch: os.machine(),
    cpu_model: cpus[0]?.model ?? 'Unknown',
    cpu_flags: flags,
    num_cpus: cpus.length || os.availableParallelism(),
    mem_total: Math.floor(os.totalmem() / MiB),
    swap_total: Math.floor(Number(/^SwapTotal:\s*(\d+)/m.exec(meminfo)?.[1] ?? 0) / 1024),
    virtual: isContainer ? 'container' : (hypervisor ?? (flags.includes('hypervisor') ? 'virtual' : 'physical')),
    ...firmware,
  }
}

async function agentGrains(): Promise<Record<string, Plain>> {
  const [machineId, firstProcess] = await Promise.all([
    readSystemFile('/etc/machine-id'),
    readSystemFile('/proc/1/comm'),
  ])
  const inits: Record<string, string> = { init: 'sysvinit', runit: 'runit', 'openrc-init': 'openrc' }
  const gid = process.getgid?.()
  const groupname = new RegExp(`^([^:\\n]+):[^:\\n]*:${gid}:`, 'm').exec(await readSystemFile('/etc/group'))?.[1]
  const path = process.env.PATH ?? ''
  return {
    saltversion: SALT_VERSION,
    saltversioninfo: SALT_VERSION.split('.').map(Number),
    musterversion: VERSION,
    ...(machineId && { machine_id: machineId }),
    init: runsSystemd() ? 'systemd' : (inits[firstProcess] ?? 'unknown'),
    shell: process.env.SHELL ?? process.env.ComSpec ?? '/bin/sh',
    path,
    systempath: path.split(process.platform === 'win32' ? ';' : ':'),
    pid: process.pid,
    username: username(),
    ...(gid !== undefined && { uid: process.getuid?.(), gid, groupname: groupname ?? String(gid) }),
  }
}

function username(): string {
  try {
    return os.userInfo().username
  } catch {
    // A container may run under a uid that has no name.
    return String(process.getuid?.())
  }
}
