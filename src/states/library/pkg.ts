import type { Arguments } from '../../core/declare.ts'
import { MusterError } from '../../core/errors.ts'
import { globToRegExp, hasWildcard } from '../../core/glob.ts'
import { anything, dict, flag, listOf, text } from '../../core/params.ts'
import { str } from '../../core/python-text.ts'
import { type Dict, isDict, toDict, type Value } from '../../core/value.ts'
import { lines, runTool, which } from '../../modules/host/program.ts'
import { change, declareState, outcome, type StateContext, type StateResult, unchanged } from '../declare.ts'
import { sourceContent, withPrivateCopy } from './file/source.ts'

const selection = { name: text(), pkgs: listOf(anything()).optional(), version: text().optional() }

const installParams = {
  ...selection,
  refresh: flag().optional(),
  fromrepo: text().optional(),
  skip_verify: flag().default(false),
  install_recommends: flag().default(true),
  reinstall: flag().default(false),
  allow_updates: flag().default(false),
  hold: flag().optional(),
  update_holds: flag().default(false),
  sources: listOf(dict()).optional(),
  cache_valid_time: text().optional(),
  skip_suggestions: flag().default(false),
}

const unsupported = `pkg_verify only_upgrade force_yes force_conf_new downloadonly download_only debconf
  enablerepo disablerepo disableexcludes setopt resolve_capabilities split_arch ignore_epoch`

type InstallArguments = Arguments<typeof installParams>

/** Each package's name, with the version that is wanted, or empty text for any. */
type Wanted = Map<string, string>

function wantedOf({ name, pkgs, version }: Arguments<typeof selection>): Wanted {
  const items = pkgs ?? [new Map([[name, version ?? null]])]
  const pairs = items.flatMap((item): [Value, Value][] => (isDict(item) ? [...item] : [[item, null]]))
  return new Map(pairs.map(([each, pin]) => [str(each), str(pin ?? '')]))
}

const asDict = (value: Value): Dict => (isDict(value) ? value : new Map())
const listed = (names: Iterable<Value>) => [...names].map(str).join(', ')

async function installedVersions({ memory, session }: StateContext): Promise<Dict> {
  memory.packages ??= asDict(await session.call('pkg.list_pkgs'))
  return memory.packages
}

/** Once a run, unless the state says otherwise. A test run works from the lists that the host has. */
async function refreshLists(refresh: boolean | undefined, { memory, session, test }: StateContext): Promise<void> {
  if (test || !(refresh ?? !memory.packageListsAreFresh)) return
  await session.call('pkg.refresh_db')
  memory.packageListsAreFresh = true
}

const COMPARISON = /^(<=|>=|<|>|!=|==?)\s*/

async function satisfies(have: string, pin: string, { session }: StateContext): Promise<boolean> {
  const operator = COMPARISON.exec(pin)?.[1] ?? '='
  const wanted = pin.replace(COMPARISON, '')
  const comparable = wanted.includes(':') ? have : have.replace(/^\d+:/, '')
  if (operator.startsWith('=')) {
    const lacksRelease = session.grains.get('os_family') === 'RedHat' && comparable.startsWith(`${wanted}-`)
    return lacksRelease || globToRegExp(wanted).test(comparable)
  }
  const order = Number(await session.call('pkg.version_cmp', [comparable, wanted]))
  return operator === '!=' ? order !== 0 : operator.includes(order < 0 ? '<' : order > 0 ? '>' : '=')
}

async function unsatisfied(wanted: Wanted, allowUpdates: boolean, context: StateContext): Promise<Wanted> {
  const installed = await installedVersions(context)
  const left: Wanted = new Map()
  for (const [name, pin] of wanted) {
    const versions = installed.has(name) ? str(installed.get(name) ?? '').split(',') : []
    const rule = allowUpdates && !COMPARISON.test(pin) && !hasWildcard(pin) ? `>=${pin}` : pin
    const verdicts = await Promise.all(versions.map((have) => pin === '' || satisfies(have, rule, context)))
    if (!verdicts.includes(true)) left.set(name, pin)
  }
  return left
}

/** Replaces `latest` with the version that it stands for. */
async function resolveLatest(wanted: Wanted, refresh: boolean | undefined, context: StateContext): Promise<void> {
  const names = [...wanted.keys()].filter((name) => wanted.get(name) === 'latest')
  if (names.length > 0) await refreshLists(refresh, context)
  for (const name of names)
    wanted.set(name, str(await context.session.call('pkg.latest_version', [name], { refresh: false })))
}

async function installFiles(
  sources: [string, string][],
  args: InstallArguments,
  context: StateContext,
  paths: Dict[] = [],
): Promise<Value> {
  const [first, ...others] = sources
  if (!first)
    return context.session.call('pkg.install', [], {
      sources: paths,
      skip_verify: args.skip_verify,
      reinstall: args.reinstall,
    })
  const [name, url] = first
  const source = { source: [url], source_hash: undefined, source_hash_name: undefined, skip_verify: true }
  const content = await sourceContent(
    { name, ...source, template: false, context: undefined, defaults: undefined },
    context,
  )
  const ending = context.session.grains.get('os_family') === 'RedHat' ? 'rpm' : 'deb'
  return withPrivateCopy(content, `package.${ending}`, undefined, (path) =>
    installFiles(others, args, context, [...paths, toDict({ [name]: path })]),
  )
}

/** Null on a host without apt. */
async function heldPackages({ session }: StateContext): Promise<string[] | null> {
  return (await which('apt-mark')) ? lines(await runTool(['apt-mark', 'showhold'], session.host)) : null
}

/** Those of `names` that are held are free during the work, and held again even if it fails. */
async function withoutHolds(names: string[], context: StateContext, work: () => Promise<Value>): Promise<Value> {
  const held = names.length > 0 ? await heldPackages(context) : []
  if (!held) throw new MusterError('usage', "muster's pkg.installed supports 'update_holds' only with apt.")
  const pkgs = names.filter((name) => held.includes(name))
  if (pkgs.length === 0) return work()
  await context.session.call('pkg.unhold', [], { pkgs })
  try {
    return await work()
  } finally {
    await context.session.call('pkg.hold', [], { pkgs })
  }
}

async function install(wanted: Wanted, args: InstallArguments, context: StateContext): Promise<StateResult> {
  const hasLatest = [...wanted.values()].includes('latest')
  await resolveLatest(wanted, args.refresh, context)
  const needed = args.reinstall ? wanted : await unsatisfied(wanted, args.allow_updates, context)
  if (needed.size === 0) return unchanged('All the packages are installed')
  if (context.test) {
    const installed = await installedVersions(context)
    const changes = [...needed].map(([name, pin]) => [
      name,
      { old: installed.get(name) ?? '', new: pin || 'installed' },
    ])
    return outcome(null, `These packages would be installed: ${listed(needed.keys())}`, Object.fromEntries(changes))
  }
  if (!hasLatest && !args.sources) await refreshLists(args.refresh, context)
  const { fromrepo, skip_verify, install_recommends, reinstall } = args
  const pkgs = [...needed].map(([name, pin]) => ({
    [name]: /^[<>!]/.test(pin) ? null : pin.replace(COMPARISON, '') || null,
  }))
  const files = args.sources?.flatMap((each) => [...each]).map(([name, url]): [string, string] => [str(name), str(url)])
  const changes = await withoutHolds(args.update_holds ? [...needed.keys()] : [], context, () =>
    files
      ? installFiles(
          files.filter(([name]) => needed.has(name)),
          args,
          context,
        )
      : context.session.call('pkg.install', [], { pkgs, fromrepo, skip_verify, install_recommends, reinstall }),
  )
  context.memory.packages = null
  const failed = await unsatisfied(needed, args.allow_updates, context)
  if (failed.size > 0)
    return outcome(false, `These packages are not installed as asked: ${listed(failed.keys())}`, asDict(changes))
  return outcome(true, `These packages were installed: ${listed(needed.keys())}`, asDict(changes))
}

async function settleHolds(
  names: string[],
  hold: boolean,
  done: StateResult,
  context: StateContext,
): Promise<StateResult> {
  const { session } = context
  const held = await heldPackages(context)
  if (!held) {
    if (hold) throw new MusterError('usage', "muster's pkg.installed supports 'hold' only with apt.")
    return done
  }
  const pkgs = names.filter((name) => held.includes(name) !== hold)
  if (pkgs.length === 0) return done
  const verb = hold ? 'held' : 'unheld'
  const marked = await change(context, [listed(pkgs), verb], new Map([...done.changes, [verb, pkgs]]), () =>
    session.call(hold ? 'pkg.hold' : 'pkg.unhold', [], { pkgs }),
  )
  return { ...marked, comment: `${done.comment}\n${marked.comment}` }
}

export const installed = declareState({
  name: 'pkg.installed',
  help: 'Install packages: at any version, an exact one, a glob, a bound such as >=1.2, or latest.',
  params: installParams,
  unsupported,
  async run(args, context) {
    const wanted = wantedOf({ ...args, pkgs: args.sources?.flatMap((each) => [...each.keys()]) ?? args.pkgs })
    const done = await install(wanted, args, context)
    return args.hold === undefined || done.result === false
      ? done
      : settleHolds([...wanted.keys()], args.hold, done, context)
  },
})

export const latest = declareState({
  ...installed,
  name: 'pkg.latest',
  help: 'Install packages, and keep them at the newest version.',
  run: (args, context) =>
    installed.run({ ...args, pkgs: [...wantedOf(args).keys()].map((name) => new Map([[name, 'latest']])) }, context),
})

const removal = (verb: 'removed' | 'purged', fun: string, help: string) =>
  declareState({
    name: `pkg.${verb}`,
    help,
    params: selection,
    async run(args, context) {
      const wanted = wantedOf(args)
      const absent = await unsatisfied(wanted, false, context)
      const pkgs = [...wanted.keys()].filter((name) => !absent.has(name))
      if (pkgs.length === 0) return unchanged('None of the packages is installed')
      const versions = await installedVersions(context)
      const changes: Dict = new Map(pkgs.map((name) => [name, toDict({ old: versions.get(name), new: '' })]))
      return change(context, [listed(pkgs), verb], changes, async () => {
        for (const pair of asDict(await context.session.call(fun, [], { pkgs }))) changes.set(...pair)
      })
    },
  })

export const removed = removal('removed', 'pkg.remove', 'Remove packages.')
export const purged = removal('purged', 'pkg.purge', 'Remove packages with their configuration.')

export const uptodate = declareState({
  name: 'pkg.uptodate',
  help: 'Upgrade every package.',
  params: { name: text(), refresh: flag().default(false), dist_upgrade: flag().default(false) },
  unsupported: `pkgs fromrepo ${unsupported}`,
  async run({ refresh, dist_upgrade }, context) {
    await refreshLists(refresh, context)
    const upgrades = asDict(await context.session.call('pkg.list_upgrades', [], { refresh: false }))
    if (upgrades.size === 0) return unchanged('Every package is up to date')
    if (context.test) return outcome(null, 'Packages would be upgraded', upgrades)
    return outcome(
      true,
      'Packages upgraded',
      asDict(await context.session.call('pkg.upgrade', [], { refresh: false, dist_upgrade })),
    )
  },
})
