// pip, for the states of `pip` and `virtualenv`.
import { existsSync } from 'node:fs'
import { chmod, readFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { MusterError } from '../../../base/errors.ts'
import type { Arguments } from '../../../functions/declare.ts'
import { flag, text, withHelp } from '../../../functions/params.ts'
import { environment } from '../../../modules/shared/command.ts'
import { operand, optionsOf } from '../../../os/processes/program.ts'
import { str } from '../../../value/python-text.ts'
import { isDict, type Value } from '../../../value/value.ts'
import type { StateContext } from '../../declare.ts'
import { delegated, type Plan, unchanged } from '../../plan.ts'
import { outcome } from '../../result.ts'
import { locate, oneOrMore, withPrivateCopy } from '../file/source.ts'
import { type AsUser, runAs } from '../tool.ts'

export interface Pip extends AsUser {
  /** A virtual environment, or the path of a pip. */
  bin_env?: string
}

const no = flag().default(false)
const someText = text().optional()

/** How pip is run. */
export const pipParams = {
  user: someText,
  cwd: someText,
  env: environment().optional(),
  env_vars: environment().optional(),
  proxy: someText,
  timeout: someText,
  log: someText,
}

export const installParams = {
  ...pipParams,
  requirements: withHelp(someText, 'A requirements file: a path, or a salt:// address.'),
  no_deps: no,
  no_index: no,
  pre_releases: no,
  index_url: someText,
  extra_index_url: oneOrMore().default([]),
  find_links: oneOrMore().default([]),
  trusted_host: oneOrMore().default([]),
  cert: someText,
  extra_args: withHelp(oneOrMore().default([]), 'Further words for pip install.'),
}

/** Salt's arguments for `pip install`, and those that it hands on to the command that runs pip. */
export const UNSUPPORTED = `editable target install_options global_options no_binary use_wheel no_use_wheel mirrors build
  download download_cache source no_install no_download allow_all_external allow_external allow_unverified
  process_dependency_links group password shell stdin clean_env prepend_path success_retcodes success_stdout
  success_stderr bg`

export const pipOf = ({ env, env_vars, ...args }: Arguments<typeof pipParams> & { bin_env?: string }): Pip => ({
  ...args,
  env: { ...env, ...env_vars },
})

export const commonOptions = ({ proxy, timeout, log }: Arguments<typeof pipParams>) =>
  optionsOf({ '--proxy': proxy, '--timeout': timeout, '--log': log })

export function installOptions(args: Arguments<typeof installParams>): string[] {
  const repeated = (option: string, values: Value[]) =>
    values.flatMap((value) => str(value).split(',')).flatMap((value) => (value.trim() ? [option, value.trim()] : []))
  return [
    ...commonOptions(args),
    ...optionsOf({
      '--no-deps': args.no_deps,
      '--no-index': args.no_index,
      '--pre': args.pre_releases,
      '--index-url': args.index_url,
      '--cert': args.cert,
    }),
    ...repeated('--extra-index-url', args.extra_index_url),
    ...repeated('--find-links', args.find_links),
    ...repeated('--trusted-host', args.trusted_host),
    ...args.extra_args.flatMap((each) => (isDict(each) ? [...each].flat() : [each])).map(str),
  ]
}

function pipCommand({ bin_env }: Pip): string[] {
  if (!bin_env) return ['python3', '-m', 'pip']
  const python = join(bin_env, 'bin', 'python')
  return existsSync(python) ? [python, '-m', 'pip'] : [bin_env]
}

export const canonical = (name: string) => name.toLowerCase().replace(/[-_.]+/g, '-')

export function runPip(words: string[], pip: Pip, context: StateContext): Promise<string> {
  return runAs([...pipCommand(pip), '--disable-pip-version-check', '--no-input', ...words], pip, context)
}

export async function pipVersions(pip: Pip, context: StateContext): Promise<Map<string, string>> {
  const rows = [...(await runPip(['list', '--format=freeze'], pip, context)).matchAll(/^(.+?)===?(.*)$/gm)]
  return new Map(rows.map(([, name = '', version = '']) => [canonical(name), version]))
}

function withRequirements<T>(url: string | undefined, context: StateContext, use: (words: string[]) => Promise<T>) {
  if (url === undefined) return use([])
  if (!url.startsWith('salt://')) return use(['-r', url])
  return locate(url, context).then(async (path) => {
    if (path === null) throw new MusterError('failed', `There is no ${url}.`)
    return withPrivateCopy(await readFile(path), 'requirements.txt', undefined, async (copy) => {
      // pip may run as another user, who can open the file but not find it.
      await Promise.all([chmod(dirname(copy), 0o711), chmod(copy, 0o644)])
      return use(['-r', copy])
    })
  })
}

const ALL_INSTALLED = 'All the Python packages are installed'

export interface PipInstall extends Pip {
  packages: string[]
  requirements?: string
  options: string[]
}

/** pip itself judges what a specifier needs. The versions before and after tell what it did. */
export async function planPipInstall(install: PipInstall, context: StateContext): Promise<Plan> {
  const { packages, requirements, options } = install
  const before = await pipVersions(install, context)
  const isMet = (specifier: string) => {
    const [, name, version] = /^([\w.-]+)(?:\s*==\s*([\w.!+]+))?$/.exec(specifier) ?? []
    return (
      name !== undefined &&
      before.has(canonical(name)) &&
      (version === undefined || version === before.get(canonical(name)))
    )
  }
  const isForced = options.some((each) => ['--upgrade', '-U', '--force-reinstall'].includes(each))
  if (!requirements && !isForced && packages.every(isMet)) return unchanged(ALL_INSTALLED)
  const operands = packages.map((each) => operand(each, 'package'))
  const run = (...words: string[]) =>
    withRequirements(requirements, context, (more) =>
      runPip(['install', ...options, ...words, ...operands, ...more], install, context),
    )
  async function preview() {
    const planned = /^Would install (.*)/m.exec(await run('--dry-run'))?.[1]
    return planned
      ? outcome(null, 'Python packages would be installed', { packages: planned })
      : outcome(true, ALL_INSTALLED)
  }
  return delegated(preview, async () => {
    await run()
    const changed = [...(await pipVersions(install, context))].filter(([name, version]) => before.get(name) !== version)
    const changes = Object.fromEntries(changed.map((pair) => [pair.join('=='), 'Installed']))
    return outcome(true, changed.length > 0 ? 'Python packages installed' : ALL_INSTALLED, changes)
  })
}
