// The options that say what a host is and where it links to, and those of a minion.

import { hostname } from 'node:os'
import path from 'node:path'
import { type Address, DEFAULT_PORT } from '../base/address.ts'
import { limits } from '../base/limits.ts'
import { NO_FLEET_FINGERPRINT, parseFleetFingerprint } from '../fleet/fleet-fingerprint.ts'
import type { Role } from '../protocol/names.ts'
import type { Dict } from '../value/value.ts'
import { type Config, loadKeys } from './config.ts'
import { defaultDataDir, readConfigFile } from './directories.ts'
import { Entry } from './entry.ts'
import { combined, key, option, section } from './option.ts'
import { flag } from './schemas.ts'

const ROLE_NAMES = new Map<string, Role>([
  ['master', 'master'],
  ['relay', 'relay'],
  ['syndic', 'relay'],
  ['minion', 'minion'],
])

const METRICS_PORT = 4509
const EVERY_AGENT = { section: 'Every agent', until: 'restart', salt: 'unknown' } as const
const SALTS = { salt: undefined }

export const hostOptions = section(EVERY_AGENT, {
  id: combined('id', (config) => (config.get('id') ?? hostnameEntry()).name(), '', {
    help: 'To change it after the host has enrolled, delete its key and enrol it again with an empty data directory',
    shown: "the host's name",
    salt: undefined,
  }),
  site: option('site', (entry) => entry.name(), null, {
    help: "A token's site wins. Like `id`, it is fixed when the host enrols",
    shown: 'that of the node joined',
  }),
  /** What the flags ask for. Only a grant confers a role. */
  roles: combined('roles', readRoles, ['minion'], {
    help: 'Any of `master`, `relay` (or `syndic`) and `minion`. Any role flag replaces the whole list',
  }),
  dataDir: combined('data_dir', (config) => config.get('data_dir')?.path() ?? defaultDataDir(config.configDir), '', {
    help: "Holds the host's key and its store. The default follows from the [config directory](#directories)",
  }),
  join: combined('join', readJoin, [], {
    help: 'Addresses to dial: `HOST`, `HOST:PORT`, `[IPV6]:PORT` or a TCP multiaddr, as a list or with commas',
    with: [
      key('syndic_master master', "Salt's names for `join`, which wins over them", SALTS),
      key('master_port syndic_master_port', `The port of those that have none, if not ${DEFAULT_PORT}`, SALTS),
    ],
  }),
  token: option('token', (entry) => entry.text().trim(), null, {
    help: 'Enrols this host at its first start. In a file, it is never in `ps`',
    until: 'start',
  }),
  /** The fleet's id. */
  fleet: option('fleet_fingerprint', readFleet, null, {
    help: 'The only fleet that this host [may join](security.md#the-fleets-fingerprint)',
    until: 'start',
  }),
  listen: combined('listen', (config) => listenerOf(readRoles(config), readListen(config)), null, {
    help: 'On a master or a relay. Port 0 picks one. A plain minion opens no port',
    shown: `\`0.0.0.0:${DEFAULT_PORT}\``,
    with: [key('interface ret_port', "Salt's names for the two halves of `listen`", SALTS)],
  }),
  advertise: option(
    'advertise',
    (entry, config) => readAddresses(entry, readListen(config)?.port || DEFAULT_PORT),
    [],
    {
      help: 'Where other masters can dial this one',
    },
  ),
  metrics: option('metrics', (entry) => entry.address(METRICS_PORT), null, {
    help: `Where to serve [metrics, health and readiness](metrics.md). The port is ${METRICS_PORT} unless one is given`,
  }),
})

export const minionOptions = section('Minions', {
  grains: combined('grains', readGrains, new Map(), 'Grains to add or override'),
  directReturns: option('direct_returns', flag, false, {
    help: 'Send results straight to a master, past the relays',
    until: 'restart',
  }),
  concurrentJobs: option('process_count_max', readJobCount, limits.concurrentJobs, {
    help: "How many jobs run at once. Salt's -1 gives the default",
    cost: 'More take more memory and processes. With fewer, the rest wait',
    until: 'restart',
  }),
  /** Plug-ins read these from the raw config. */
  plugIns: combined('module_dirs grains_dirs states_dirs', () => null, null, {
    help: 'Folders of [plug-ins](plug-ins.md)',
    saltNote: 'their Python files cannot run',
    with: [key('autoload_dynamic_modules', 'Whether a highstate first syncs the plug-ins', { shown: '`true`' })],
  }),
})

function hostnameEntry(): Entry {
  return new Entry(hostname(), [], { where: () => "this host's name cannot be its id, so give --id", directory: '.' })
}

export function readRoles(config: Config): Role[] {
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

export function readListen(config: Config): Address | undefined {
  const port = config.get('ret_port')?.port()
  const saltAddress = config.get('interface')?.address(port)
  const portOnly = port === undefined ? undefined : { host: '0.0.0.0', port }
  return config.get('listen')?.address(port) ?? saltAddress ?? portOnly
}

/** Null on a plain minion, which opens no port. */
export function listenerOf(roles: Role[], given: Address = { host: '0.0.0.0', port: DEFAULT_PORT }): Address | null {
  return roles.some((role) => role !== 'minion') ? given : null
}

function readFleet(entry: Entry): string {
  const fleet = parseFleetFingerprint(entry.text())
  if (fleet) return fleet
  throw entry.wrong(`that ${NO_FLEET_FINGERPRINT}`)
}

/** Salt's -1 and 0 mean "no limit", and muster always has one. */
function readJobCount(entry: Entry): number | undefined {
  return entry.count(-1) > 0 ? entry.count(-1) : undefined
}

/** As in Salt, the `grains` key wins over the `grains` file. */
function readGrains(config: Config): Dict {
  const file = readConfigFile(path.join(config.configDir, 'grains'))
  return new Map([...(file ? loadKeys(file) : []), ...(config.get('grains')?.dict() ?? [])])
}
