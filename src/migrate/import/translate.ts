// From the settings of Salt's daemons on one host to those of one agent, with a verdict on each.
import { existsSync } from 'node:fs'
import path from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import type { Role } from '../../protocol/names.ts'
import { str } from '../../value/python-text.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, isDict, type Value } from '../../value/value.ts'
import { IDENTITY_KEYS, type Identity, type SaltHost } from './identity.ts'
import { carryRules } from './rules.ts'
import type { SaltSetting } from './salt-config.ts'
import { fateOfUnread, isMastersToSay, isMustersOwn, leftBehind, noteOn, servesFleet } from './salt-keys.ts'
import { configText, type Trial, tryConfig } from './trial.ts'
import { type Verdict, verdictOn } from './verdict.ts'

export interface Translation {
  settings: Map<string, Value>
  verdicts: Verdict[]
}

const NOT_ON_A_RELAY = 'a relay leaves this to the masters; see that they have it, or make this a site master'

export async function translate(host: SaltHost, identity: Identity, configDir: string): Promise<Translation> {
  const { roles } = identity
  const verdicts = [...identity.verdicts]
  const candidates = new Map<string, SaltSetting>()
  for (const written of [...host.master.values(), ...host.minion.values()]) {
    if (IDENTITY_KEYS.includes(written.key)) continue
    const setting = withoutInternals(written)
    const rival = candidates.get(setting.key)
    const both = rival && jointSchedule(rival, setting)
    const verdict = overruled(setting, host.minion) ?? objectionTo(setting, roles, both ? undefined : rival)
    if (verdict) verdicts.push(verdict)
    else candidates.set(setting.key, { ...setting, value: both ?? setting.value })
    if (both && !verdict) verdicts.push(verdictOn(rival, 'kept', noteOn(rival.key)))
  }

  for (const setting of candidates.values()) {
    const carried = await carryRules(setting)
    candidates.set(setting.key, { ...setting, value: carried.value })
    verdicts.push(...carried.verdicts)
  }

  const values = (settings: SaltSetting[]) => settings.map(({ key, value }) => [key, value] as const)
  const trial = tryConfig(new Map([...identity.settings, ...values([...candidates.values()])]), configDir)
  const judged = [...candidates.values()].map((setting) => ({ setting, verdict: judge(setting, trial) }))
  const written = judged.filter(({ verdict }) => verdict.fate === 'kept' || verdict.fate === 'refused')
  const settings = new Map([...identity.settings, ...values(written.map(({ setting }) => setting))])
  if (!roles.includes('relay') || roles.includes('master')) pointAtSecretKeys(settings, host.dir)
  const file = path.join(configDir, 'muster.yaml')
  const config = configText(identity.settings).split('\n')
  for (const [key, refusal] of trial.refusals) {
    const line = config.findIndex((text) => text.startsWith(`${key}:`)) + 1
    if (identity.settings.has(key)) verdicts.push(verdictOn({ key, file, line }, 'refused', refusal))
  }
  return { settings, verdicts: [...verdicts, ...judged.map(({ verdict }) => verdict)] }
}

/** Drops the jobs that a Salt minion schedules for itself, which it saves among the operator's. */
function withoutInternals(setting: SaltSetting): SaltSetting {
  const { key, value } = setting
  if (key !== 'schedule' || !isDict(value)) return setting
  return { ...setting, value: new Map([...value].filter(([name]) => !str(name).startsWith('__'))) }
}

/** Merges the master's and the minion's schedules, unless two jobs have the same name. */
function jointSchedule({ key, value: first }: SaltSetting, { value: second }: SaltSetting): Dict | undefined {
  if (key !== 'schedule' || !isDict(first) || !isDict(second)) return undefined
  const both = new Map([...first, ...second])
  return both.size === first.size + second.size ? both : undefined
}

/** Finds a minion's settings that its Salt master overrules, and that would begin to count under muster. */
function overruled(setting: SaltSetting, minion: ReadonlyMap<string, SaltSetting>): Verdict | null {
  const hasMaster = setting.daemon === 'minion' && minion.get('file_client')?.value !== 'local'
  return hasMaster && isMastersToSay(setting.key)
    ? verdictOn(setting, 'unneeded', "Salt takes the master's value or its default, whatever a minion sets")
    : null
}

/** Why a setting stays out, whether or not muster has its key. `rival` is the master's setting of that name. */
function objectionTo(setting: SaltSetting, roles: Role[], rival: SaltSetting | undefined): Verdict | null {
  const { key, value, daemon } = setting
  const unneeded = (reason: string) => verdictOn(setting, 'unneeded', reason)
  const unsupported = (reason: string) => verdictOn(setting, 'unsupported', reason)
  const [isMaster, isRelay] = [roles.includes('master'), roles.includes('relay')]
  const isRun = daemon === 'master' ? isMaster || isRelay : roles.includes('minion')
  const reason = leftBehind(key)
  if (!isRun) return unneeded(`this agent is no ${daemon}`)
  if (reason) return unneeded(reason)
  if (key === 'schedule' && !isTruthy(value)) return unneeded("it holds no job but Salt's own")
  if (isMustersOwn(key)) return unsupported('muster has a setting of this name; move the value to grains or pillar')
  if (usesSdb(value)) return unsupported('muster has no sdb://; write the value itself into muster.yaml')
  if (daemon === 'master' && key === 'file_client') return unneeded('a master always serves its own files')
  if (daemon === 'master' && !isMaster && (servesFleet(key) || key === 'schedule')) return unsupported(NOT_ON_A_RELAY)
  if (rival && isDeepStrictEqual(rival.value, value)) return unneeded("the master's config says the same")
  if (daemon === 'minion' && isMaster && servesFleet(key))
    return unsupported('on a master it would count for the whole fleet')
  if (!rival) return null
  const unread = fateOfUnread(key, value)
  return unread?.fate === 'unneeded'
    ? unneeded(unread.reason)
    : unsupported(`an agent has one ${key}, and the master's comes first`)
}

function usesSdb(value: Value): boolean {
  if (typeof value === 'string') return value.startsWith('sdb://')
  return (isDict(value) || Array.isArray(value)) && [...value.values()].some(usesSdb)
}

function judge(setting: SaltSetting, { unread, refusals, warnings }: Trial): Verdict {
  const { key, value } = setting
  const [refusal, warning] = [refusals.get(key), warnings.get(key)]
  if (refusal) return verdictOn(setting, 'refused', refusal)
  if (warning) return verdictOn(setting, key.startsWith('logstash_zmq') ? 'unsupported' : 'kept', warning)
  if (!unread.has(key)) return verdictOn(setting, 'kept', noteOn(key))
  const { fate, reason } = fateOfUnread(key, value) ?? { fate: 'kept', reason: 'only for config.get on this host' }
  return verdictOn(setting, fate, reason)
}

/** Salt and muster each look for their secret keys in their own config directory, so the paths are made explicit. */
function pointAtSecretKeys(settings: Map<string, Value>, saltDir: string): void {
  const keydir = path.join(saltDir, 'gpgkeys')
  if (!settings.has('gpg_keydir') && existsSync(keydir)) settings.set('gpg_keydir', keydir)
  const nacl = settings.get('nacl.config') ?? new Map<Value, Value>()
  const [sk, pk] = [path.join(saltDir, 'pki/master/nacl'), path.join(saltDir, 'pki/master/nacl.pub')]
  const usual = Object.entries({ sk_file: sk, pk_file: pk }).filter(([, file]) => existsSync(file))
  if (usual.length > 0 && isDict(nacl)) settings.set('nacl.config', new Map([...usual, ...nacl]))
}
