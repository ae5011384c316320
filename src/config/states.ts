// The options of states and pillar.

import type { Entry } from './entry.ts'
import { combined, key, option, type SettingsOf, section } from './option.ts'
import { flag, oneOf, text, words } from './schemas.ts'
import { JINJA_KEYS } from './source-settings.ts'
import { sourceOptions } from './sources.ts'

export type MergeStrategy = 'recurse' | 'overwrite' | 'none'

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
const MASTER_DECIDES = { section: 'States, as the master decides for its minions', salt: 'master' } as const
const FILES = { section: 'Files and pillar', salt: 'fleet' } as const

const ofHost = section('States', {
  masterless: option('file_client', oneOf(FILE_CLIENTS), false, {
    help: "With `local`, files and pillar are this host's own, as under `call --local`",
    shown: '`remote`',
    until: 'restart',
  }),
  saltenv: combined('saltenv', (config) => (config.get('saltenv') ?? config.get('environment'))?.text(), null, {
    help: 'Keeps a minion to one environment',
    with: [key('environment', "Salt's older name for it")],
  }),
  test: option('test', flag, false, 'The default of that argument'),
  pillarenv: option('pillarenv', text, null, "Keeps a minion's pillar to one environment"),
  pillarenvFromSaltenv: option('pillarenv_from_saltenv', flag, false, "`saltenv` chooses the pillar's environment too"),
  secretKeys: option('secret_keys', (entry) => entry.commaItems().map(secretKey), [], {
    help: "More words that mark a key's value as a [secret](pillar.md)",
  }),
})

/** A master passes these on with each pillar. */
export const decidedByMaster = section(MASTER_DECIDES, {
  topFile: option('state_top', (entry) => entry.text().replace('salt://', ''), 'top.sls', 'The top file'),
  topMerging: option('top_file_merging_strategy', oneOf(TOP_MERGING), 'merge', 'Or `merge_all`, or `same`'),
  defaultTop: option('default_top', text, 'base', 'Under `same`, where an environment with no top file looks'),
  envOrder: option('env_order', words, [], 'The environments whose top files are read, if not all in their order'),
  renderer: option('renderer', text, 'jinja|yaml', {
    help: 'For states, and on a master also for pillar',
    with: [
      key(JINJA_KEYS.join(' '), "[Jinja's settings](templates.md)", { saltNames: 'jinja_*_blocks' }),
      key('allow_undefined', 'An undefined name in a template is no error', { section: 'States', salt: undefined }),
    ],
  }),
  failhard: option('failhard', flag, false, 'The default of that argument'),
})

const ofPillar = section(FILES, {
  pillarRoots: option('pillar_roots', readRoots, new Map([['base', ['/srv/pillar']]]), {
    help: "The folders of each environment's [pillar](pillar.md)",
  }),
  pillarMerging: option('pillar_source_merging_strategy', oneOf(PILLAR_MERGING), 'recurse', {
    help: 'Or `overwrite`, which replaces whole top-level keys',
  }),
  pillarMergeLists: option('pillar_merge_lists', flag, false, 'Lists add up'),
  sources: sourceOptions,
})

export const stateOptions = {
  fileRoots: option('file_roots', readRoots, new Map([['base', ['/srv/salt']]]), {
    help: 'The folders of each environment of the [file server](files.md). `muster call --local` serves them too',
    ...FILES,
  }),
  states: { ...ofHost, ...decidedByMaster, ...ofPillar },
}

export type StateSettings = SettingsOf<typeof stateOptions.states>

function secretKey(entry: Entry): string {
  if (!/^[\d_. -]*\p{L}[\p{L}\d_. -]*$/u.test(entry.text()))
    throw entry.wrong('expected a word or the name of a key, with no wildcard.')
  return entry.text()
}

function readRoots(entry: Entry): Map<string, string[]> {
  if (entry.entries().some(([env]) => env === '__env__'))
    throw entry.wrong('muster has no __env__ root. Name each environment, or serve the branches of a git remote.')
  return new Map(entry.entries().map(([env, dirs]) => [env, dirs.items().map((dir) => dir.path())]))
}
