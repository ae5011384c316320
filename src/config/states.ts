// The settings of states and pillar, under Salt's keys.

import type { Config } from './config.ts'
import type { Entry } from './entry.ts'
import type { MergeStrategy, StateSettings } from './settings.ts'
import { JINJA_KEYS } from './source-settings.ts'
import { readSources } from './sources.ts'

const FILE_CLIENTS = new Map([
  ['local', true],
  ['remote', false],
])

const PILLAR_MERGING = new Map<string, MergeStrategy>([
  ['smart', 'recurse'],
  ['recurse', 'recurse'],
  ['overwrite', 'overwrite'],
  ['none', 'none'],
])

const TOP_MERGING = new Map((['merge', 'merge_all', 'same'] as const).map((name) => [name, name]))

export function readStateSettings(config: Config, base: StateSettings): StateSettings {
  for (const key of [...JINJA_KEYS, 'allow_undefined']) config.get(key)
  return {
    masterless: config.get('file_client')?.choice(FILE_CLIENTS) ?? base.masterless,
    pillarRoots: readRoots(config.get('pillar_roots')) ?? base.pillarRoots,
    saltenv: (config.get('saltenv') ?? config.get('environment'))?.text() ?? base.saltenv,
    pillarenv: config.get('pillarenv')?.text() ?? base.pillarenv,
    pillarenvFromSaltenv: config.get('pillarenv_from_saltenv')?.boolean() ?? base.pillarenvFromSaltenv,
    pillarMerging: config.get('pillar_source_merging_strategy')?.choice(PILLAR_MERGING) ?? base.pillarMerging,
    pillarMergeLists: config.get('pillar_merge_lists')?.boolean() ?? base.pillarMergeLists,
    topFile: config.get('state_top')?.text().replace('salt://', '') ?? base.topFile,
    topMerging: config.get('top_file_merging_strategy')?.choice(TOP_MERGING) ?? base.topMerging,
    defaultTop: config.get('default_top')?.text() ?? base.defaultTop,
    envOrder: (config.get('env_order')?.commaItems() ?? []).map((item) => item.text()),
    renderer: config.get('renderer')?.text() ?? base.renderer,
    failhard: config.get('failhard')?.boolean() ?? base.failhard,
    secretKeys: (config.get('secret_keys')?.commaItems() ?? []).map(secretKey),
    test: config.get('test')?.boolean() ?? base.test,
    sources: readSources(config, base.sources),
  }
}

function secretKey(entry: Entry): string {
  if (!/^[\d_. -]*\p{L}[\p{L}\d_. -]*$/u.test(entry.text()))
    throw entry.wrong('expected a word or the name of a key, with no wildcard.')
  return entry.text()
}

export function readRoots(entry: Entry | undefined): Map<string, string[]> | undefined {
  if (entry?.entries().some(([env]) => env === '__env__'))
    throw entry.wrong('muster has no __env__ root. Name each environment, or serve the branches of a git remote.')
  return entry && new Map(entry.entries().map(([env, dirs]) => [env, dirs.items().map((dir) => dir.path())]))
}
