// The API's address, and Salt's `external_auth` and `publisher_acl`. A rule that cannot be honoured stops the start.

import { globToRegExp } from '../base/glob.ts'
import type { Role } from '../protocol/names.ts'
import { isDict } from '../value/value.ts'
import type { AccessRule, AccessSettings, ApiSettings, AuthSection, Permit } from './access-settings.ts'
import type { Config } from './config.ts'
import type { Entry } from './entry.ts'
import { knownFields, present, readFunctions, wholePattern } from './permits.ts'

const DEFAULT_API_PORT = 8000

export function readAccess(config: Config, base: AccessSettings, roles: Role[], warnings: string[]): AccessSettings {
  const blacklist = knownFields(config.get('publisher_acl_blacklist'), ['users', 'modules'])
  const expiry = config.get('token_expire')
  if (expiry?.durationMs() === 0) throw expiry.wrong('a session would end as it begins. Give a longer time.')
  return {
    api: readApi(config, roles),
    externalAuth: new Map(
      present(config.get('external_auth')).map(([name, entry]) => [name, readSection(entry, warnings)]),
    ),
    permissive: config.get('permissive_acl')?.boolean() ?? base.permissive,
    sessionMs: expiry?.durationMs() ?? base.sessionMs,
    publisherAcl: present(config.get('publisher_acl')).map((rule) => readRule(rule, warnings)),
    blacklist: {
      users: (blacklist.get('users')?.items() ?? []).map((entry) => namePattern(entry.text(), entry)),
      // As well as a name's pattern, `cmd` stands for the whole module.
      functions: (blacklist.get('modules')?.items() ?? []).map((entry) =>
        namePattern(/^\w+$/.test(entry.text()) ? `${entry.text()}.*` : entry.text(), entry),
      ),
    },
  }
}

function readApi(config: Config, roles: Role[]): ApiSettings | null {
  const salt = new Map(present(config.get('rest_cherrypy')))
  const address = config.get('api')
  const certificate = config.get('api_cert') ?? salt.get('ssl_crt')
  const key = config.get('api_key') ?? salt.get('ssl_key')
  const plain = (config.get('api_plain_http') ?? salt.get('disable_ssl'))?.boolean() ?? false
  const openHook = (config.get('webhook_disable_auth') ?? salt.get('webhook_disable_auth'))?.boolean() ?? false
  const port = salt.get('port')
  const asked = address ?? port
  if (!asked) return null
  if (!roles.includes('master')) throw asked.wrong('only a master serves the API. Add --master, or leave this out.')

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

function readSection(section: Entry, warnings: string[]): AuthSection {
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
    rules: entries.filter(([key]) => !key.startsWith('^')).map((rule) => readRule(rule, warnings)),
  }
}

function readRule([who, entry]: [string, Entry], warnings: string[]): AccessRule {
  const items = entry.items()
  return {
    who,
    pattern: namePattern(who, entry),
    permits: items.flatMap((item) => readPermits(item, warnings)),
    written: items.map(({ value }) => value),
  }
}

/** A glob, unless it has what only a regular expression would. Either must match the whole name. */
function namePattern(text: string, entry: Entry): RegExp {
  return /[|()^$]|\.[*+]|\\\.|\\[dw][*+{]/.test(text) ? wholePattern(text, entry) : globToRegExp(text)
}

function readPermits(item: Entry, warnings: string[]): Permit[] {
  if (isDict(item.value))
    return present(item).flatMap(([key, functions]) =>
      functions.items().flatMap((each) => readFunctions(scopeOf(key), each, warnings)),
    )
  const text = item.text()
  if (!text.startsWith('@')) return readFunctions({ type: 'minion', targets: null }, item, warnings)
  return [{ scope: scopeOf(text), fun: '.*', pattern: /^/, arguments: null }]
}

function scopeOf(key: string): Permit['scope'] {
  if (/^@runners?$/.test(key)) return { type: 'runner' }
  if (/^@wheels?$/.test(key)) return { type: 'wheel' }
  return key.startsWith('@') ? { type: 'module', name: key.slice(1) } : { type: 'minion', targets: key }
}
