// The API's address, and Salt's `external_auth` and `publisher_acl`. A rule that cannot be honoured stops the start.

import type { Address } from '../../base/address.ts'
import { globToRegExp } from '../../base/glob.ts'
import { limits } from '../../base/limits.ts'
import type { Config } from '../../config/config.ts'
import type { Entry } from '../../config/entry.ts'
import { readRoles } from '../../config/host.ts'
import { combined, featureOptions, key, option } from '../../config/option.ts'
import { knownFields, type Permit, present, readFunctions, wholePattern } from '../../config/permits.ts'
import { durationFrom, flag } from '../../config/schemas.ts'
import { isDict, type Value } from '../../value/value.ts'

export interface AccessRule {
  /** Whom the rule is for, as written: a pattern for names, or a group with `%` after it. */
  who: string
  pattern: RegExp
  permits: Permit[]
  /** The rule's list as it was written, which a login returns as `perms`. */
  written: Value[]
}

/** One section of `external_auth`. */
interface AuthSection {
  /** The program that checks passwords, in place of muster's own users. */
  command: string[] | null
  rules: AccessRule[]
}

export interface ApiSettings {
  listen: Address
  tls: { certificateFile: string; keyFile: string } | null
  hookNeedsLogin: boolean
}

const DEFAULT_API_PORT = 8000
const sessionLength = durationFrom(1, 'a session would end as it begins. Give a longer time.')

const SHARED = { section: 'The API and its users', salt: 'fleet' } as const

export const accessOptions = featureOptions('access', SHARED, {
  api: combined('api', readApi, null, {
    help: 'Where a master serves the [REST API](api.md) and the dashboard',
    until: 'restart',
    salt: 'unknown',
    with: [
      key('api_cert api_key', 'The certificate and key for TLS, as PEM', { salt: 'unknown' }),
      key('api_plain_http', 'Serve it with no TLS, even off loopback', { shown: '`false`', salt: undefined }),
      key('rest_cherrypy', "Salt's names for those", { saltNote: 'salt-api must give up its port first' }),
      key('webhook_disable_auth', '`/hook` needs no login', { shown: '`false`', salt: undefined }),
    ],
  }),
  externalAuth: option('external_auth', readSections, new Map(), {
    help: "The [rights](access.md#rules) of the API's users",
    saltNote: "passwords are those of 'muster user add', unless a section has a ^command",
  }),
  permissive: option('permissive_acl', flag, false, 'The rule for `*` also holds for users whom another rule names'),
  sessionMs: option('token_expire', sessionLength, limits.sessionMs, {
    help: 'How long a session lasts',
    cost: 'Longer leaves a stolen session of use for longer. Shorter means more logins',
  }),
  publisherAcl: option('publisher_acl', (entry) => present(entry).map(readRule), [], {
    help: 'The rights of [local users](access.md#local-users). The first rule needs a restart, which opens their socket',
    needsRestart: (started, read) => started.length === 0 && read.length > 0,
    saltNames: 'publisher_acl*',
  }),
  blacklist: option(
    'publisher_acl_blacklist',
    readBlacklist,
    { users: [], functions: [] },
    {
      help: 'The `users` and `modules` that are refused whatever the rules give',
      shown: '',
    },
  ),
})

export type AccessSettings = ReturnType<typeof accessOptions.of>

function readBlacklist(blacklist: Entry) {
  const fields = knownFields(blacklist, ['users', 'modules'])
  return {
    users: (fields.get('users')?.items() ?? []).map((entry) => namePattern(entry.text(), entry)),
    // A bare name such as `cmd` stands for the whole module.
    functions: (fields.get('modules')?.items() ?? []).map((entry) =>
      namePattern(/^\w+$/.test(entry.text()) ? `${entry.text()}.*` : entry.text(), entry),
    ),
  }
}

function readSections(entry: Entry): Map<string, AuthSection> {
  return new Map(present(entry).map(([name, section]) => [name, readSection(section)]))
}

function readApi(config: Config): ApiSettings | null {
  const salt = new Map(present(config.get('rest_cherrypy')))
  const address = config.get('api')
  const certificate = config.get('api_cert') ?? salt.get('ssl_crt')
  const key = config.get('api_key') ?? salt.get('ssl_key')
  const plain = (config.get('api_plain_http') ?? salt.get('disable_ssl'))?.boolean() ?? false
  const openHook = (config.get('webhook_disable_auth') ?? salt.get('webhook_disable_auth'))?.boolean() ?? false
  const port = salt.get('port')
  const asked = address ?? port
  if (!asked) return null
  if (!readRoles(config).includes('master'))
    throw asked.wrong('only a master serves the API. Add --master, or leave this out.')

  const listen = address?.address(DEFAULT_API_PORT) ?? {
    host: salt.get('host')?.address().host ?? '0.0.0.0',
    port: asked.port(),
  }
  const half = certificate && key ? undefined : (certificate ?? key)
  if (half && !plain) throw half.wrong('TLS needs a certificate and its key. Give both --api-cert and --api-key.')
  const tls = certificate && key && !plain ? { certificateFile: certificate.path(), keyFile: key.path() } : null
  if (!tls && !plain && !/^(localhost|::1|127(\.\d+){3})$/.test(listen.host)) {
    throw asked.wrong(
      `passwords would cross the network to ${listen.host} unencrypted. Give --api-cert and --api-key, or ask for that with --api-plain-http.`,
    )
  }
  return { listen, tls, hookNeedsLogin: !openHook }
}

function readSection(section: Entry): AuthSection {
  const entries = present(section)
  const options = entries.filter(([key]) => key.startsWith('^'))
  for (const [key, entry] of options) {
    if (key !== '^command')
      throw entry.wrong("muster checks a password against its own users, or by the program that '^command' names.")
  }
  const command = options[0]?.[1]
  if (command?.items().length === 0) throw command.wrong('name a program, and any arguments after it.')
  return {
    command: command?.items().map((word) => word.text()) ?? null,
    rules: entries.filter(([key]) => !key.startsWith('^')).map(readRule),
  }
}

function readRule([who, entry]: [string, Entry]): AccessRule {
  const items = entry.items()
  return {
    who,
    pattern: namePattern(who, entry),
    permits: items.flatMap(readPermits),
    written: items.map(({ value }) => value),
  }
}

/** A glob, unless the text has syntax that only a regular expression has. Either must match the whole name. */
function namePattern(text: string, entry: Entry): RegExp {
  return /[|()^$]|\.[*+]|\\\.|\\[dw][*+{]/.test(text) ? wholePattern(text, entry) : globToRegExp(text)
}

function readPermits(item: Entry): Permit[] {
  if (isDict(item.value))
    return present(item).flatMap(([key, functions]) =>
      functions.items().flatMap((each) => readFunctions(scopeOf(key), each)),
    )
  const text = item.text()
  if (!text.startsWith('@')) return readFunctions({ type: 'minion', targets: null }, item)
  return [{ scope: scopeOf(text), fun: '.*', pattern: /^/, arguments: null }]
}

function scopeOf(key: string): Permit['scope'] {
  if (/^@runners?$/.test(key)) return { type: 'runner' }
  if (/^@wheels?$/.test(key)) return { type: 'wheel' }
  return key.startsWith('@') ? { type: 'module', name: key.slice(1) } : { type: 'minion', targets: key }
}
