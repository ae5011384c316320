import { resolve } from 'node:path'
import { MusterError } from '../base/errors.ts'
import { globToRegExp } from '../base/glob.ts'
import { oneAtATime } from '../base/one-at-a-time.ts'
import { anything, flag, listOf, names, rest, text } from '../functions/params.ts'
import { operand } from '../os/processes/program.ts'
import type { Value } from '../value/value.ts'
import { declare, type FunctionContext } from './context.ts'
import {
  type Backend,
  installedVersion,
  type ManagerOptions,
  managerParams,
  type Package,
  type Status,
  upgradeParams,
  versionsOf,
  type Wanted,
  withStatus,
} from './pkg/backend.ts'
import { openBackend } from './pkg/open.ts'
import { newerVersion, toRemove, versionFor, wantedOf } from './pkg/versions.ts'

/** Returns Salt's shape for what changed: `{name: {old, new}}`. A package is present if it has one of `statuses`. */
function changing(backend: Backend, work: (before: Package[]) => Promise<unknown>, statuses: Status[] = ['installed']) {
  const counted = (packages: Package[]) => versionsOf(withStatus(packages, ...statuses))
  return oneAtATime('pkg', async () => {
    const packages = await backend.packages()
    await work(packages)
    const [before, after] = [counted(packages), counted(await backend.packages())]
    const changed = [...new Set([...before.keys(), ...after.keys()])].filter(
      (name) => before.get(name) !== after.get(name),
    )
    return new Map(changed.map((name) => [name, { old: before.get(name) ?? '', new: after.get(name) ?? '' }]))
  })
}

const { fromrepo, ...otherParams } = managerParams

const selection = { name: text().optional(), pkgs: listOf(names()).optional() }

function wanted({ name, pkgs, version }: { name?: string; pkgs?: Value[]; version?: string }): Wanted[] {
  const list = wantedOf(pkgs ?? name?.split(',').map((each) => new Map([[each, version ?? null]])) ?? [])
  if (list.length === 0) throw new MusterError('usage', 'Name a package, with name or pkgs.')
  return list
}

/** Salt gives one name's answer bare, and several as a dict. */
async function perName(names: string[], answer: (name: string) => Promise<string> | string) {
  const answers = new Map<string, string>()
  for (const name of names) answers.set(name, await answer(operand(name, "package's name")))
  return names.length > 1 ? answers : ([...answers.values()][0] ?? '')
}

async function refreshed(args: ManagerOptions & { refresh: boolean }, context: FunctionContext): Promise<Backend> {
  const backend = await openBackend(context, args)
  if (args.refresh) await oneAtATime('pkg', () => backend.refresh())
  return backend
}

export const install = declare({
  name: 'pkg.install',
  help: 'Install or upgrade packages, and return the versions that changed. sources maps names to local package files.',
  params: {
    ...selection,
    refresh: flag().default(false),
    version: text().optional(),
    sources: listOf(anything()).optional(),
    fromrepo,
    skip_verify: flag().default(false),
    reinstall: flag().default(false),
    install_recommends: flag().default(true),
    ignore_epoch: flag().optional(),
    ...otherParams,
  },
  async run(args, context) {
    const list = wanted({ ...args, pkgs: args.sources ?? args.pkgs })
    const backend = await refreshed(args, context)
    if (args.sources) {
      const paths = list.map(({ name, version: path }) => resolve('/', path ?? name))
      const stray = paths.find((path) => !/\.(d?deb|rpm)$/.test(path))
      if (stray) throw new MusterError('usage', `${stray} is no .deb or .rpm file.`)
      return changing(backend, () => backend.installFiles(paths, args))
    }
    const packages: Wanted[] = []
    for (const { name: written, version: pin } of list) {
      const name = backend.normalize(written)
      const version = pin && pin !== 'latest' ? await versionFor(backend, name, pin, args.ignore_epoch) : undefined
      packages.push({ name, version })
    }
    return changing(backend, () => backend.install(packages, args))
  },
})

const removal = (name: string, purge: boolean, help: string) =>
  declare({
    name,
    help,
    params: { ...selection, version: text().optional(), ignore_epoch: flag().optional(), ...managerParams },
    async run(args, context) {
      const backend = await openBackend(context, args)
      const work = async (before: Package[]) => {
        const doomed = await toRemove(backend, wanted(args), before, { ...args, purge })
        if (doomed.length > 0) await backend.remove(doomed, purge)
      }
      return changing(backend, work, purge ? ['installed', 'broken', 'removed'] : ['installed', 'broken'])
    },
  })

export const remove = removal('pkg.remove', false, 'Remove packages, and return the versions that changed.')
export const purge = removal('pkg.purge', true, 'Remove packages with their configuration.')

export const upgrade = declare({
  name: 'pkg.upgrade',
  help: 'Upgrade every package, and return the versions that changed.',
  params: { refresh: flag().default(true), dist_upgrade: flag().default(false), ...upgradeParams },
  async run(args, context) {
    const backend = await refreshed(args, context)
    return changing(backend, () => backend.upgrade(args.dist_upgrade))
  },
})

export const autoremove = declare({
  name: 'pkg.autoremove',
  help: 'Remove the packages that nothing needs any more.',
  params: {},
  async run(_, context) {
    const backend = await openBackend(context)
    return changing(backend, () => backend.autoremove())
  },
})

export const refreshDb = declare({
  name: 'pkg.refresh_db',
  help: 'Fetch the package lists.',
  params: managerParams,
  run: (args, context) => oneAtATime('pkg', async () => (await openBackend(context, args)).refresh()),
})

export const listPkgs = declare({
  name: 'pkg.list_pkgs',
  help: 'Return every installed package with its version.',
  params: { versions_as_list: flag().default(false) },
  async run({ versions_as_list }, context) {
    const installed = versionsOf(withStatus(await (await openBackend(context)).packages(), 'installed'))
    return versions_as_list ? new Map([...installed].map(([name, versions]) => [name, versions.split(',')])) : installed
  },
})

export const version = declare({
  name: 'pkg.version',
  help: 'Return the installed version of a package, or empty text; for several or a glob, a dict.',
  params: { names: rest(text()) },
  async run({ names }, context) {
    const backend = await openBackend(context)
    const packages = withStatus(await backend.packages(), 'installed')
    if (!names.some((name) => name.includes('*')))
      return perName(
        names,
        (name) => installedVersion(name, packages) || installedVersion(backend.normalize(name), packages),
      )
    const globs = names.map((name) => globToRegExp(name))
    return versionsOf(packages.filter(({ name }) => globs.some((glob) => glob.test(name))))
  },
})

export const latestVersion = declare({
  name: 'pkg.latest_version',
  help: 'Return the version that installing would bring, or empty text if there is none newer.',
  params: { names: rest(text()), refresh: flag().default(true), ...managerParams },
  async run(args, context) {
    const backend = await refreshed(args, context)
    const packages = await backend.packages()
    return perName(args.names, (name) => newerVersion(backend, backend.normalize(name), packages))
  },
})

export const upgradeAvailable = declare({
  name: 'pkg.upgrade_available',
  help: 'Return whether a newer version of a package can be installed.',
  params: { name: text(), refresh: flag().default(true), ...managerParams },
  run: async ({ name, ...args }, context) => (await latestVersion.run({ ...args, names: [name] }, context)) !== '',
})

export const listUpgrades = declare({
  name: 'pkg.list_upgrades',
  help: 'Return the packages that can be upgraded, with their new versions.',
  params: { refresh: flag().default(true), dist_upgrade: flag().default(true), ...upgradeParams },
  run: async (args, context) => (await refreshed(args, context)).upgrades(args.dist_upgrade),
})

const holding = (fun: string, held: boolean, help: string) =>
  declare({
    name: fun,
    help,
    params: selection,
    async run(args, context) {
      const names = wanted(args).map(({ name }) => name)
      const backend = await openBackend(context)
      await oneAtATime('pkg', () => backend.hold(names.map(backend.normalize), held))
      return new Map(
        names.map((name) => [name, { name, result: true, comment: `Package ${name} is ${held ? '' : 'not '}held.` }]),
      )
    },
  })

export const hold = holding('pkg.hold', true, 'Keep packages at their versions.')
export const unhold = holding('pkg.unhold', false, 'Undo pkg.hold.')

export const fileList = declare({
  name: 'pkg.file_list',
  help: 'List the files of installed packages.',
  params: { packages: rest(text()) },
  async run({ packages }, context) {
    const { files, normalize } = await openBackend(context)
    return {
      errors: [],
      files: (await Promise.all(packages.map((name) => files(normalize(name))))).flat(),
    }
  },
})

export const owner = declare({
  name: 'pkg.owner',
  help: 'Return the package that owns a path, or empty text; for several, a dict.',
  params: { paths: rest(text()) },
  run: async ({ paths }, context) => perName(paths, (await openBackend(context)).owner),
})

export const versionCmp = declare({
  name: 'pkg.version_cmp',
  help: 'Return -1, 0 or 1, as the first version is older than, the same as or newer than the second.',
  params: { pkg1: text(), pkg2: text() },
  run: async ({ pkg1, pkg2 }, context) => (await openBackend(context)).compare(pkg1, pkg2),
})
