// What a Salt host is, and where it links to, in muster's terms.
import { existsSync } from 'node:fs'
import path from 'node:path'
import { DEFAULT_PORT, formatAddress, parseAddress } from '../../base/address.ts'
import { MusterError } from '../../base/errors.ts'
import { readConfigFile } from '../../config/directories.ts'
import { fleetFingerprint, NO_FLEET_FINGERPRINT, parseFleetFingerprint } from '../../fleet/fleet-fingerprint.ts'
import { parseCount } from '../../protocol/amount.ts'
import type { Role } from '../../protocol/names.ts'
import { str } from '../../value/python-text.ts'
import type { Value } from '../../value/value.ts'
import type { Daemon, SaltConfig, SaltSetting } from './salt-config.ts'
import { type Verdict, verdictOn } from './verdict.ts'

export interface SaltHost extends Record<Daemon, SaltConfig> {
  dir: string
}

/** What the operator says in place of Salt's config. */
export interface Overrides {
  roles: Role[] | undefined
  join: string[] | undefined
  listen: string | undefined
  fleetFingerprint?: string | undefined
}

export interface Identity {
  roles: Role[]
  settings: Map<string, Value>
  verdicts: Verdict[]
}

const SALT_PORT = 4506

/** The keys that this module translates, and that are never copied. */
export const IDENTITY_KEYS = 'id master master_port syndic_master syndic_master_port interface ret_port'.split(' ')

/** A package installs a config of only comments, so a daemon counts only where there are signs of its use. */
function rolesOf(host: SaltHost): Role[] {
  const has = (...parts: string[]) => existsSync(path.join(host.dir, ...parts))
  const isUsed = (daemon: Daemon) => host[daemon].size > 0 || has('pki', daemon, `${daemon}.pem`)
  const used = { master: isUsed('master'), minion: isUsed('minion') || has('minion_id') }
  const { master, minion } = used.master || used.minion ? used : { master: has('master'), minion: has('minion') }
  if (!master && !minion) throw new MusterError('unavailable', `${host.dir} has no master or minion config of Salt's.`)
  const server: Role = host.master.get('syndic_master')?.value ? 'relay' : 'master'
  return [...(master ? [server] : []), ...(minion ? ['minion' as const] : [])]
}

const placeOf = ({ file, line, key }: SaltSetting) => `${file}, line ${line}: ${key}`

/** muster's port is the one after Salt's, so that both can run, and every host works out the same one. */
function addressesOf(hosts: SaltSetting | undefined, port: SaltSetting | undefined, usual: string): string[] {
  const saltPort = port ? parseCount(str(port.value), placeOf(port), 1) : SALT_PORT
  return [hosts?.value ?? usual].flat().map((written) => {
    const address = parseAddress(str(written), hosts ? placeOf(hosts) : usual, saltPort)
    return formatAddress({ host: address.host, port: address.port + DEFAULT_PORT - SALT_PORT })
  })
}

function idOf({ dir, master, minion }: SaltHost): SaltSetting | undefined {
  const file = path.join(dir, 'minion_id')
  const value = readConfigFile(file)
    ?.text.trim()
    .split(/\s*[\r\n]/)[0]
  const cached = value ? ({ key: 'id', value, daemon: 'minion', file, line: 1 } as const) : undefined
  const found = minion.get('id') ?? cached ?? master.get('id')
  const domain = str(minion.get('append_domain')?.value ?? '')
  const id = str(found?.value ?? '')
  return found && { ...found, value: id.endsWith(domain) || id.endsWith('.') ? id : `${id}.${domain}` }
}

function checkedFingerprint(text: string, joins: boolean): string {
  const fleet = parseFleetFingerprint(text)
  if (!fleet) throw new MusterError('usage', `--fleet-fingerprint ${NO_FLEET_FINGERPRINT}`)
  if (!joins) throw new MusterError('usage', '--fleet-fingerprint is for a host that joins a fleet. Give --join too.')
  return fleetFingerprint(fleet)
}

export function identityOf(host: SaltHost, overrides: Overrides, warnings: string[]): Identity {
  const { master, minion } = host
  const roles = overrides.roles ?? rolesOf(host)
  const listens = roles.some((role) => role !== 'minion')
  const settings = new Map<string, Value>([['roles', roles]])
  const kept = new Map<string, Verdict>()
  const settle = (key: string, value: string | string[], from: (SaltSetting | undefined)[]) => {
    settings.set(key, value)
    for (const each of from)
      if (each) kept.set(placeOf(each), verdictOn(each, 'kept', `as ${key}: ${[value].flat().join(', ')}`))
  }

  const id = idOf(host)
  if (id) settle('id', str(id.value), [id])
  else if (roles.includes('minion'))
    warnings.push("Salt has no id written down here, so muster will use the host's name.")

  const [parents, port] = listens
    ? [master.get('syndic_master'), master.get('syndic_master_port')]
    : [minion.get('master'), minion.get('master_port')]
  const type = minion.get('master_type')?.value
  const isAlone = type === 'disable' || type === 'func' || minion.get('file_client')?.value === 'local'
  if (overrides.join) settle('join', overrides.join, [])
  else if (listens ? parents?.value : type !== 'func' && (parents || !isAlone))
    settle('join', addressesOf(parents, port, 'salt'), [parents, port])

  if (settings.has('join') && !overrides.join && !parents)
    warnings.push("no master is named, so it is Salt's default, 'salt'.")

  const fingers = [minion.get('master_finger'), master.get('syndic_finger')].filter((each) => each?.value)
  if (overrides.fleetFingerprint !== undefined) {
    settle('fleet_fingerprint', checkedFingerprint(overrides.fleetFingerprint, settings.has('join')), [])
  } else if (settings.has('join') && fingers[0]) {
    warnings.push(
      `${fingers[0].key} names Salt's key, and not muster's fleet. Give --fleet-fingerprint in its place, or enrol with a token.`,
    )
  }

  const named = [minion.get('master')?.value ?? []].flat().map(str)
  const itself = ['localhost', '127.0.0.1', '::1', str(id?.value ?? ''), str(master.get('interface')?.value ?? '')]
  if (listens && roles.includes('minion') && !settings.has('join') && named.some((name) => !itself.includes(name))) {
    warnings.push(
      `Salt's minion here answers to ${named.join(', ')}, and muster's answers to this host. If that is another master, give --join.`,
    )
  }

  const own = [master.get('interface'), master.get('ret_port')] as const
  if (listens) {
    const [listen = ''] = addressesOf(...own, '0.0.0.0')
    settle('listen', overrides.listen ?? listen, overrides.listen ? [] : [...own])
    if (!overrides.listen && listen.endsWith(`:${str(master.get('publish_port')?.value ?? '')}`))
      warnings.push(`Salt publishes on ${listen}. To run both, give --listen here, and --join on the hosts below.`)
  }

  const others = [...master.values(), ...minion.values()]
    .filter((each) => IDENTITY_KEYS.includes(each.key) && !kept.has(placeOf(each)))
    .map((each) => {
      const isOwnMinion = listens && each.daemon === 'minion' && each.key.startsWith('master')
      return verdictOn(
        each,
        'unneeded',
        isOwnMinion ? `this host's minion is part of its ${roles[0]}` : 'an agent has one id and one set of addresses',
      )
    })
  return { roles, settings, verdicts: [...kept.values(), ...others] }
}
