import { existsSync } from 'node:fs'
import { MusterError } from '../../../base/errors.ts'
import { flag, text } from '../../../functions/params.ts'
import { operand, optionsOf } from '../../../os/processes/program.ts'
import { str } from '../../../value/python-text.ts'
import { declareState } from '../../declare.ts'
import { applyPlan, change, unchanged, unforeseen } from '../../plan.ts'
import { oneOrMore } from '../file/source.ts'
import {
  canonical,
  commonOptions,
  installOptions,
  installParams,
  pipOf,
  pipParams,
  pipVersions,
  planPipInstall,
  runPip,
  UNSUPPORTED,
} from './packages.ts'

const no = flag().default(false)
const someText = text().optional()
const where = { name: text(), bin_env: someText }

export const installed = declareState({
  name: 'pip.installed',
  help: 'Install Python packages. bin_env is a virtual environment, or the path of a pip.',
  params: {
    ...where,
    pkgs: oneOrMore().optional(),
    upgrade: no,
    force_reinstall: no,
    no_cache_dir: no,
    cache_dir: someText,
    ...installParams,
  },
  unsupported: `pip_bin repo ignore_installed exists_action ${UNSUPPORTED}`,
  ignored: 'use_vt disable_version_check',
  plan({ name, pkgs, ...args }, context) {
    const options = optionsOf({
      '--upgrade': args.upgrade,
      '--force-reinstall': args.force_reinstall,
      '--no-cache-dir': args.no_cache_dir,
      '--cache-dir': args.cache_dir,
    })
    const packages = pkgs?.map(str) ?? (args.requirements ? [] : [name])
    const install = {
      ...pipOf(args),
      requirements: args.requirements,
      packages,
      options: [...options, ...installOptions(args)],
    }
    if (!args.bin_env?.startsWith('/') || existsSync(args.bin_env)) return planPipInstall(install, context)
    return unforeseen(`There is no ${args.bin_env} yet`, async () => applyPlan(await planPipInstall(install, context)))
  },
})

export const removed = declareState({
  name: 'pip.removed',
  help: 'Remove a Python package.',
  params: { ...where, ...pipParams },
  unsupported: 'requirements',
  ignored: 'use_vt',
  async plan({ name, ...args }, context) {
    if (!/^[\w.-]+$/.test(name))
      throw new MusterError('usage', `'${name}' is not a package's name. Give it without a version.`)
    const pip = pipOf(args)
    const old = (await pipVersions(pip, context)).get(canonical(name))
    if (old === undefined) return unchanged(`${name} is not installed`)
    return change({ resource: 'Python package', name, old, new: null }, [name, 'removed'], { [name]: 'Removed' }, () =>
      runPip(['uninstall', '--yes', ...commonOptions(args), operand(name, 'package')], pip, context),
    )
  },
})
