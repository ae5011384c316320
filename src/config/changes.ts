// Which settings a running agent can take from a changed config, and which it cannot. docs/configuration.md says the same.
import { isDeepStrictEqual } from 'node:util'
import type { Settings } from './settings.ts'

/** What is fixed at the start, by the keys that set it. */
const FIXED: Record<string, (settings: Settings) => unknown> = {
  id: ({ id }) => id,
  site: ({ site }) => site,
  roles: ({ roles }) => roles,
  data_dir: ({ dataDir }) => dataDir,
  join: ({ join }) => join,
  listen: ({ listen }) => listen,
  advertise: ({ advertise }) => advertise,
  metrics: ({ metrics }) => metrics,
  direct_returns: ({ directReturns }) => directReturns,
  process_count_max: ({ concurrentJobs }) => concurrentJobs,
  presence_events: ({ presenceEveryMs }) => presenceEveryMs,
  file_client: ({ states }) => states.masterless,
  api: ({ access }) => access.api,
  returners: ({ returners }) => returners,
  'the Logstash handlers': ({ logs }) => logs.logstash,
  gitfs: ({ states }) => states.sources.gitfs,
  fileserver_backend: ({ states }) => states.sources.backends,
  'file_ignore_regex and file_ignore_glob': ({ states }) => states.sources.ignore,
  ext_pillar: ({ states: { sources } }) => [sources.extPillar, sources.extPillarFirst],
  'decrypt_pillar, gpg_keydir and nacl.config': ({ states: { sources } }) => [
    sources.decrypt,
    sources.gpgKeydir,
    sources.nacl,
  ],
}

/** `started` is what the agent was started with. */
export function needRestart(started: Settings, read: Settings): string[] {
  const changed = Object.entries(FIXED).filter(([, of]) => !isDeepStrictEqual(of(started), of(read)))
  // With no rule at the start, the socket that local users share was not opened.
  const needsSocket = started.access.publisherAcl.length === 0 && read.access.publisherAcl.length > 0
  return [...changed.map(([name]) => name), ...(needsSocket ? ['publisher_acl'] : [])]
}

/** The settings as they were read, but for what is fixed. */
export function reloaded(now: Settings, read: Settings): Settings {
  const { id, site, roles, dataDir, join, token, fleet, listen, advertise, metrics } = now
  const { directReturns, concurrentJobs, presenceEveryMs, returners } = now
  return {
    ...read,
    ...{ id, site, roles, dataDir, join, token, fleet, listen, advertise, metrics },
    ...{ directReturns, concurrentJobs, presenceEveryMs, returners },
    logs: { ...read.logs, logstash: now.logs.logstash },
    access: { ...read.access, api: now.access.api },
    states: { ...read.states, masterless: now.states.masterless, sources: now.states.sources },
    routines: { ...read.routines, startup: now.routines.startup },
    // Only what was read for a master has its passwords left out.
    raw: isDeepStrictEqual(roles, read.roles) ? read.raw : now.raw,
  }
}
