import { MusterError } from '../core/errors.ts'
import { globToRegExp } from '../core/glob.ts'
import { anything, flag, listOf, rest, text } from '../core/params.ts'
import { str } from '../core/python-text.ts'
import { isDict, type Value } from '../core/value.ts'
import { declare, type FunctionContext } from './context.ts'
import { oneAtATime } from './host/one-at-a-time.ts'
import { operand } from './host/program.ts'
import { apt } from './pkg/apt.ts'
import type { Backend, Versions, Wanted } from './pkg/backend.ts'
import { packageManager } from './pkg/detect.ts'
import { dnf } from './pkg/dnf.ts'

async function backend(context: FunctionContext): Promise<Backend> {
  const manager = await packageManager(context)
  return manager === 'apt' ? apt(context) : dnf(manager, context)
}

/** Salt's shape for what changed: `{name: {old, new}}`. */
function changing(context: FunctionContext, work: (packages: Backend, before: Versions) => Promise<unknown>) {
  return oneAtATime('pkg', async () => {
    const packages = await backend(context)
    const before = await packages.installed()
    await work(packages, before)
    const after = await packages.installed()
    const changed = [...new Set([...before.keys(), ...after.keys()])].filter(
      (name) => before.get(name) !== after.get(name),
    )
    return new Map(changed.map((name) => [name, { old: before.get(name) ?? '', new: after.get(name) ?? '' }]))
  })
}

const selection = { name: text().optional(), pkgs: listOf(anything()).optional() }

/** Each of `pkgs` is a name, or a dict from a name to its version. */
function wanted({ name, pkgs, version }: { name?: string; pkgs?: Value[]; version?: string }): Wanted[] {
  const items = pkgs ?? name?.split(',').map((each) => new Map([[each, version ?? null]])) ?? []
  const pairs = items.flatMap((item): [Value, Value][] => (isDict(item) ? [...item] : [[item, null]]))
  if (pairs.length === 0) throw new MusterError('usage', 'Name a package, with name or pkgs.')
  return pairs.map(([each, pin]) => ({
    name: operand(str(each), "package's name"),
    version: pin === null || pin === 'latest' ? undefined : str(pin),
  }))
}

/** Salt gives one name's answer bare, and several as a dict. */
async function perName(names: string[], answer: (name: string) => Promise<string> | string) {
  const answers = new Map<string, string>()
  for (const name of names) answers.set(name, await answer(operand(name, "package's name")))
  return names.length > 1 ? answers : ([...answers.values()][0] ?? '')
}

async function refreshed(refresh: boolean, context: FunctionContext): Promise<Backend> {
  const packages = await backend(context)
  if (refresh) await oneAtATime('pkg', () => packages.refresh())
  return packages
}

export const install = declare({
  name: 'pkg.install',
  help: 'Install or upgrade packages, and return the versions that changed. sources maps names to local package files.',
  params: {
    ...selection,
    refresh: flag().default(false),
    version: text().optional(),
    sources: listOf(anything()).optional(),
    fromrepo: text().optional(),
    skip_verify: flag().default(false),
    reinstall: flag().default(false),
    install_recommends: flag().default(true),
  },
  async run(args, context) {
    const files =
      args.sources &&
      wanted({ pkgs: args.sources }).map(({ name, version: path }) => ({ name: operand(path ?? name, 'path') }))
    const list = files ?? wanted(args)
    await refreshed(args.refresh, context)
    return changing(context, (packages) => packages.install(list, args))
  },
})

const removal = (name: string, purge: boolean, help: string) =>
  declare({
    name,
    help,
    params: selection,
    run: (args, context) =>
      changing(context, async (packages, before) => {
        const present = wanted(args)
          .map((each) => each.name)
          .filter((each) => before.has(each))
        if (present.length > 0) await packages.remove(present, purge)
      }),
  })

export const remove = removal('pkg.remove', false, 'Remove packages, and return the versions that changed.')
export const purge = removal('pkg.purge', true, 'Remove packages with their configuration.')

export const upgrade = declare({
  name: 'pkg.upgrade',
  help: 'Upgrade every package, and return the versions that changed.',
  params: { refresh: flag().default(true), dist_upgrade: flag().default(false) },
  async run({ refresh, dist_upgrade }, context) {
    await refreshed(refresh, context)
    return changing(context, (packages) => packages.upgrade(dist_upgrade))
  },
})

export const autoremove = declare({
  name: 'pkg.autoremove',
  help: 'Remove the packages that nothing needs any more.',
  params: {},
  run: (_, context) => changing(context, (packages) => packages.autoremove()),
})

export const refreshDb = declare({
  name: 'pkg.refresh_db',
  help: 'Fetch the package lists.',
  params: {},
  run: (_, context) => oneAtATime('pkg', async () => (await backend(context)).refresh()),
})

export const listPkgs = declare({
  name: 'pkg.list_pkgs',
  help: 'Return every installed package with its version.',
  params: { versions_as_list: flag().default(false) },
  async run({ versions_as_list }, context) {
    const installed = await (await backend(context)).installed()
    return versions_as_list ? new Map([...installed].map(([name, versions]) => [name, versions.split(',')])) : installed
  },
})

export const version = declare({
  name: 'pkg.version',
  help: 'Return the installed version of a package, or empty text; for several or a glob, a dict.',
  params: { names: rest(text()) },
  async run({ names }, context) {
    const installed = await (await backend(context)).installed()
    if (!names.some((name) => name.includes('*'))) return perName(names, (name) => installed.get(name) ?? '')
    const globs = names.map((name) => globToRegExp(name))
    return new Map([...installed].filter(([name]) => globs.some((glob) => glob.test(name))))
  },
})

export const latestVersion = declare({
  name: 'pkg.latest_version',
  help: 'Return the version that installing would bring, or empty text if there is none newer.',
  params: { names: rest(text()), refresh: flag().default(true) },
  run: async ({ names, refresh }, context) => perName(names, (await refreshed(refresh, context)).candidate),
})

export const upgradeAvailable = declare({
  name: 'pkg.upgrade_available',
  help: 'Return whether a newer version of a package can be installed.',
  params: { name: text(), refresh: flag().default(true) },
  run: async ({ name, refresh }, context) => (await latestVersion.run({ names: [name], refresh }, context)) !== '',
})

export const listUpgrades = declare({
  name: 'pkg.list_upgrades',
  help: 'Return the packages that can be upgraded, with their new versions.',
  params: { refresh: flag().default(true) },
  run: async ({ refresh }, context) => (await refreshed(refresh, context)).upgrades(),
})

const holding = (fun: string, held: boolean, help: string) =>
  declare({
    name: fun,
    help,
    params: selection,
    async run(args, context) {
      const names = wanted(args).map(({ name }) => name)
      await oneAtATime('pkg', async () => (await backend(context)).hold(names, held))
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
    const { files } = await backend(context)
    return {
      errors: [],
      files: (await Promise.all(packages.map((name) => files(operand(name, "package's name"))))).flat(),
    }
  },
})

export const owner = declare({
  name: 'pkg.owner',
  help: 'Return the package that owns a path, or empty text; for several, a dict.',
  params: { paths: rest(text()) },
  run: async ({ paths }, context) => perName(paths, (await backend(context)).owner),
})

export const versionCmp = declare({
  name: 'pkg.version_cmp',
  help: 'Return -1, 0 or 1, as the first version is older than, the same as or newer than the second.',
  params: { pkg1: text(), pkg2: text() },
  run: async ({ pkg1, pkg2 }, context) => (await backend(context)).compare(pkg1, pkg2),
})
