import { DEFAULT_PORT } from '../../core/address.ts'
import { limits } from '../../core/limits.ts'
import type { Settings } from '../../core/settings.ts'
import { defaultSources } from '../../core/sources.ts'

/** The settings of an agent with no config files. Its config directory is its data directory unless one is given. */
export function defaultSettings(overrides: Partial<Settings> & { dataDir: string; id: string }): Settings {
  const listens = overrides.roles?.some((role) => role !== 'minion')
  return {
    configDir: overrides.dataDir,
    roles: ['minion'],
    site: null,
    join: [],
    token: null,
    listen: listens ? { host: '0.0.0.0', port: DEFAULT_PORT } : null,
    advertise: [],
    metrics: null,
    logLevel: 'info',
    logs: { format: 'json', file: null, logstash: [] },
    grains: new Map(),
    directReturns: false,
    concurrentJobs: limits.concurrentJobs,
    timeoutMs: limits.startDeadlineMs,
    nodegroups: new Map(),
    batchSafeLimit: 0,
    batchSafeSize: { size: 8, percent: false },
    retentionMs: limits.retentionMs,
    retentionMaxBytes: limits.retentionMaxBytes,
    auditRetentionMs: limits.auditRetentionMs,
    returners: [],
    autoAccept: false,
    autosignFile: null,
    autorejectFile: null,
    peer: [],
    peerRun: [],
    reactor: [],
    presenceEveryMs: null,
    access: {
      api: null,
      externalAuth: new Map(),
      permissive: false,
      sessionMs: limits.sessionMs,
      publisherAcl: [],
      blacklist: { users: [], functions: [] },
    },
    fileRoots: new Map([['base', ['/srv/salt']]]),
    fileRecv: false,
    fileRecvMaxBytes: limits.fileRecvMaxBytes,
    states: {
      masterless: false,
      pillarRoots: new Map([['base', ['/srv/pillar']]]),
      saltenv: null,
      pillarenv: null,
      pillarenvFromSaltenv: false,
      pillarMerging: 'recurse',
      pillarMergeLists: false,
      topFile: 'top.sls',
      topMerging: 'merge',
      defaultTop: 'base',
      envOrder: [],
      renderer: 'jinja|yaml',
      failhard: false,
      test: false,
      sources: defaultSources(),
    },
    raw: new Map(),
    ...overrides,
  }
}
