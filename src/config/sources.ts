// The file server's backends, external pillars, and the keys of secrets.
import { messageOf } from '../base/errors.ts'
import { globToRegExp } from '../base/glob.ts'
import { pythonRegExp } from '../value/python-regex.ts'
import { isDict } from '../value/value.ts'
import type { Config } from './config.ts'
import type { Entry } from './entry.ts'
import { acceptGitKeys, readGitfs, readPillarRemotes } from './git-remotes.ts'
import { BACKENDS, type ExtPillar, gitRemotes, type SourceSettings, type StackSelector } from './source-settings.ts'

const CIPHERS = new Map((['gpg', 'nacl'] as const).map((name) => [name, name]))
const BOX_TYPES = new Map((['sealedbox', 'secretbox'] as const).map((name) => [name, name]))

export function readSources(config: Config, base: SourceSettings): SourceSettings {
  acceptGitKeys(config)
  const items = (key: string) => config.get(key)?.items() ?? []
  const named = config.get('fileserver_backend')?.commaItems()
  const backends = named ? [...new Set(named.map((item) => item.choice(BACKENDS)))] : base.backends
  const gitfs = readGitfs(config)
  const sources: SourceSettings = {
    backends,
    gitfs: backends.includes('git') ? gitfs : [],
    ignore: [
      ...items('file_ignore_regex').map(readRegex),
      ...items('file_ignore_glob').map((item) => globToRegExp(item.text())),
    ],
    extPillar: (config.getPrivate('ext_pillar')?.items() ?? []).flatMap((item) =>
      item.entries().map(([name, entry]) => readExtPillar(config, name, entry)),
    ),
    extPillarFirst: config.get('ext_pillar_first')?.boolean() ?? base.extPillarFirst,
    decrypt: readDecrypt(config),
    gpgKeydir: config.get('gpg_keydir')?.path() ?? base.gpgKeydir,
    nacl: readNacl(config.get('nacl.config'), base.nacl),
  }
  const counts = new Map<string, number>()
  for (const remote of gitRemotes(sources)) {
    const count = (counts.get(remote.name) ?? 0) + 1
    counts.set(remote.name, count)
    if (count > 1) remote.name += ` #${count}`
  }
  return sources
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

function readDecrypt(config: Config): SourceSettings['decrypt'] {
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

function readNacl(entry: Entry | undefined, base: SourceSettings['nacl']): SourceSettings['nacl'] {
  const options = new Map(entry?.entries().filter(([, { value }]) => value !== null))
  return {
    boxType: options.get('box_type')?.choice(BOX_TYPES) ?? base.boxType,
    sk: options.get('sk')?.text() ?? base.sk,
    skFile: options.get('sk_file')?.path() ?? base.skFile,
    pk: options.get('pk')?.text() ?? base.pk,
    pkFile: options.get('pk_file')?.path() ?? base.pkFile,
  }
}
