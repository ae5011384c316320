// Digests of this master's roots and rules, computed only on request.

import { codeOf, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Settings } from '../../config/settings.ts'
import { type GitRemote, JINJA_KEYS } from '../../config/source-settings.ts'
import { digest } from '../../fleet/keys.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Setup } from '../../protocol/setup.ts'
import { Backends } from '../../sources/backends.ts'
import { type Environment, environmentIn } from '../../sources/environment.ts'
import { Roots } from '../../sources/roots.ts'
import { accessOptions } from '../access/index.ts'
import { enrolmentOptions, patternsOf } from '../enrolment/index.ts'
import { filesOptions } from '../files/index.ts'
import { mineOptions } from '../mine/index.ts'
import { reactorOptions } from '../reactor/index.ts'

type Services = Pick<AgentContext, 'clock' | 'settings'>

interface Snapshot {
  parts: Map<string, string>
  trees: Map<string, [path: string, digest: string][]>
}

/** A snapshot is cached for this many times as long as it took, which bounds the time spent on a large tree. */
const KEEP_FACTOR = 20
const KEEP_MIN_MS = 1000
const KEEP_MAX_MS = 600_000
/** Files that differ even between two checkouts of one commit, and so are not compared. */
const BOOKKEEPING = /(^|\/)(\.git|\.hg|\.svn|__pycache__)(\/|$)/

/** Leaves out the address and the polling interval, in which masters may rightly differ. */
const remoteOf = ({ access, updateIntervalMs, ...remote }: GitRemote) => remote

/** The settings to compare, by config key. */
const RULES: Record<string, (settings: Settings) => unknown> = {
  peer: ({ peer }) => new Set(peer),
  peer_run: ({ peerRun }) => new Set(peerRun),
  mine_get: (settings) => mineOptions.of(settings).readers && new Set(mineOptions.of(settings).readers),
  external_auth: (settings) => [accessOptions.of(settings).externalAuth, accessOptions.of(settings).permissive],
  publisher_acl: (settings) => new Set(accessOptions.of(settings).publisherAcl),
  publisher_acl_blacklist: (settings) => accessOptions.of(settings).blacklist,
  nodegroups: ({ nodegroups }) => nodegroups,
  reactor: (settings) => new Set(reactorOptions.of(settings).rules),
  auto_accept: (settings) => enrolmentOptions.of(settings).autoAccept,
  autosign_file: (settings) => patternsIn(enrolmentOptions.of(settings).autosignFile),
  autoreject_file: (settings) => patternsIn(enrolmentOptions.of(settings).autorejectFile),
  batch_safe_limit: ({ batchSafeLimit, batchSafeSize }) => batchSafeLimit && [batchSafeLimit, batchSafeSize],
  file_recv: (settings) => filesOptions.of(settings).fileRecv,
  fileserver_backend: ({ states }) => states.sources.backends,
  gitfs_remotes: ({ states }) => states.sources.gitfs.map(remoteOf),
  ext_pillar: ({ states: { sources } }) => [
    sources.extPillar.map((each) => (each.type === 'git' ? { ...each, remotes: each.remotes.map(remoteOf) } : each)),
    sources.extPillarFirst,
  ],
  decrypt_pillar: ({ states }) => states.sources.decrypt,
  pillar_source_merging_strategy: ({ states }) => states.pillarMerging,
  pillar_merge_lists: ({ states }) => states.pillarMergeLists,
  state_top: ({ states }) => states.topFile,
  top_file_merging_strategy: ({ states }) => states.topMerging,
  default_top: ({ states }) => states.defaultTop,
  env_order: ({ states }) => states.envOrder,
  renderer: ({ states }) => states.renderer,
  failhard: ({ states }) => states.failhard,
  ...Object.fromEntries(JINJA_KEYS.map((key) => [key, ({ raw }: Settings) => raw.get(key) ?? null])),
}

export class ConfigDigests {
  readonly #host: Services
  /** Kept between snapshots, since both cache each file's hash while the file is unchanged. */
  readonly #backends: Backends
  readonly #pillars = new WeakMap<Map<string, string[]>, Roots>()
  #snapshot: Promise<Snapshot> | undefined
  #keptUntilMs = 0

  constructor(host: Services) {
    this.#host = host
    this.#backends = new Backends(host.settings)
  }

  /** `detail` names the environments whose files are listed, up to `comparedFilesMax` files in all. */
  async read(detail: string[]): Promise<Setup> {
    const { clock } = this.#host
    const startedMs = clock.now()
    if (!this.#snapshot || startedMs >= this.#keptUntilMs) {
      this.#keptUntilMs = Number.POSITIVE_INFINITY
      this.#snapshot = this.#take().finally(() => {
        const keepMs = Math.max(KEEP_MIN_MS, KEEP_FACTOR * (clock.now() - startedMs))
        this.#keptUntilMs = clock.now() + Math.min(keepMs, KEEP_MAX_MS)
      })
    }
    const { parts, trees } = await this.#snapshot
    const files: Setup['files'] = []
    let room: number = limits.comparedFilesMax
    for (const name of new Set(detail)) {
      const tree = trees.get(name) ?? []
      if (tree.length > room) continue
      room -= tree.length
      files.push([name, tree])
    }
    return { parts: [...parts], files }
  }

  async #take(): Promise<Snapshot> {
    const { settings } = this.#host
    const { pillarRoots, sources } = settings.states
    const pillar = this.#pillars.get(pillarRoots) ?? new Roots(pillarRoots)
    this.#pillars.set(pillarRoots, pillar)
    const roots = sources.backends.filter((backend) => backend === 'roots')
    const environments = new Map<string, Environment>()
    for (const env of this.#backends.environments(null, roots))
      environments.set(`file_roots:${env}`, this.#backends.environment(env, null, roots))
    for (const env of pillar.environments()) environments.set(`pillar_roots:${env}`, environmentIn(pillar, env))

    const snapshot: Snapshot = { parts: new Map(), trees: new Map() }
    for (const [name, environment] of environments) {
      const tree = await digestsOf(environment)
      snapshot.trees.set(name, tree)
      if (tree.length > 0) snapshot.parts.set(name, digest(JSON.stringify(tree)))
    }
    for (const [name, of] of Object.entries(RULES)) snapshot.parts.set(name, digest(canonical(of(settings))))
    return snapshot
  }
}

/** The digest of each file. An unreadable file gets the digest of its error, and so shows as a difference. */
async function digestsOf(environment: Environment): Promise<[string, string][]> {
  const failure = (error: unknown) => digest(codeOf(error) ?? messageOf(error))
  const tree: [string, string][] = []
  try {
    for (const path of (await environment.list('')).files.filter((each) => !BOOKKEEPING.test(each)))
      tree.push([path.slice(-200), await environment.find(path).then((file) => digest(file?.hash ?? ''), failure)])
  } catch (error) {
    tree.push(['/', failure(error)])
  }
  return tree
}

function patternsIn(file: string | null): Set<string> | null {
  try {
    return new Set(file === null ? [] : patternsOf(file))
  } catch {
    return null
  }
}

/** The same text for the same settings, in whatever order a set's members or a map's keys were written. */
function canonical(value: unknown): string {
  if (typeof value !== 'object' || value === null || value instanceof RegExp) return JSON.stringify(String(value))
  if (Array.isArray(value)) return `[${value.map(canonical).join()}]`
  const members = value instanceof Set || value instanceof Map ? [...value] : Object.entries(value)
  return `{${members.map(canonical).sort().join()}}`
}
