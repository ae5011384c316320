// The file server's backends, external pillars, and the keys of secrets.
import { messageOf } from '../base/errors.ts'
import { globToRegExp } from '../base/glob.ts'
import { pythonRegExp } from '../value/python-regex.ts'
import { isDict } from '../value/value.ts'
import type { Config } from './config.ts'
import type { Entry } from './entry.ts'
import { acceptGitKeys, readGitfs, readPillarRemotes } from './git-remotes.ts'
import { combined, key, option, type SettingsOf, section } from './option.ts'
import { filePath, flag } from './schemas.ts'
import { BACKENDS, type ExtPillar, type GitRemote, gitRemotes, type StackSelector } from './source-settings.ts'

const FIXED = { until: 'restart' } as const
const OF_SECRETS = 'decrypt_pillar, gpg_keydir and nacl.config'
const CIPHERS = new Map((['gpg', 'nacl'] as const).map((name) => [name, name]))
const BOX_TYPES = new Map((['sealedbox', 'secretbox'] as const).map((name) => [name, name]))

const backends = option('fileserver_backend', readBackends, ['roots'], '`roots`, `git`: the first with a path wins')

export const sourceOptions = section(FIXED, {
  gitfs: combined('gitfs_remotes', (config) => numbered(servedRemotes(config)), [], {
    help: 'The repositories of the [`git` backend](gitfs.md)',
    label: 'gitfs',
    with: [
      key('gitfs_*', 'An option for all of them'),
      key('gitfs_provider gitfs_global_lock git_pillar_provider git_pillar_global_lock', 'No effect', {
        secret: true,
        saltUnneeded: 'muster runs git itself',
      }),
    ],
  }),
  backends,
  ignore: combined('file_ignore_regex file_ignore_glob', readIgnored, [], {
    help: 'Paths that the file server leaves out',
    label: 'file_ignore_regex and file_ignore_glob',
    saltNames: 'file_ignore_*',
  }),
  extPillar: option('ext_pillar', readExtPillars, [], {
    help: 'More sources of pillar. Each wins over the roots, and over those before it',
    secret: true,
    saltNames: 'ext_pillar*',
    with: [key('git_pillar_*', 'An option for all of its [git remotes](gitfs.md)')],
  }),
  extPillarFirst: option('ext_pillar_first', flag, false, {
    help: 'Those sources come first: the roots see them as `pillar`, and win over them',
    label: 'ext_pillar',
  }),
  decrypt: combined('decrypt_pillar', readDecrypt, [], {
    label: OF_SECRETS,
    help: 'The parts of a compiled pillar that hold secrets',
    saltNames: 'decrypt_pillar*',
    with: [
      key('decrypt_pillar_default decrypt_pillar_delimiter', 'Their cipher, and what parts the keys of a path', {
        shown: '`gpg`, `:`',
      }),
    ],
  }),
  /** Here and in `nacl`, a null path is the default one, in the config directory. */
  gpgKeydir: option('gpg_keydir', filePath, null, {
    label: OF_SECRETS,
    help: "GnuPG's home, if not `gpgkeys` in the config directory",
    salt: undefined,
  }),
  nacl: option('nacl.config', readNacl, readNacl(), {
    label: OF_SECRETS,
    help: "NaCl's `box_type`, and its keys: `sk` and `pk`, or `sk_file` and `pk_file`",
    shown: '`box_type: sealedbox`',
    salt: undefined,
  }),
})

export type SourceSettings = SettingsOf<typeof sourceOptions>

function readBackends(entry: Entry) {
  return [...new Set(entry.commaItems().map((item) => item.choice(BACKENDS)))]
}

/** The remotes are checked even where the backend is off. */
function servedRemotes(config: Config): GitRemote[] {
  acceptGitKeys(config)
  const remotes = readGitfs(config)
  return backends.read(config).includes('git') ? remotes : []
}

/** Makes the remotes' names unique. */
function numbered(remotes: GitRemote[]): GitRemote[] {
  const counts = new Map<string, number>()
  for (const remote of remotes) {
    const count = (counts.get(remote.name) ?? 0) + 1
    counts.set(remote.name, count)
    if (count > 1) remote.name += ` #${count}`
  }
  return remotes
}

function readIgnored(config: Config): RegExp[] {
  const items = (key: string) => config.get(key)?.items() ?? []
  return [
    ...items('file_ignore_regex').map(readRegex),
    ...items('file_ignore_glob').map((item) => globToRegExp(item.text())),
  ]
}

function readExtPillars(list: Entry, config: Config): ExtPillar[] {
  const extPillar = list.items().flatMap((item) => item.entries().map((pair) => readExtPillar(config, ...pair)))
  numbered(gitRemotes({ gitfs: servedRemotes(config), extPillar }))
  return extPillar
}

function readRegex(entry: Entry): RegExp {
  const pattern = entry.text()
  try {
    return pythonRegExp(pattern)
  } catch (error) {
    throw entry.wrong(messageOf(error))
  }
}

/** One that muster lacks fails every pillar, and leaves the rest of the agent at work. */
function readExtPillar(config: Config, name: string, entry: Entry): ExtPillar {
  if (name === 'cmd_json' || name === 'cmd_yaml') return { type: name, command: entry.text() }
  if (name === 'git') {
    const includes = config.get('git_pillar_includes')?.boolean() ?? true
    return { type: name, remotes: readPillarRemotes(config, entry), includes }
  }
  if (name !== 'stack') return { type: 'unsupported', name }
  return isDict(entry.value)
    ? { type: name, configs: [], selectors: entry.entries().map(readSelector) }
    : { type: name, configs: readPaths(entry), selectors: [] }
}

function readPaths(entry: Entry): string[] {
  return entry.items().map((item) => item.path())
}

function readSelector([written, entry]: [string, Entry]): StackSelector {
  const data = (['pillar', 'grains', 'opts'] as const).find((each) => written.startsWith(`${each}:`))
  if (!data) throw entry.wrong('a selector starts with pillar:, grains: or opts:.')
  const values = [...entry.dict().keys()]
  return {
    data,
    path: written.slice(data.length + 1),
    configs: entry.entries().map(([, paths], index) => [values[index] ?? null, readPaths(paths)]),
  }
}

function readDecrypt(config: Config) {
  const delimiter = config.get('decrypt_pillar_delimiter')?.text() ?? ':'
  const usual = config.get('decrypt_pillar_default')?.choice(CIPHERS) ?? 'gpg'
  return (config.get('decrypt_pillar')?.items() ?? []).flatMap((item) => {
    const pairs: [string, Entry | null][] = isDict(item.value) ? item.entries() : [[item.text(), null]]
    return pairs.map(([path, entry]) => ({
      path: path.split(delimiter),
      cipher: entry?.value ? entry.choice(CIPHERS) : usual,
    }))
  })
}

function readNacl(entry?: Entry) {
  const options = new Map(entry?.entries().filter(([, { value }]) => value !== null))
  return {
    boxType: options.get('box_type')?.choice(BOX_TYPES) ?? 'sealedbox',
    sk: options.get('sk')?.text() ?? null,
    skFile: options.get('sk_file')?.path() ?? null,
    pk: options.get('pk')?.text() ?? null,
    pkFile: options.get('pk_file')?.path() ?? null,
  }
}
