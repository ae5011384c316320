// From flags and files to settings. A key is known because it is read here; docs/configuration.md lists them.

import { hostname } from 'node:os'
import path from 'node:path'
import type { Address } from '../base/address.ts'
import { DEFAULT_PORT } from '../base/address.ts'
import { didYouMean } from '../base/nearest.ts'
import { NO_FLEET_FINGERPRINT, parseFleetFingerprint } from '../fleet/fleet-fingerprint.ts'
import type { Role } from '../protocol/names.ts'
import type { Dict } from '../value/value.ts'
import { readAccess } from './access.ts'
import { Config, type Flags, loadKeys } from './config.ts'
import { defaultSettings } from './defaults.ts'
import { defaultDataDir, readConfigFile, readConfigFiles } from './directories.ts'
import { Entry } from './entry.ts'
import { readLogs } from './logs.ts'
import { readNodegroups } from './nodegroups.ts'
import { readPeerRules, readPeerRunRules } from './peer-rules.ts'
import { readEventSettings } from './reactor.ts'
import { readReturners } from './returners.ts'
import { readRoutineSettings } from './routines.ts'
import type { Settings } from './settings.ts'
import { readRoots, readStateSettings } from './states.ts'

const ROLE_NAMES = new Map<string, Role>([
  ['master', 'master'],
  ['relay', 'relay'],
  ['syndic', 'relay'],
  ['minion', 'minion'],
])

const METRICS_PORT = 4509
const HOUR_MS = 3_600_000

/** Throws a `MusterError` that names the flag, or the file and line, of a wrong value. */
export function loadSettings(configDir: string, flags: Flags = {}): { settings: Settings; warnings: string[] } {
  return settingsFrom(new Config(configDir, readConfigFiles(configDir), flags), configDir)
}

export function settingsFrom(config: Config, configDir: string): { settings: Settings; warnings: string[] } {
  const base = defaultSettings({
    configDir,
    dataDir: config.get('data_dir')?.path() ?? defaultDataDir(configDir),
    id: (config.get('id') ?? hostnameEntry()).name(),
    roles: readRoles(config),
    raw: config.raw,
  })
  const listen = readListen(config)
  const warnings: string[] = []
  const settings: Settings = {
    ...base,
    site: config.get('site')?.name() ?? base.site,
    join: readJoin(config),
    token: config.get('token')?.text().trim() ?? base.token,
    fleet: readFleet(config.get('fleet_fingerprint')),
    listen: base.listen && (listen ?? base.listen),
    advertise: readAddresses(config.get('advertise'), listen?.port || DEFAULT_PORT) ?? base.advertise,
    metrics: config.get('metrics')?.address(METRICS_PORT) ?? base.metrics,
    ...readLogs(config, warnings),
    returners: readReturners(config, base.roles.includes('master'), warnings),
    ...minionSettings(config, base),
    ...masterSettings(config, base, warnings),
    ...readEventSettings(config, base),
    ...fileSettings(config, base),
    access: readAccess(config, base.access, base.roles, warnings),
    states: readStateSettings(config, base.states),
    routines: readRoutineSettings(config, base.routines),
  }
  // Its own minion runs other people's jobs, and their results go to the returners.
  if (base.roles.includes('master')) settings.raw = config.withoutPrivate()
  warnings.push(...config.unknown().map(unknownKeyWarning))
  if (listen && !base.listen) warnings.push('a minion opens no port, so listen is ignored. Add --relay or --master.')
  return { settings, warnings }
}

function hostnameEntry(): Entry {
  return new Entry(hostname(), [], { where: () => "this host's name cannot be its id, so give --id", directory: '.' })
}

function readRoles(config: Config): Role[] {
  const entries = config.get('roles')?.commaItems() ?? []
  const asked = new Set(entries.map((entry) => entry.choice(ROLE_NAMES)))
  return asked.size > 0 ? [...new Set(ROLE_NAMES.values())].filter((role) => asked.has(role)) : ['minion']
}

function readAddresses(entry: Entry | undefined, defaultPort: number | undefined): Address[] | undefined {
  return entry?.commaItems().map((item) => {
    const address = item.address(defaultPort)
    if (address.port === 0) throw item.wrong(`nothing can be dialled on port 0. Give the port of ${address.host}.`)
    return address
  })
}

function readJoin(config: Config): Address[] {
  const master = config.get('master')
  if (typeof master?.value === 'boolean') {
    throw master.wrong("this key holds the address to join. To make this host a master, write 'roles: [master]'.")
  }
  const port = config.get('master_port')?.port()
  const syndicPort = config.get('syndic_master_port')?.port() ?? port
  const choices = [
    readAddresses(config.get('join'), port),
    readAddresses(config.get('syndic_master'), syndicPort),
    readAddresses(master, port),
  ]
  return choices.find(Boolean) ?? []
}

function readListen(config: Config): Address | undefined {
  const port = config.get('ret_port')?.port()
  const saltAddress = config.get('interface')?.address(port)
  const portOnly = port === undefined ? undefined : { host: '0.0.0.0', port }
  return config.get('listen')?.address(port) ?? saltAddress ?? portOnly
}

function minionSettings(config: Config, base: Settings) {
  // Plug-ins read these from the raw config.
  for (const key of ['module_dirs', 'grains_dirs', 'states_dirs', 'autoload_dynamic_modules']) config.get(key)
  // Salt's -1 and 0 mean "no limit", and muster always has one.
  const processes = config.get('process_count_max')?.count(-1) ?? 0
  return {
    grains: readGrains(config, base.configDir),
    directReturns: config.get('direct_returns')?.boolean() ?? base.directReturns,
    concurrentJobs: processes > 0 ? processes : base.concurrentJobs,
  }
}

/** As in Salt, the `grains` key wins over the `grains` file. */
function readGrains(config: Config, configDir: string): Dict {
  const file = readConfigFile(path.join(configDir, 'grains'))
  return new Map([...(file ? loadKeys(file) : []), ...(config.get('grains')?.dict() ?? [])])
}

function masterSettings(config: Config, base: Settings, warnings: string[]) {
  const nodegroups = config.get('nodegroups')
  const peer = config.get('peer')
  const peerRun = config.get('peer_run')
  return {
    timeoutMs: readTimeoutMs(config) ?? base.timeoutMs,
    nodegroups: nodegroups ? readNodegroups(nodegroups) : base.nodegroups,
    batchSafeLimit: config.get('batch_safe_limit')?.count() ?? base.batchSafeLimit,
    batchSafeSize: config.get('batch_safe_size')?.amount() ?? base.batchSafeSize,
    retentionMs: readRetentionMs(config) ?? base.retentionMs,
    retentionMaxBytes: config.get('keep_jobs_max_bytes')?.count(1) ?? base.retentionMaxBytes,
    auditRetentionMs:
      (config.get('keep_audit_seconds')?.durationMs() ?? base.auditRetentionMs) || Number.MAX_SAFE_INTEGER,
    autoAccept: config.get('auto_accept')?.boolean() ?? base.autoAccept,
    autosignFile: config.get('autosign_file')?.path() ?? base.autosignFile,
    autorejectFile: config.get('autoreject_file')?.path() ?? base.autorejectFile,
    peer: peer ? readPeerRules(peer, warnings) : base.peer,
    peerRun: peerRun ? readPeerRunRules(peerRun, warnings) : base.peerRun,
  }
}

function readFleet(entry: Entry | undefined): string | null {
  if (!entry) return null
  const fleet = parseFleetFingerprint(entry.text())
  if (fleet) return fleet
  throw entry.wrong(`that ${NO_FLEET_FINGERPRINT}`)
}

function fileSettings(config: Config, base: Settings) {
  const bytesOf = (key: string, usual: number): number => (config.get(key)?.count() ?? usual / 2 ** 20) * 2 ** 20
  const fileRecvMaxBytes = bytesOf('file_recv_max_size', base.fileRecvMaxBytes)
  const perMinion = bytesOf('file_recv_minion_quota', Math.max(base.fileRecvMinionQuotaBytes, fileRecvMaxBytes))
  return {
    fileRoots: readRoots(config.get('file_roots')) ?? base.fileRoots,
    fileRecv: config.get('file_recv')?.boolean() ?? base.fileRecv,
    fileRecvMaxBytes,
    fileRecvMinionQuotaBytes: perMinion,
    fileRecvQuotaBytes: bytesOf('file_recv_quota', Math.max(base.fileRecvQuotaBytes, perMinion)),
  }
}

function readTimeoutMs(config: Config): number | undefined {
  const entry = config.get('timeout')
  if (entry?.durationMs() === 0) throw entry.wrong('no job could start within 0 seconds. Give a longer time.')
  return entry?.durationMs()
}

function readRetentionMs(config: Config): number | undefined {
  const hours = config.get('keep_jobs')
  const hoursMs = hours && (/^\d*\.?\d+$/.test(hours.text()) ? Number(hours.text()) * HOUR_MS : hours.durationMs())
  const ms = config.get('keep_jobs_seconds')?.durationMs() ?? hoursMs
  // Salt's 0 keeps jobs for ever.
  return ms === 0 ? Number.MAX_SAFE_INTEGER : ms && Math.ceil(ms)
}

function unknownKeyWarning({ key, where, known }: { key: string; where: string; known: string[] }): string {
  return `${where}: muster has no such setting, and keeps it only for config.get.${didYouMean(key, known)}`
}
