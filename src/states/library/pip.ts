import { existsSync } from 'node:fs'
import { flag, text } from '../../core/params.ts'
import { str } from '../../core/python-text.ts'
import { operand, optionsOf } from '../../modules/host/program.ts'
import { change, declareState, outcome, unchanged } from '../declare.ts'
import { oneOrMore } from './file/source.ts'
import { canonical, pipInstall, pipVersions, runPip } from './python-packages.ts'

const no = flag().default(false)
const someText = text().optional()
const where = { name: text(), bin_env: someText, user: someText, cwd: someText }

export const installed = declareState({
  name: 'pip.installed',
  help: 'Install Python packages. bin_env is a virtual environment, or the path of a pip.',
  params: {
    ...where,
    pkgs: oneOrMore().optional(),
    requirements: someText,
    upgrade: no,
    force_reinstall: no,
    no_deps: no,
    no_index: no,
    pre_releases: no,
    no_cache_dir: no,
    index_url: someText,
    extra_index_url: someText,
    find_links: someText,
    trusted_host: someText,
    proxy: someText,
    extra_args: oneOrMore().default([]),
  },
  unsupported: `pip_bin editable target env_vars install_options global_options ignore_installed no_binary use_wheel
    no_use_wheel cert mirrors download no_install no_download exists_action`,
  async run({ name, pkgs, extra_args, ...args }, context) {
    if (context.test && args.bin_env?.startsWith('/') && !existsSync(args.bin_env))
      return outcome(null, `There is no ${args.bin_env} yet`)
    const options = optionsOf({
      '--upgrade': args.upgrade,
      '--force-reinstall': args.force_reinstall,
      '--no-deps': args.no_deps,
      '--no-index': args.no_index,
      '--pre': args.pre_releases,
      '--no-cache-dir': args.no_cache_dir,
      '--index-url': args.index_url,
      '--extra-index-url': args.extra_index_url,
      '--find-links': args.find_links,
      '--trusted-host': args.trusted_host,
      '--proxy': args.proxy,
    })
    const packages = pkgs?.map(str) ?? (args.requirements ? [] : [name])
    return pipInstall({ ...args, packages, options: [...options, ...extra_args.map(str)] }, context)
  },
})

export const removed = declareState({
  name: 'pip.removed',
  help: 'Remove a Python package.',
  params: where,
  unsupported: 'requirements',
  async run({ name, ...pip }, context) {
    if (!(await pipVersions(pip, context)).has(canonical(name))) return unchanged(`${name} is not installed`)
    return change(context, [name, 'removed'], { [name]: 'Removed' }, () =>
      runPip(['uninstall', '--yes', operand(name, 'package')], pip, context),
    )
  },
})
