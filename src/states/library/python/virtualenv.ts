import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { flag, text, withHelp } from '../../../functions/params.ts'
import { optionsOf, which } from '../../../os/processes/program.ts'
import { str } from '../../../value/python-text.ts'
import { declareState } from '../../declare.ts'
import { applyPlan, reportingChange, steps, unchanged } from '../../plan.ts'
import { combine, outcome } from '../../result.ts'
import { name } from '../file/attributes.ts'
import { oneOrMore } from '../file/source.ts'
import { runAs } from '../tool.ts'
import { installOptions, installParams, pipOf, planPipInstall, UNSUPPORTED } from './packages.ts'

const no = flag().default(false)
const someText = text().optional()

export const managed = declareState({
  name: 'virtualenv.managed',
  help: "Make a Python virtual environment and install packages in it. A host without virtualenv uses Python's venv.",
  params: {
    name,
    python: withHelp(someText, 'The interpreter that the environment is made from.'),
    venv_bin: withHelp(someText, 'The program that makes it.'),
    system_site_packages: no,
    pip_pkgs: oneOrMore().default([]),
    pip_upgrade: no,
    pip_no_cache_dir: no,
    pip_cache_dir: someText,
    ...installParams,
  },
  unsupported: `clear distribute extra_search_dir never_download prompt pip symlinks upgrade force_reinstall pip_download
    pip_download_cache pip_exists_action pip_ignore_installed ${UNSUPPORTED}`,
  ignored: 'use_vt disable_version_check',
  async plan({ name, python, venv_bin, ...args }, context) {
    const { pillar, opts } = context.session
    const program = venv_bin || str(pillar.get('venv_bin') ?? opts.get('venv_bin') ?? '') || (await which('virtualenv'))
    const tool = program ? [program, ...optionsOf({ '--python': python })] : [python ?? 'python3', '-m', 'venv']
    const options = optionsOf({
      '--upgrade': args.pip_upgrade,
      '--no-cache-dir': args.pip_no_cache_dir,
      '--cache-dir': args.pip_cache_dir,
    })
    const install = {
      requirements: args.requirements,
      packages: args.pip_pkgs.map(str),
      options: [...options, ...installOptions(args)],
    }
    const fill = () =>
      args.requirements || args.pip_pkgs.length > 0
        ? planPipInstall({ ...pipOf(args), bin_env: name, ...install }, context)
        : unchanged()
    const subject = `Virtual environment ${name}`
    if (existsSync(join(name, 'bin', 'python'))) return steps([unchanged(`${subject} exists`), fill])
    const difference = { resource: 'virtual environment', name, old: null, new: install.packages }
    return reportingChange(difference, `${subject} would be created`, { new: name }, async () => {
      const argv = [...tool, ...optionsOf({ '--system-site-packages': args.system_site_packages }), name]
      await runAs(argv, pipOf(args), context)
      return combine([outcome(true, `${subject} created`, { new: name }), await applyPlan(await fill())])
    })
  },
})
