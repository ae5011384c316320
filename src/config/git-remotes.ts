// `gitfs_remotes` and the remotes of the git pillar. An option is a remote's own, or else the global one.
import { unescape as unescapeUrl } from 'node:querystring'
import { MusterError } from '../base/errors.ts'
import { asGlobAndRegex } from '../value/python-regex.ts'
import { isDict } from '../value/value.ts'
import type { Config } from './config.ts'
import type { Entry } from './entry.ts'
import type { GitAccess, GitRemote, PillarRemote } from './source-settings.ts'

type Option = (name: string) => Entry | undefined

const ACCESS = 'user password insecure_auth privkey pubkey passphrase ssl_verify'
const SHARED = `${ACCESS} base root fallback update_interval`
const LISTS = 'saltenv_whitelist saltenv_blacklist env_whitelist env_blacklist'
const GLOBAL = {
  gitfs: `${SHARED} ${LISTS} mountpoint saltenv ref_types disable_saltenv_mapping`.split(' '),
  git_pillar: `${SHARED} env`.split(' '),
}
const OWN = ['name', 'mountpoint', 'all_saltenvs']
const REF_TYPES = new Map((['branch', 'tag', 'sha'] as const).map((type) => [type, type]))
const UPDATE_INTERVAL_MS = 60_000

/** Marks the global keys as known, also where there is no remote. */
export function acceptGitKeys(config: Config): void {
  for (const [prefix, names] of Object.entries(GLOBAL)) for (const name of names) config.getPrivate(`${prefix}_${name}`)
  for (const key of ['git_pillar_branch', 'git_pillar_includes']) config.get(key)
}

export function readGitfs(config: Config): GitRemote[] {
  return readEach(config, 'gitfs', config.getPrivate('gitfs_remotes'), (address, option, item) => {
    const patterns = (list: string) =>
      (option(`saltenv_${list}`) ?? option(`env_${list}`))?.items().flatMap((each) => asGlobAndRegex(each.text())) ?? []
    return {
      ...readRemote(address, option, item),
      mapsRefs: !option('disable_saltenv_mapping')?.boolean(),
      environments: readEnvironments([config.get('gitfs_saltenv'), option('saltenv')]),
      allow: patterns('whitelist'),
      deny: patterns('blacklist'),
    }
  })
}

export function readPillarRemotes(config: Config, list: Entry): PillarRemote[] {
  return readEach(config, 'git_pillar', list, (words, option, item) => {
    const [, named, address = words] = /^(\S+)\s+(.+)$/.exec(words) ?? []
    const branch = named ?? config.get('git_pillar_branch')?.text() ?? 'master'
    const remote = readRemote(address, option, item)
    const branchEnv = branch === '__env__' ? null : branch === remote.base ? 'base' : branch
    return {
      ...remote,
      name: `pillar ${branch} ${remote.name}`,
      mapsRefs: branchEnv === null,
      environments: new Map(branchEnv === null ? [] : [[branchEnv, { ref: branch }]]),
      allRef: branchEnv === null ? remote.allRef : null,
      branchEnv,
      env: option('env')?.text() || null,
    }
  })
}

function readEach<T>(
  config: Config,
  prefix: keyof typeof GLOBAL,
  list: Entry | undefined,
  read: (words: string, option: Option, item: Entry) => T,
): T[] {
  try {
    return (list?.items() ?? []).map((item) => {
      const [first, second] = isDict(item.value) ? item.entries() : []
      if (second) throw item.wrong("a remote's options go in a list below it, indented further than its address.")
      const own = optionsOf(first?.[1], [...new Set([...GLOBAL[prefix], ...OWN])])
      const global: Option = (name) => (GLOBAL[prefix].includes(name) ? config.get(`${prefix}_${name}`) : undefined)
      return read((first?.[0] ?? item.text()).trim(), (name) => own.get(name) ?? global(name), item)
    })
  } catch (error) {
    // An error names the keys above the fault, and a remote's address is one of them.
    throw error instanceof MusterError ? new MusterError('usage', error.message.replace(/:\/\/\S*@/g, '://')) : error
  }
}

/** Salt writes options as a list of maps with one key each. */
function pairsOf(entry: Entry | undefined): [string, Entry][] {
  return entry?.value == null ? [] : entry.items().flatMap((item) => item.entries())
}

function optionsOf(entry: Entry | undefined, known: string[]): Map<string, Entry> {
  const pairs = pairsOf(entry)
  const unknown = pairs.find(([name]) => !known.includes(name))
  if (unknown) throw unknown[1].wrong(`there is no such option. The options are ${known.join(', ')}.`)
  return new Map(pairs.filter(([, { value }]) => value !== null))
}

function readRemote(address: string, option: Option, item: Entry): GitRemote {
  const access = readAccess(address, option, item)
  const interval = option('update_interval')
  if (interval && interval.durationMs() < 1000) throw interval.wrong('give a second or more.')
  return {
    name: option('name')?.text() ?? access.url,
    access,
    root: readFolder(option('root')) ?? '',
    mountpoint: readFolder(option('mountpoint')) ?? '',
    updateIntervalMs: interval?.durationMs() ?? UPDATE_INTERVAL_MS,
    refTypes: option('ref_types')
      ?.commaItems()
      .map((type) => type.choice(REF_TYPES)) ?? [...REF_TYPES.values()],
    base: option('base')?.text() ?? 'master',
    mapsRefs: true,
    environments: new Map(),
    allRef: option('all_saltenvs')?.text() || null,
    fallbackRef: option('fallback')?.text() || null,
    allow: [],
    deny: [],
  }
}

function readAccess(address: string, option: Option, item: Entry): GitAccess {
  if (address === '' || address.startsWith('-')) throw item.wrong('expected the address of a git repository.')
  const key = option('privkey')
  const sshKey = key?.text() ? { file: key.path(), passphrase: option('passphrase')?.text() ?? '' } : null
  const access = { url: address, login: null, sshKey, verifiesTls: option('ssl_verify')?.boolean() ?? true }
  if (!/^https?:\/\//i.test(address)) {
    if (/^\w+:\/\/[^/@]*:[^/]*@/.test(address)) throw item.wrong('only an https address can hold a password.')
    return access
  }
  if (!URL.canParse(address)) throw item.wrong('the address is no URL. Give a password with the password option.')
  const url = new URL(address)
  const user = unescapeUrl(url.username) || (option('user')?.text() ?? '')
  const password = unescapeUrl(url.password) || (option('password')?.text() ?? '')
  if (user === '' && password === '') return access
  if (/[\n\0]/.test(user + password)) throw item.wrong('a user or a password cannot hold a line break.')
  if (url.protocol === 'http:' && !option('insecure_auth')?.boolean())
    throw item.wrong("http would send the password in the clear. Use https, or set 'insecure_auth: True'.")
  return { ...access, url: url.origin + url.pathname + url.search, login: { user, password } }
}

function readFolder(entry: Entry | undefined): string | undefined {
  const parts = entry?.text().replace('salt://', '').split('/')
  if (entry && parts?.includes('..')) throw entry.wrong("'..' is not allowed.")
  return parts?.filter((part) => part !== '' && part !== '.').join('/')
}

/** A later list wins, option by option. */
function readEnvironments(lists: (Entry | undefined)[]): GitRemote['environments'] {
  const environments: GitRemote['environments'] = new Map()
  for (const [env, entry] of lists.flatMap(pairsOf)) {
    const options = optionsOf(entry, ['ref', 'root', 'mountpoint'])
    const earlier = environments.get(env)
    environments.set(env, {
      ref: options.get('ref')?.text() ?? earlier?.ref,
      root: readFolder(options.get('root')) ?? earlier?.root,
      mountpoint: readFolder(options.get('mountpoint')) ?? earlier?.mountpoint,
    })
  }
  return environments
}
