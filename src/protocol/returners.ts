// Returners: the outside stores that a master copies its jobs, results and events to.
import * as v from 'valibot'

/** How far one returner is behind this master's own store. */
export const ReturnerView = v.object({
  /** `pgjsonb`, `etcd` or `webhook` */
  name: v.string(),
  /** Where it writes, with no credentials. */
  address: v.string(),
  /** The jobs, results and events that it has yet to write. */
  pending: v.number(),
  /** How long the oldest of those has waited. */
  lagMs: v.number(),
  /** How many it never wrote, as they were deleted here first, or refused even in a reduced form. */
  dropped: v.number(),
  /** Why its last write failed, until one succeeds. */
  error: v.nullable(v.string()),
})
export type ReturnerView = v.InferOutput<typeof ReturnerView>

export const RETURNER_NAMES = ['pgjsonb', 'etcd', 'webhook'] as const

/** The paths of PEM files. */
export interface TlsFiles {
  ca: string | null
  cert: string | null
  key: string | null
}

export const SSL_MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'] as const

export interface PostgresSettings {
  name: 'pgjsonb'
  /** A name, an address, or the directory of a Unix socket. */
  host: string
  port: number
  user: string
  password: string
  database: string
  sslMode: (typeof SSL_MODES)[number]
  tls: TlsFiles & { crl: string | null }
}

export interface EtcdSettings {
  name: 'etcd'
  /** Scheme, host and port. */
  origin: string
  login: { name: string; password: string } | null
  tls: TlsFiles
  root: string
  /** 0 keeps keys for ever. */
  ttlSeconds: number
  encodeKeys: boolean
  encodeValues: boolean
}

export interface WebhookSettings {
  name: 'webhook'
  /** Any part of it but the origin may be a secret. */
  url: string
  headers: Record<string, string>
  tls: TlsFiles
}

export type SinkSettings = PostgresSettings | EtcdSettings | WebhookSettings

export interface ReturnerSettings {
  sink: SinkSettings
  /** Whether it takes every job, and not only those that name it. */
  everyJob: boolean
  /** Globs of tags. An empty whitelist lets all through. Null if it takes no events. */
  events: { whitelist: string[]; blacklist: string[] } | null
}
