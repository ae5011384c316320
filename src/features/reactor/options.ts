import path from 'node:path'
import type { Config } from '../../config/config.ts'
import { readConfigFile } from '../../config/directories.ts'
import { Entry } from '../../config/entry.ts'
import { combined, featureOptions, key, option } from '../../config/option.ts'
import type { ReactorRule } from '../../protocol/events.ts'
import { loadYaml } from '../../render/yaml-load.ts'

const TUNING = { saltNames: 'reactor_worker_*', saltUnneeded: 'muster has no worker pools or queues to tune' }

export const reactorOptions = featureOptions('reactor', 'Events and returners', {
  rules: option('reactor', (entry) => readRules(typeof entry.value === 'string' ? rulesFile(entry) : entry), [], {
    help: 'Globs of tags, each with its files: `salt://` URLs or paths, which may be globs. Or a file with that list',
    salt: 'fleet',
    saltNote: 'while Salt runs too, both act on it',
    with: [key('reactor_refresh_interval reactor_worker_threads reactor_worker_hwm', 'No effect', TUNING)],
  }),
  /** Null unless `presence_events` is on. */
  presenceEveryMs: combined('presence_events', readPresenceMs, null, {
    help: 'Whether to fire `salt/presence/*`',
    shown: '`false`',
    until: 'restart',
    salt: 'fleet',
    with: [key('loop_interval', 'How often `salt/presence/present` fires while nothing changes', { shown: '`60s`' })],
  }),
})

function readPresenceMs(config: Config): number | undefined {
  const interval = config.get('loop_interval')
  if (interval && interval.durationMs() < 1000) throw interval.wrong('give at least one second.')
  return config.get('presence_events')?.boolean() ? (interval?.durationMs() ?? 60_000) : undefined
}

/** The setting may name a file that holds the rules. */
function rulesFile(entry: Entry): Entry {
  const name = entry.path()
  const file = readConfigFile(name)
  if (!file) throw entry.wrong(`there is no file ${name}. Give a list of tags, each with its reactor files.`)
  return new Entry(loadYaml(file.text, name) ?? [], [], { where: () => name, directory: path.dirname(name) })
}

function readRules(entry: Entry): ReactorRule[] {
  return entry
    .items()
    .flatMap((item) => item.entries())
    .map(([glob, files]) => ({
      glob,
      files: files.items().map((file) => (file.text().startsWith('salt://') ? file.text() : file.path())),
    }))
}
