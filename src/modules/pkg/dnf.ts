// dnf 4, dnf 5 and yum.
import { realpath } from 'node:fs/promises'
import { MusterError } from '../../base/errors.ts'
import { hasWildcard } from '../../base/glob.ts'
import { lines, operand, runTool, toolError, tryTool, which } from '../../os/processes/program.ts'
import type { FunctionContext } from '../context.ts'
import { type Backend, type InstallOptions, type ManagerOptions, named, type Package, type Wanted } from './backend.ts'
import { newest } from './versions.ts'

const ARCHITECTURE = /\.(noarch|x86_64(?:_v\d)?|i[3-6]86|aarch64|armv\w+|ppc(?:64(?:le)?)?|s390x?|riscv64|loongarch64)$/

const VERSION = '%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}'

const familyOf = (architecture: string) => architecture.replace(/^i\d86$/, 'i386').replace(/_v\d$|(?<=^arm)v.*/, '')

const withoutZeroEpoch = (version: string) => version.replace(/^0:/, '')

/** Epoch, version and release. */
const partsOf = (version: string) => /^(?:(\d+):)?(.*?)(?:-([^-]*))?$/s.exec(version)?.slice(1) ?? []

/** A release counts only if both have one. Older rpm compares just one part at a time. */
async function compareVersions(left: string, right: string, context: FunctionContext): Promise<number> {
  const [ours, theirs] = [partsOf(left), partsOf(right)]
  const epochs = Math.sign(Number(ours[0] ?? 0) - Number(theirs[0] ?? 0))
  if (epochs !== 0) return epochs
  // The versions are passed in the environment, so that rpm reads neither as a macro.
  const script = '%{lua:print(rpm.vercmp(os.getenv("LEFT"), os.getenv("RIGHT")))}'
  for (const index of [1, 2]) {
    const [LEFT, RIGHT] = [ours[index], theirs[index]]
    if (LEFT === undefined || RIGHT === undefined || LEFT === RIGHT) continue
    const order = Number(await runTool(['rpm', '--eval', script], context, { env: { LEFT, RIGHT } }))
    if (order !== 0) return order
  }
  return 0
}

/** The names in `versionlock list`, as dnf 5, dnf 4 and yum print it. An entry that only bars one version holds nothing. */
function lockedNames(printed: string): string[] {
  const forms = /^Package name: (\S+)\nevr = |^(?:\d+:)?([^!\s]\S*)-[^\s-]+-[^\s-]+$/gm
  return [...printed.matchAll(forms)].map(([, name, older]) => name ?? older ?? '')
}

async function repositoryOptions(program: string, options: ManagerOptions): Promise<string[]> {
  const { fromrepo, enablerepo = [], disablerepo = [], disableexcludes, setopt = [] } = options
  const [off, on] = fromrepo ? [['*'], [fromrepo]] : [disablerepo, enablerepo]
  const isDnf5 = disableexcludes && (await realpath((await which(program)) ?? program)).endsWith('dnf5')
  const unexcluded = isDnf5
    ? `--setopt=disable_excludes=${disableexcludes.replace(/^all$/, '*')}`
    : `--disableexcludes=${disableexcludes}`
  return [
    ...off.map((each) => `--disablerepo=${each}`),
    ...on.map((each) => `--enablerepo=${each}`),
    ...(disableexcludes ? [unexcluded] : []),
    ...setopt.map((each) => `--setopt=${each}`),
  ]
}

let hostArchitecture: string | undefined

export async function dnf(program: 'dnf' | 'yum', context: FunctionContext, options: ManagerOptions): Promise<Backend> {
  const { env } = options
  hostArchitecture ??= familyOf((await runTool(['rpm', '--eval', '%{_arch}'], context)).trim())
  const native = hostArchitecture
  const command = [program, '-y', ...(await repositoryOptions(program, options))]
  const isNative = (architecture: string) => ['noarch', '(none)', native].includes(familyOf(architecture))
  const nameOf = (bare: string, architecture: string) => (isNative(architecture) ? bare : `${bare}.${architecture}`)
  const change = (...args: string[]) => runTool([...command, ...args], context, { env, onOutput: context.output })
  const compare = (left: string, right: string) => compareVersions(left, right, context)

  /** `isAnswer` tells an exit status that is an answer from one that is a failure. */
  async function query(args: string[], isAnswer: (retcode: number, printed: string) => boolean): Promise<string> {
    const result = await tryTool([...command, '-q', ...args], context, { env })
    if (result.retcode !== 0 && !isAnswer(result.retcode, result.stderr + result.stdout))
      throw toolError(command, result)
    return result.stdout
  }

  /** A long name pushes the rest of its row onto the next line. */
  function listed(output: string) {
    const rows = (output.split(/^Obsoleting/im)[0] ?? '').matchAll(/^(\S+)\.(\w+)\s+(\S+-\S+)\s+\S+/gm)
    return [...rows].map(([, bare = '', architecture = '', version = '']) => ({
      name: nameOf(bare, architecture),
      fullName: `${bare}.${architecture}`,
      version: withoutZeroEpoch(version),
    }))
  }

  /** dnf 5 lists a version even if it is installed, or older than the installed one. */
  async function offered(name: string, ...flags: string[]): Promise<string[]> {
    const args = ['list', ...flags, program === 'yum' ? 'available' : '--available', name]
    const printed = await query(args, (_, words) => /No matching packages/i.test(words))
    return named(name, listed(printed)).map(({ version }) => version)
  }

  async function upgrades() {
    // 100 says that there are upgrades.
    const rows = listed(await query(['check-update'], (retcode) => retcode === 100))
    return new Map(rows.filter(({ name }) => !name.endsWith('.src')).map(({ name, version }) => [name, version]))
  }

  async function packages(): Promise<Package[]> {
    const printed = await runTool(['rpm', '-qa', '--queryformat', `%{NAME} ${VERSION} %{ARCH}\n`], context)
    return lines(printed)
      .sort()
      .map((line) => {
        const [bare = '', version = '', architecture = 'noarch'] = line.split(' ')
        const [name, fullName] = [nameOf(bare, architecture), `${bare}.${architecture}`]
        return { name, fullName, version: withoutZeroEpoch(version), status: 'installed' }
      })
  }

  function normalize(name: string): string {
    if (hasWildcard(operand(name, "package's name")))
      throw new MusterError('usage', `'${name}' is not a package's name. Name each package in full.`)
    const architecture = ARCHITECTURE.exec(name)?.[1]
    const isKept = options.normalize === false || options.split_arch === false
    return architecture && isNative(architecture) && !isKept ? name.replace(ARCHITECTURE, '') : name
  }

  /** A normalized name that still ends in the host's own architecture has that ending as part of its real name. */
  function split(name: string): [bare: string, ending: string] {
    const [ending = '', architecture = native] = ARCHITECTURE.exec(name) ?? []
    return isNative(architecture) ? [name, ''] : [name.slice(0, -ending.length), ending]
  }

  /** dnf counts a bare name as installed if it is installed for any architecture. */
  function specOf({ name, version }: Wanted, present: Package[]): string {
    const [bare, ending] = split(name)
    const isOnlyForeign = named(bare, present).length === 0 && present.some((each) => split(each.name)[0] === bare)
    return `${bare}${version ? `-${version}` : ''}${ending || (isOnlyForeign ? `.${native}` : '')}`
  }

  /** dnf reinstalls only what is installed, and installs only what is not. */
  async function install(specs: string[], isInstalled: boolean[], how: InstallOptions): Promise<void> {
    const flags = [
      ...(how.skip_verify ? ['--nogpgcheck'] : []),
      ...(how.install_recommends ? [] : ['--setopt=install_weak_deps=False']),
    ]
    for (const verb of ['install', 'reinstall']) {
      const group = specs.filter((_, index) => verb === (isInstalled[index] ? 'reinstall' : 'install'))
      if (group.length > 0) await change(...flags, verb, ...group)
    }
  }

  return {
    normalize,
    packages,
    upgrades,
    compare,
    removable(name, all) {
      // As for dnf itself, a name without an architecture stands for every one.
      const exact = all.filter(({ fullName }) => fullName === name || fullName.replace(/\.[^.]+$/, '') === name)
      return exact.length > 0 ? exact : named(normalize(name), all)
    },
    candidate: async (name) => newest({ compare }, await offered(name)),
    async available(name) {
      const installed = named(name, await packages()).map(({ version }) => version)
      return [...new Set([...(await offered(name, '--showduplicates')), ...installed])]
    },
    async refresh() {
      await change('clean', 'expire-cache')
      return new Map([[program, (await upgrades()).size > 0 || null]])
    },
    refreshedAt: async () => null,
    async install(wanted, how) {
      const present = await packages()
      const isInstalled = wanted.map(
        ({ name, version }) =>
          how.reinstall && named(name, present).some((each) => !version || each.version === version),
      )
      return install(
        wanted.map((each) => specOf(each, present)),
        isInstalled,
        how,
      )
    },
    async installFiles(paths, how) {
      const isInstalled: boolean[] = []
      for (const path of how.reinstall ? paths : []) {
        const label = (await runTool(['rpm', '-qp', '--nosignature', path], context)).trim()
        isInstalled.push((await tryTool(['rpm', '-q', '--', label], context)).retcode === 0)
      }
      return install(paths, isInstalled, how)
    },
    versionInFile: async (path) =>
      withoutZeroEpoch(await runTool(['rpm', '-qp', '--nosignature', '--queryformat', VERSION, path], context)),
    remove: (doomed) =>
      change('remove', ...doomed.map(({ fullName, version }) => fullName.replace(/(?=\.[^.]+$)/, `-${version}`))),
    upgrade: () => change('upgrade'),
    autoremove: () => change('autoremove'),
    async held(names) {
      // Without the versionlock plug-in nothing is held.
      const printed = await query(['versionlock', 'list'], (_, words) => /No such command/.test(words))
      return names.filter((name) => lockedNames(printed).includes(split(name)[0]))
    },
    hold: (names, held) => change('versionlock', held ? 'add' : 'delete', ...names.map((name) => split(name)[0])),
    files: async (name) => lines(await runTool(['rpm', '-ql', name], context)),
    async owner(path) {
      const { retcode, stdout } = await tryTool(['rpm', '-qf', '--queryformat', '%{NAME}\n', '--', path], context)
      return retcode === 0 ? (lines(stdout)[0] ?? '') : ''
    },
  }
}
