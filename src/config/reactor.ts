// Salt's `reactor` and presence settings.
import path from 'node:path'
import type { ReactorRule } from '../protocol/events.ts'
import { loadYaml } from '../render/yaml-load.ts'
import type { Config } from './config.ts'
import { readConfigFile } from './directories.ts'
import { Entry } from './entry.ts'
import type { Settings } from './settings.ts'

export function readEventSettings(config: Config, base: Settings) {
  // These tune Salt's own machinery, and have nothing to do here.
  for (const key of ['reactor_refresh_interval', 'reactor_worker_threads', 'reactor_worker_hwm']) config.get(key)
  const reactor = config.get('reactor')
  const interval = config.get('loop_interval')
  if (interval && interval.durationMs() < 1000) throw interval.wrong('give at least one second.')
  return {
    reactor: reactor ? readRules(typeof reactor.value === 'string' ? rulesFile(reactor) : reactor) : base.reactor,
    presenceEveryMs: config.get('presence_events')?.boolean()
      ? (interval?.durationMs() ?? 60_000)
      : base.presenceEveryMs,
  }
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
