// The returners' settings, under Salt's keys. No error here repeats a value that may be a secret.
import { formatAddress } from '../base/address.ts'
import {
  type EtcdSettings,
  type PostgresSettings,
  RETURNER_NAMES,
  type ReturnerSettings,
  SSL_MODES,
  type WebhookSettings,
} from '../protocol/returners.ts'
import { isDict } from '../value/value.ts'
import type { Config } from './config.ts'
import type { Entry } from './entry.ts'

/** Gives the value under one key, if there is one. */
type Keys = (key: string) => Entry | undefined

/** Only a master has returners. Any other host may share its config, and passes over what it does not know. */
export function readReturners(config: Config, isMaster: boolean, warnings: string[]): ReturnerSettings[] {
  const top: Keys = (key) => config.getPrivate(key)
  const caches = ['master_job_cache', 'ext_job_cache'].flatMap((key) => readNames(top(key), isMaster))
  const takeEvents = readNames(top('event_return'), isMaster)
  const globs = (key: string): string[] => (top(key)?.items() ?? []).map((item) => item.text())
  const events = { whitelist: globs('event_return_whitelist'), blacklist: globs('event_return_blacklist') }
  // muster gathers events by itself.
  for (const key of ['event_return_queue', 'event_return_queue_max_seconds']) top(key)

  const ofMinion = top('return')
  if (ofMinion)
    warnings.push(`${ofMinion.where}: this has no effect, as returners run on masters. Set master_job_cache there.`)

  const named = new Set([...caches, ...takeEvents])
  const sinks = [
    readPostgres(top, named.has('pgjsonb'), warnings),
    readEtcd(top, named.has('etcd'), warnings),
    readWebhook(top),
  ].flatMap((sink) => sink ?? [])
  const lacking = ['master_job_cache', 'ext_job_cache', 'event_return']
    .map(top)
    .find((entry) => readNames(entry, false).some((name) => !sinks.some((sink) => sink.name === name)))
  if (lacking && isMaster) throw lacking.wrong('the webhook has nowhere to post to. Set returner.webhook.url.')
  return (isMaster ? sinks : []).map((sink) => ({
    sink,
    everyJob: caches.includes(sink.name),
    events: takeEvents.includes(sink.name) ? events : null,
  }))
}

/** A map stands for its keys, as it may hold each returner's settings. */
function readNames(entry: Entry | undefined, strict: boolean): string[] {
  if (!entry || entry.value === false) return []
  const written = isDict(entry.value)
    ? entry.entries().map(([key]) => key.replace(/\..*/, ''))
    : entry.commaItems().map((item) => item.text())
  const names = written.filter((name) => name !== 'local_cache').map((name) => name.replace(/^etcd_return$/, 'etcd'))
  const unknown = names.find((name) => !RETURNER_NAMES.some((known) => known === name))
  if (strict && unknown !== undefined)
    throw entry.wrong(`muster has no returner named '${unknown}'. It has ${RETURNER_NAMES.join(', ')}.`)
  return names
}

function keysOf(entry: Entry | undefined): Keys {
  const entries = new Map(entry && isDict(entry.value) ? entry.entries() : [])
  return (key) => entries.get(key)
}

/** Each dot of the path may be a dot in a key, or a step into a map. Salt's manual writes no value as `None`. */
function find(keys: Keys, path: string): Entry | undefined {
  const below = [...path.matchAll(/\./g)].map(({ index }) => {
    const map = keys(path.slice(0, index))
    return map && find(keysOf(map), path.slice(index + 1))
  })
  return [keys(path), ...below].find((entry) => entry && entry.value !== null && entry.value !== 'None')
}

function readPostgres(top: Keys, isNamed: boolean, warnings: string[]): PostgresSettings | null {
  let isSet = false
  const get = (...keys: string[]): Entry | undefined => {
    const paths = ['returner', 'master_job_cache'].flatMap((section) => keys.map((key) => `${section}.pgjsonb.${key}`))
    const [first, ...others] = paths.flatMap((path) => find(top, path) ?? [])
    for (const other of others.filter((entry) => entry.text() !== first?.text()))
      warnings.push(`${other.where}: this is ignored, as pgjsonb has one database, and ${first?.where} differs.`)
    isSet ||= first !== undefined
    return first
  }
  const path = (key: string): string | null => get(key)?.path() ?? null
  const settings: PostgresSettings = {
    name: 'pgjsonb',
    host: get('host')?.text() ?? 'localhost',
    port: get('port')?.port() ?? 5432,
    user: get('user')?.text() ?? 'salt',
    password: get('pass', 'passwd')?.text() ?? 'salt',
    database: get('db')?.text() ?? 'salt',
    sslMode: get('sslmode')?.choice(new Map(SSL_MODES.map((mode) => [mode, mode]))) ?? 'prefer',
    tls: { ca: path('sslrootcert'), cert: path('sslcert'), key: path('sslkey'), crl: path('sslcrl') },
  }
  return isSet || isNamed ? settings : null
}

function readEtcd(top: Keys, isNamed: boolean, warnings: string[]): EtcdSettings | null {
  const [writeProfile, profile, root, readProfile] = [
    'returner_write_profile',
    'returner',
    'returner_root',
    'returner_read_profile',
  ].map((key) => find(top, `etcd.${key}`))
  // Settings that go unused are still known keys, and still private.
  for (const unused of [profile, readProfile]) if (unused) top(unused.text())
  find(top, 'etcd.password')
  const chosen = writeProfile ?? profile
  if (chosen && !isDict(top(chosen.text())?.value))
    throw chosen.wrong(`the config has no profile named '${chosen.text()}'.`)
  const own = chosen ? keysOf(top(chosen.text())) : top
  const get = (key: string): Entry | undefined => find(own, `etcd.${key}`)

  const [host, port, name, password] = ['host', 'port', 'username', 'password'].map(get)
  if (!name !== !password) throw (name ?? password)?.wrong('give etcd.username and etcd.password together.')
  const v2 = get('require_v2')
  if (v2?.boolean())
    warnings.push(`${v2.where}: muster writes over etcd's v3 API, whose keys a v2 client does not see.`)
  const [ca = null, cert = null, key = null] = ['ca', 'client_cert', 'client_key'].map((file) => get(file)?.path())
  const scheme = get('protocol')?.choice(SCHEMES) ?? (ca || cert ? 'https' : 'http')
  const origin = `${scheme}://${formatAddress({ host: host?.text() ?? '127.0.0.1', port: port?.port() ?? 2379 })}`
  if (host && (!URL.canParse(origin) || /[@/]/.test(host.text())))
    throw host.wrong('expected only a name or an address.')
  const ttls = [get('ttl'), find(top, 'etcd.ttl')]
  const settings: EtcdSettings = {
    name: 'etcd',
    origin,
    login: name && password ? { name: name.text(), password: password.text() } : null,
    tls: { ca, cert, key },
    root: root?.text().replace(/\/+$/, '') ?? '/salt/return',
    ttlSeconds: Math.ceil((ttls.find(Boolean)?.durationMs() ?? 0) / 1000),
    encodeKeys: get('encode_keys')?.boolean() ?? false,
    encodeValues: get('encode_values')?.boolean() ?? true,
  }
  return isNamed || chosen || root || host || port ? settings : null
}

const SCHEMES = new Map(['http', 'https'].map((scheme) => [scheme, scheme]))

function readWebhook(top: Keys): WebhookSettings | null {
  const get = (key: string): Entry | undefined => find(top, `returner.webhook.${key}`)
  const [ca = null, cert = null, key = null] = ['ca', 'client_cert', 'client_key'].map((file) => get(file)?.path())
  const map = get('headers')
  if (map && !isDict(map.value)) throw map.wrong('expected a map of names to values.')
  const headers = Object.fromEntries((map?.entries() ?? []).map(readHeader))
  const url = get('url')
  if (!url) return null
  if (!URL.canParse(url.text()) || !/^https?:\/\//i.test(url.text()))
    throw url.wrong('expected a URL that starts with http:// or https://.')
  return { name: 'webhook', url: url.text(), headers, tls: { ca, cert, key } }
}

function readHeader([name, entry]: [string, Entry]): [string, string] {
  const value = entry.text()
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name) || /[^\t -~]/.test(value))
    throw entry.wrong('an HTTP header has a name with no spaces, and a value on one line of ASCII.')
  return [name, value]
}
