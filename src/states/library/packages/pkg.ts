import { MusterError } from '../../../base/errors.ts'
import type { Arguments } from '../../../functions/declare.ts'
import { anything, dict, flag, listOf, number, text, withHelp } from '../../../functions/params.ts'
import {
  type Backend,
  installedVersion,
  type ManagerOptions,
  managerParams,
  named,
  type Package,
  upgradeParams,
  versionsOf,
  type Wanted,
  withStatus,
} from '../../../modules/pkg/backend.ts'
import { packageManager } from '../../../modules/pkg/detect.ts'
import { openBackend } from '../../../modules/pkg/open.ts'
import { atVersion, exactVersion, newerVersion, toRemove, wantedOf } from '../../../modules/pkg/versions.ts'
import { type Dict, isDict, toDict, type Value } from '../../../value/value.ts'
import { declareState, type StateContext } from '../../declare.ts'
import { type Action, change, type Plan, reportingChange, steps, unchanged, upkeep } from '../../plan.ts'
import { outcome } from '../../result.ts'
import type { Content } from '../file/content.ts'
import { sourceContent, withPrivateCopy } from '../file/source.ts'

const selection = {
  name: text(),
  pkgs: withHelp(listOf(anything()).optional(), 'Names, or NAME: VERSION pairs. With it, name is only a label.'),
  version: text().optional(),
  ignore_epoch: flag().optional(),
  ...managerParams,
}

const installParams = {
  ...selection,
  refresh: withHelp(flag().optional(), 'Fetch the lists first. Unset: once a run, when they are needed.'),
  cache_valid_time: withHelp(number().optional(), 'Lists newer than so many seconds are not fetched.'),
  skip_verify: withHelp(flag().default(false), 'Accept packages with no valid signature.'),
  install_recommends: flag().default(true),
  reinstall: flag().default(false),
  allow_updates: withHelp(flag().default(false), 'Take an exact version as the least one.'),
  hold: withHelp(flag().optional(), 'Hold the packages, or with False release them.'),
  update_holds: withHelp(flag().default(false), 'Change held packages too, and hold them again.'),
  sources: withHelp(listOf(dict()).optional(), "NAME: URL pairs, each of a package's file."),
  verify_ssl: flag().default(true),
}

const unsupported = 'force_yes force_conf_new downloadonly download_only resolve_capabilities branch diff_attr'

type InstallArguments = Arguments<typeof installParams>

/** A wanted package. One from `sources` has a `url`, a `content` once fetched, and a `path` within `withFiles`. */
type Target = Wanted & { url?: string; content?: Content; path?: string }

const selected = ({ name, pkgs, version }: Arguments<typeof selection>) =>
  wantedOf(pkgs ?? [new Map([[name, version ?? null]])])

const asDict = (value: Value): Dict => (isDict(value) ? value : new Map())
const listed = (packages: Wanted[]) => [...new Set(packages.map(({ name }) => name))].join(', ')

/** The arguments that a state hands on to the functions of `pkg`. */
const handedOn = (args: ManagerOptions) =>
  Object.fromEntries(Object.entries(args).filter(([key]) => Object.hasOwn(managerParams, key)))

/** A package's version before and after. An empty version means that it is not installed. */
type Move = [name: string, from: string, to: string]

const differenceOf = ([name, from, to]: Move) => ({ resource: 'package', name, old: from || null, new: to || null })

function planMoves(moves: Move[], comment: string, apply: Action): Plan {
  const changes = Object.fromEntries(moves.map(([name, old, to]) => [name, { old, new: to }]))
  return reportingChange(moves.map(differenceOf), comment, changes, apply)
}

async function packagesOf(backend: Backend, { memory }: StateContext): Promise<Package[]> {
  memory.packages ??= await backend.packages()
  return memory.packages
}

/** Refreshes the package lists once in a run, unless the state says otherwise. */
async function refreshLists(
  backend: Backend,
  args: ManagerOptions & { refresh?: boolean; cache_valid_time?: number },
  { memory, session }: StateContext,
): Promise<void> {
  if (!(args.refresh ?? !memory.packageListsAreFresh)) return
  const fetchedAt = args.cache_valid_time ? await backend.refreshedAt() : null
  if (fetchedAt !== null && Date.now() - fetchedAt < 1000 * (args.cache_valid_time ?? 0)) return
  await session.call('pkg.refresh_db', [], handedOn(args))
  memory.packageListsAreFresh = true
}

async function unsatisfied(backend: Backend, targets: Target[], args: InstallArguments, context: StateContext) {
  const installed = withStatus(await packagesOf(backend, context), 'installed')
  const left: Target[] = []
  for (const target of targets) {
    const least = args.allow_updates && target.version && exactVersion(target.version)
    const pin = least ? `>=${least}` : target.version
    if ((await atVersion(backend, named(target.name, installed), pin, args.ignore_epoch)).length === 0)
      left.push(target)
  }
  return left
}

/** Replaces `latest` with the version that it stands for, or with none if nothing is newer. */
async function withLatest(backend: Backend, targets: Target[], context: StateContext): Promise<Target[]> {
  const packages = await packagesOf(backend, context)
  const resolved: Target[] = []
  for (const target of targets) {
    const newer = () =>
      newerVersion(backend, target.name, packages).catch((error) => {
        if (installedVersion(target.name, packages)) throw error
        // An earlier state may add the source that has the package.
        context.assume(error)
      })
    resolved.push(target.version === 'latest' ? { ...target, version: (await newer()) || undefined } : target)
  }
  return resolved
}

/** Calls `use` with the targets' files on the disk, and each target at the version that its file holds. */
async function withFiles<T>(
  backend: Backend,
  [target, ...others]: Target[],
  args: InstallArguments,
  context: StateContext,
  use: (targets: Target[]) => Promise<T>,
): Promise<T> {
  if (!target) return use([])
  const goOn = (first: Target) => withFiles(backend, others, args, context, (rest) => use([first, ...rest]))
  const { name, url } = target
  if (!url) return goOn(target)
  const source = { source: [url], source_hash: undefined, source_hash_name: undefined, skip_verify: true }
  const content =
    target.content ??
    (await sourceContent(
      { name, ...source, verify_ssl: args.verify_ssl, template: false, context: undefined, defaults: undefined },
      context,
    ))
  const ending = (await packageManager(context.session.host)) === 'apt' ? 'deb' : 'rpm'
  return withPrivateCopy(content, `package.${ending}`, undefined, async (path) =>
    goOn({ name, url, content, path, version: await backend.versionInFile(path) }),
  )
}

/** Releases the holds on `pkgs` during the work, and restores them even if it fails. */
async function withoutHolds(pkgs: string[], { session }: StateContext, work: () => Promise<Value>): Promise<Value> {
  if (pkgs.length === 0) return work()
  await session.call('pkg.unhold', [], { pkgs })
  try {
    return await work()
  } finally {
    await session.call('pkg.hold', [], { pkgs })
  }
}

/** A source's file is fetched for the plan only if its package is installed, since only then does its version matter. */
async function withFileVersions(backend: Backend, targets: Target[], args: InstallArguments, context: StateContext) {
  const packages = await packagesOf(backend, context)
  const present = targets.filter(({ name, url }) => url && installedVersion(name, packages))
  const read = await withFiles(backend, present, args, context, async (all) => all)
  return targets.map((target) => read[present.indexOf(target)] ?? target)
}

const hasLatest = (targets: Target[]) => targets.some(({ version }) => version === 'latest')

async function planInstall(backend: Backend, targets: Target[], args: InstallArguments, context: StateContext) {
  const wanted = await withLatest(backend, await withFileVersions(backend, targets, args, context), context)
  const needed = args.reinstall ? wanted : await unsatisfied(backend, wanted, args, context)
  if (needed.length === 0) return unchanged('All the packages are installed')
  const packages = await packagesOf(backend, context)
  const moves = needed.map(
    ({ name, version }): Move => [name, installedVersion(name, packages), version ?? 'installed'],
  )
  return planMoves(moves, `These packages would be installed: ${listed(needed)}`, () =>
    withFiles(backend, needed, args, context, async (all) => {
      if (!hasLatest(targets) && (!args.sources || args.refresh)) await refreshLists(backend, args, context)
      return install(backend, all, args, context)
    }),
  )
}

async function install(backend: Backend, needed: Target[], args: InstallArguments, context: StateContext) {
  const { skip_verify, install_recommends, reinstall, ignore_epoch } = args
  const items = needed.map(({ name, path, version }) => ({ [name]: path ?? version }))
  const held = args.update_holds ? await backend.held(needed.map(({ name }) => name)) : []
  const changes = await withoutHolds(held, context, () =>
    context.session.call('pkg.install', [], {
      ...handedOn(args),
      [args.sources ? 'sources' : 'pkgs']: items,
      skip_verify,
      install_recommends,
      reinstall,
      ignore_epoch,
    }),
  )
  context.memory.packages = null
  const left = await unsatisfied(backend, needed, args, context)
  if (left.length > 0)
    return outcome(false, `These packages are not installed as asked: ${listed(left)}`, asDict(changes))
  return outcome(true, `These packages were installed: ${listed(needed)}`, asDict(changes))
}

async function planHolds(backend: Backend, names: string[], hold: boolean | undefined, { session }: StateContext) {
  if (hold === undefined) return unchanged()
  const held = await backend.held(names)
  const pkgs = names.filter((name) => held.includes(name) !== hold)
  if (pkgs.length === 0) return unchanged()
  const verb = hold ? 'held' : 'unheld'
  const differences = pkgs.map((name) => ({ resource: 'package hold', name, old: !hold, new: hold }))
  return change(differences, [pkgs.join(', '), verb], { [verb]: pkgs }, () =>
    session.call(hold ? 'pkg.hold' : 'pkg.unhold', [], { pkgs }),
  )
}

async function planPackages(args: InstallArguments, context: StateContext): Promise<Plan> {
  if (args.sources && args.pkgs) throw new MusterError('usage', 'Give pkgs or sources, and not both.')
  const backend = await openBackend(context.session.host, args)
  const written: Target[] = args.sources
    ? wantedOf(args.sources).map(({ name, version: url = '' }) => ({ name, url }))
    : selected(args)
  const targets = written.map((each) => ({ ...each, name: backend.normalize(each.name) }))
  const names = targets.map(({ name }) => name)
  return steps([
    hasLatest(targets) ? upkeep(() => refreshLists(backend, args, context)) : unchanged(),
    () => planInstall(backend, targets, args, context),
    () => planHolds(backend, names, args.hold, context),
  ])
}

export const installed = declareState({
  name: 'pkg.installed',
  help: 'Install packages: at any version, an exact one, a glob, bounds such as >=1.2,<2, or latest.',
  params: installParams,
  unsupported: `pkg_verify only_upgrade debconf beacon ${unsupported}`,
  ignored: 'skip_suggestions check_update watch_flags',
  plan: planPackages,
})

export const latest = declareState({
  ...installed,
  name: 'pkg.latest',
  help: 'Install packages, and keep them at the newest version.',
  plan(args, context) {
    if (args.sources || (args.version ?? 'latest') !== 'latest')
      throw new MusterError('usage', 'pkg.latest takes no sources and no version. Use pkg.installed.')
    return planPackages({ ...args, pkgs: selected(args).map(({ name }) => new Map([[name, 'latest']])) }, context)
  },
})

const removal = (verb: 'removed' | 'purged', fun: string, help: string) =>
  declareState({
    name: `pkg.${verb}`,
    help,
    params: selection,
    unsupported: 'beacon',
    async plan(args, context) {
      const backend = await openBackend(context.session.host, args)
      const [wanted, how] = [selected(args), { purge: verb === 'purged', ignore_epoch: args.ignore_epoch }]
      const present = async () => toRemove(backend, wanted, await packagesOf(backend, context), how)
      const doomed = await present()
      if (doomed.length === 0) return unchanged('None of the packages is installed')
      const moves = [...versionsOf(doomed)].map(([name, old]): Move => [name, old, ''])
      return planMoves(moves, `${listed(doomed)} would be ${verb}`, async () => {
        const pkgs = wanted.map(({ name, version }) => toDict({ [name]: version }))
        const changes = await context.session.call(fun, [], {
          ...handedOn(args),
          pkgs,
          ignore_epoch: args.ignore_epoch,
        })
        context.memory.packages = null
        const left = await present()
        if (left.length > 0) return outcome(false, `These packages are still there: ${listed(left)}`, asDict(changes))
        return outcome(true, `${listed(doomed)} ${verb}`, asDict(changes))
      })
    },
  })

export const removed = removal('removed', 'pkg.remove', 'Remove packages.')
export const purged = removal('purged', 'pkg.purge', 'Remove packages with their configuration, or what is left of it.')

export const uptodate = declareState({
  name: 'pkg.uptodate',
  help: 'Upgrade every package.',
  params: {
    name: text(),
    refresh: flag().default(false),
    dist_upgrade: withHelp(flag().default(false), 'With apt, also add and remove packages.'),
    cache_valid_time: number().optional(),
    obsoletes: flag().default(true),
    ...upgradeParams,
  },
  unsupported: `pkgs fromrepo repo skip_verify allow_downgrades minimal ${unsupported}`,
  ignored: 'normalize check_update',
  async plan({ obsoletes, ...given }, context) {
    const { session, strays } = context
    // Salt hands any further argument to dnf, and `security` or `exclude` narrows the upgrade.
    const [stray] = strays.keys()
    if (stray !== undefined && (await packageManager(session.host)) !== 'apt')
      throw new MusterError('usage', `muster's pkg.uptodate does not support '${stray}'. dnf's settings go in setopt.`)
    const args = { ...given, setopt: [...(given.setopt ?? []), ...(obsoletes ? [] : ['obsoletes=0'])] }
    const backend = await openBackend(session.host, args)
    const { dist_upgrade } = args
    async function planUpgrades() {
      const upgrades = await backend.upgrades(dist_upgrade)
      if (upgrades.size === 0) return unchanged('Every package is up to date')
      const packages = await packagesOf(backend, context)
      const differences = [...upgrades].map(([name, to]) => differenceOf([name, installedVersion(name, packages), to]))
      return reportingChange(differences, 'Packages would be upgraded', upgrades, async () => {
        const changes = await session.call('pkg.upgrade', [], { ...handedOn(args), refresh: false, dist_upgrade })
        return outcome(true, 'Packages upgraded', asDict(changes))
      })
    }
    return steps([upkeep(() => refreshLists(backend, args, context)), planUpgrades])
  },
})
