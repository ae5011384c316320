import { stat } from 'node:fs/promises'
import { constants } from 'node:os'
import { setTimeout } from 'node:timers/promises'
import { MusterError, nullIfMissing } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { lines, runTool, toolError, tryTool } from '../../os/processes/program.ts'
import type { FunctionContext } from '../context.ts'
import {
  type Backend,
  type InstallOptions,
  type ManagerOptions,
  named,
  type Status,
  type Wanted,
  withStatus,
} from './backend.ts'
import { restartOthers, SUSPENDED } from './needrestart.ts'

const QUIET = { DEBIAN_FRONTEND: 'noninteractive', APT_LISTCHANGES_FRONTEND: 'none', UCF_FORCE_CONFFOLD: '1' }

/** Keeps apt from reading a name that it does not know as a regular expression. */
const LITERAL = ['-o', 'APT::Cmd::Pattern-Only=true']

const OPTIONS = [
  'DPkg::Options::=--force-confold',
  'DPkg::Options::=--force-confdef',
  `DPkg::Lock::Timeout=${limits.packageLockWaitMs / 1000}`,
].flatMap((option) => ['-o', option])

/** apt waits only for dpkg's lock, and not for those of its lists and downloads. apt-mark waits for none. */
const LOCKED = /^(E: Could not get lock |dpkg: error: .*lock.* by another process)/m

const NAME = /^([a-z0-9][a-z0-9+._-]*)(?::([a-z0-9-]*[a-z0-9]))?$/

const FIELDS = ['db:Status-Status', 'db:Status-Eflag', 'Package', 'Version', 'Architecture']

function statusOf(state: string, flag: string): Status {
  if (state === 'config-files') return 'removed'
  return flag === 'ok' && /^(installed|triggers-)/.test(state) ? 'installed' : 'broken'
}

/** Reads `apt-cache policy`. */
function policiesOf(printed: string) {
  return printed.split(/^(?=\S)/m).map((block) => ({
    name: /^[^\s:]+/.exec(block)?.[0],
    candidate: /Candidate: (?!\(none\))(\S+)/.exec(block)?.[1] ?? '',
    versions: [...block.matchAll(/^ (?:\*\*\*| {3}) (\S+) -?\d+/gm)].map(([, version = '']) => version),
  }))
}

const withoutArchitecture = (name: string) => name.replace(/:.*/, '')

/** Cached, so that a state whose packages are installed starts no process. */
let hostArchitecture: string | undefined

export async function apt(context: FunctionContext, { fromrepo, env: given }: ManagerOptions): Promise<Backend> {
  hostArchitecture ??= (await runTool(['dpkg', '--print-architecture'], context)).trim()
  const native = hostArchitecture
  const release = fromrepo ? ['-t', fromrepo] : []
  // A caller's LC_ALL would translate apt's messages, by which a held lock is recognised.
  const env = { ...given, ...QUIET, LANGUAGE: 'C' }

  async function whenUnlocked(argv: string[]): Promise<string> {
    const deadline = performance.now() + limits.packageLockWaitMs
    for (;;) {
      const result = await tryTool(argv, context, { env: { ...env, ...SUSPENDED }, onOutput: context.output })
      if (result.retcode === 0) return result.stdout
      // apt-mark pipes to dpkg and discards its messages. If dpkg has exited on the lock, apt-mark dies of SIGPIPE.
      const isLocked =
        LOCKED.test(result.stderr) || (argv[0] === 'apt-mark' && result.retcode === -constants.signals.SIGPIPE)
      if (!isLocked || performance.now() > deadline) throw toolError(argv, result)
      await setTimeout(limits.packageLockRetryMs, undefined, { signal: context.signal })
    }
  }

  const aptGet = (...args: string[]) => whenUnlocked(['apt-get', '-q', '-y', ...LITERAL, ...OPTIONS, ...args])

  async function change(...args: string[]): Promise<void> {
    await aptGet(...args)
    await restartOthers(context, { env, onOutput: context.output })
  }

  const install = (
    words: string[],
    { skip_verify, reinstall, install_recommends }: InstallOptions,
    isPinned: boolean,
  ) =>
    change(
      ...release,
      ...(skip_verify ? ['--allow-unauthenticated'] : []),
      ...(reinstall ? ['--reinstall'] : []),
      ...(install_recommends ? [] : ['--no-install-recommends']),
      ...(isPinned ? ['--allow-downgrades'] : []),
      'install',
      ...words,
    )

  async function policies(names: string[]) {
    const found = policiesOf(await runTool(['apt-cache', ...LITERAL, ...release, 'policy', ...names], context))
    return names.map((name) => found.find((each) => each.name === withoutArchitecture(name)))
  }

  /** apt reads a last `-` of an unknown name as "remove", and `+` as "install". Before 2.0 it ignores `LITERAL`. */
  async function requireKnown(names: string[]): Promise<void> {
    const found = await policies(names)
    const unknown = names.find((name, index) => !found[index] || (/[+-]$/.test(name) && !found[index].versions[0]))
    if (unknown) throw new MusterError('failed', `Unable to locate package ${unknown} in the host's sources.`)
  }

  async function holds(left: string, relation: string, right: string): Promise<boolean> {
    const argv = ['dpkg', '--compare-versions', '--', left, relation, right]
    const result = await tryTool(argv, context)
    if (result.retcode > 1) throw toolError(argv, result)
    return result.retcode === 0
  }

  function normalize(name: string): string {
    const [whole, bare, architecture = native] = NAME.exec(name.toLowerCase()) ?? []
    if (!whole || !bare)
      throw new MusterError(
        'usage',
        `'${name}' is not a package's name. Name each package in full, and give a version as version and a release as fromrepo.`,
      )
    return [native, 'all', 'any', 'native'].includes(architecture) ? bare : whole
  }

  async function listPackages() {
    const format = FIELDS.map((field) => `$\{${field}}`).join(' ')
    return lines(await runTool(['dpkg-query', '-W', '-f', `${format}\n`], context)).flatMap((line) => {
      const [state = '', flag = '', bare = '', version = '', architecture] = line.split(' ')
      if (state === 'not-installed') return []
      const fullName = `${bare}:${architecture || native}`
      const name = !architecture || architecture === native || architecture === 'all' ? bare : fullName
      return { name, fullName, version, status: statusOf(state, flag) }
    })
  }

  const specOf = ({ name, version }: Wanted) => (version ? `${name}=${version}` : name)

  return {
    normalize,
    packages: listPackages,
    removable: (name, packages) => named(normalize(name), packages),
    candidate: async (name) => (await policies([name]))[0]?.candidate ?? '',
    available: async (name) => (await policies([name]))[0]?.versions ?? [],
    async upgrades(distribution) {
      const plan = await runTool(['apt-get', '--just-print', distribution ? 'dist-upgrade' : 'upgrade'], context)
      return new Map([...plan.matchAll(/^Conf (\S+) \((\S+)/gm)].map(([, name = '', version = '']) => [name, version]))
    },
    async refresh() {
      const rows = [...(await aptGet('update')).matchAll(/^(Get|Hit|Ign|Err):\d+ (.*?)(?: \[[\d.,]+ .?B\])?$/gm)]
      return new Map(rows.map(([, verb, source = '']) => [source, verb === 'Hit' ? null : verb === 'Get']))
    },
    refreshedAt: async () => (await stat('/var/lib/apt/lists').catch(nullIfMissing))?.mtimeMs ?? null,
    async install(packages, options) {
      await requireKnown(packages.map(({ name }) => name))
      const isPinned = packages.some(({ version }) => version)
      await install(packages.map(specOf), options, isPinned)
      // apt completes unpacked and half-configured packages, but treats half-installed ones as done.
      const broken = withStatus(await listPackages(), 'broken')
      const left = packages.filter(({ name }) => named(name, broken).length > 0)
      if (left.length > 0) await install(left.map(specOf), { ...options, reinstall: true }, isPinned)
    },
    installFiles: (paths, options) => install(paths, options, true),
    versionInFile: async (path) => (await runTool(['dpkg-deb', '--field', path, 'Version'], context)).trim(),
    remove: (packages, purge) => change(purge ? 'purge' : 'remove', ...packages.map(({ fullName }) => fullName)),
    upgrade: (distribution) => change(distribution ? 'dist-upgrade' : 'upgrade'),
    autoremove: () => change('autoremove'),
    async held(names) {
      const held = lines(await runTool(['apt-mark', 'showhold'], context))
      return names.filter((name) => held.includes(name))
    },
    async hold(names, held) {
      await requireKnown(names)
      return whenUnlocked(['apt-mark', ...LITERAL, held ? 'hold' : 'unhold', ...names])
    },
    files: async (name) => lines(await runTool(['dpkg-query', '-L', name], context)),
    async owner(path) {
      const { stdout } = await tryTool(['dpkg-query', '-S', '--', path.replace(/[*?[\\]/g, '\\$&')], context)
      return /^([^\s:,]+)\S*(?:, \S+)*: /m.exec(stdout)?.[1] ?? ''
    },
    compare: async (left, right) => ((await holds(left, 'lt', right)) ? -1 : Number(await holds(left, 'gt', right))),
  }
}
