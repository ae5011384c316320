// The returners' settings, under Salt's keys. No error here repeats a value that may be a secret.

import { formatAddress } from '../../base/address.ts'
import type { Config } from '../../config/config.ts'
import type { Entry } from '../../config/entry.ts'
import { readRoles } from '../../config/host.ts'
import { combined, featureOptions, key } from '../../config/option.ts'
import { isDict } from '../../value/value.ts'

export const RETURNER_NAMES = ['pgjsonb', 'etcd', 'webhook'] as const

/** The paths of PEM files. */
export interface TlsFiles {
  ca: string | null
  cert: string | null
  key: string | null
}

const SSL_MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'] as const

export type PostgresSettings = NonNullable<ReturnType<typeof readPostgres>>
export type EtcdSettings = NonNullable<ReturnType<typeof readEtcd>>
export type WebhookSettings = NonNullable<ReturnType<typeof readWebhook>>
export type SinkSettings = PostgresSettings | EtcdSettings | WebhookSettings

export interface ReturnerSettings {
  sink: SinkSettings
  /** Whether the returner gets every job, and not only those that name it. */
  everyJob: boolean
  /** Globs of tags. An empty whitelist lets all through. Null if the returner gets no events. */
  events: { whitelist: string[]; blacklist: string[] } | null
}

const SHARED = { section: 'Events and returners', salt: 'fleet', secret: true } as const

export const returnersOptions = featureOptions('returners', SHARED, {
  returners: combined('master_job_cache ext_job_cache', readReturners, [], {
    help: 'The [returners](integrations.md#returners) that get every job and result',
    until: 'restart',
    label: 'returners',
    with: [
      key('event_return', 'Those that get events', { saltNames: 'event_return*' }),
      key('event_return_whitelist event_return_blacklist', 'Globs for the tags of the events that they get, or do not'),
      key('returner.* etcd.*', 'Where each writes. `etcd.require_v2` and `etcd.returner_read_profile` do nothing'),
      key('returner etcd master_job_cache.*', 'Other ways to write those', { salt: undefined }),
      key('event_return_queue event_return_queue_max_seconds', 'No effect', {
        saltNames: 'event_return_queue*',
        saltUnneeded: 'muster has no worker pools or queues to tune',
      }),
      key('return', 'No effect, and draws a warning', { salt: undefined }),
    ],
  }),
})

/** Gives the value under one key, if there is one. */
type Keys = (key: string) => Entry | undefined

/** Only a master has returners. Any other host may share its config, and ignores the names that it does not know. */
function readReturners(config: Config): ReturnerSettings[] {
  const isMaster = readRoles(config).includes('master')
  const top: Keys = (key) => config.getPrivate(key)
  const caches = ['master_job_cache', 'ext_job_cache'].flatMap((key) => readNames(top(key), isMaster))
  const takeEvents = readNames(top('event_return'), isMaster)
  const globs = (key: string): string[] => (top(key)?.items() ?? []).map((item) => item.text())
  const events = { whitelist: globs('event_return_whitelist'), blacklist: globs('event_return_blacklist') }
  top('return')?.warn('this has no effect, as returners run on masters. Set master_job_cache there.')

  const named = new Set([...caches, ...takeEvents])
  const sinks = [readPostgres(top, named.has('pgjsonb')), readEtcd(top, named.has('etcd')), readWebhook(top)].flatMap(
    (sink) => sink ?? [],
  )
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

function readPostgres(top: Keys, isNamed: boolean) {
  let isSet = false
  const get = (...keys: string[]): Entry | undefined => {
    const paths = ['returner', 'master_job_cache'].flatMap((section) => keys.map((key) => `${section}.pgjsonb.${key}`))
    const [first, ...others] = paths.flatMap((path) => find(top, path) ?? [])
    for (const other of others.filter((entry) => entry.text() !== first?.text()))
      other.warn(`this is ignored, as pgjsonb has one database, and ${first?.where} differs.`)
    isSet ||= first !== undefined
    return first
  }
  const path = (key: string): string | null => get(key)?.path() ?? null
  const settings = {
    name: 'pgjsonb' as const,
    /** A name, an address, or the directory of a Unix socket. */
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

function readEtcd(top: Keys, isNamed: boolean) {
  const [writeProfile, profile, root, readProfile] = [
    'returner_write_profile',
    'returner',
    'returner_root',
    'returner_read_profile',
  ].map((key) => find(top, `etcd.${key}`))
  // Read even the unused settings, so that they count as known keys and as private ones.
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
  if (v2?.boolean()) v2.warn("muster writes over etcd's v3 API, whose keys a v2 client does not see.")
  const [ca = null, cert = null, key = null] = ['ca', 'client_cert', 'client_key'].map((file) => get(file)?.path())
  const scheme = get('protocol')?.choice(SCHEMES) ?? (ca || cert ? 'https' : 'http')
  const origin = `${scheme}://${formatAddress({ host: host?.text() ?? '127.0.0.1', port: port?.port() ?? 2379 })}`
  if (host && (!URL.canParse(origin) || /[@/]/.test(host.text())))
    throw host.wrong('expected only a name or an address.')
  const ttls = [get('ttl'), find(top, 'etcd.ttl')]
  const settings = {
    name: 'etcd' as const,
    origin,
    login: name && password ? { name: name.text(), password: password.text() } : null,
    tls: { ca, cert, key },
    root: root?.text().replace(/\/+$/, '') ?? '/salt/return',
    /** 0 keeps keys for ever. */
    ttlSeconds: Math.ceil((ttls.find(Boolean)?.durationMs() ?? 0) / 1000),
    encodeKeys: get('encode_keys')?.boolean() ?? false,
    encodeValues: get('encode_values')?.boolean() ?? true,
  }
  return isNamed || chosen || root || host || port ? settings : null
}

const SCHEMES = new Map(['http', 'https'].map((scheme) => [scheme, scheme]))

function readWebhook(top: Keys) {
  const get = (key: string): Entry | undefined => find(top, `returner.webhook.${key}`)
  const [ca = null, cert = null, key = null] = ['ca', 'client_cert', 'client_key'].map((file) => get(file)?.path())
  const map = get('headers')
  if (map && !isDict(map.value)) throw map.wrong('expected a map of names to values.')
  const headers = Object.fromEntries((map?.entries() ?? []).map(readHeader))
  const url = get('url')
  if (!url) return null
  if (!URL.canParse(url.text()) || !/^https?:\/\//i.test(url.text()))
    throw url.wrong('expected a URL that starts with http:// or https://.')
  // Any part of the URL but its origin may be a secret.
  return { name: 'webhook' as const, url: url.text(), headers, tls: { ca, cert, key } }
}

function readHeader([name, entry]: [string, Entry]): [string, string] {
  const value = entry.text()
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name) || /[^\t -~]/.test(value))
    throw entry.wrong('an HTTP header has a name with no spaces, and a value on one line of ASCII.')
  return [name, value]
}
