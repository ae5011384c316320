import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { flag, text } from '../../core/params.ts'
import { str } from '../../core/python-text.ts'
import { optionsOf } from '../../modules/host/program.ts'
import { change, declareState, outcome, unchanged } from '../declare.ts'
import { name } from './file/attributes.ts'
import { oneOrMore } from './file/source.ts'
import { pipInstall } from './python-packages.ts'
import { runAs } from './tool.ts'

const no = flag().default(false)
const someText = text().optional()

export const managed = declareState({
  name: 'virtualenv.managed',
  help: "Make a Python virtual environment, with Python's venv unless venv_bin names a tool, and install packages in it.",
  params: {
    name,
    python: someText,
    venv_bin: someText,
    system_site_packages: no,
    user: someText,
    cwd: someText,
    requirements: someText,
    pip_pkgs: oneOrMore().default([]),
    pip_upgrade: no,
    no_deps: no,
    index_url: someText,
    extra_index_url: someText,
  },
  unsupported:
    'clear distribute extra_search_dir prompt env_vars proxy no_binary pip_download pip_ignore_installed pre_releases',
  async run({ name, python, venv_bin, ...args }, context) {
    const tool = venv_bin ? [venv_bin, ...optionsOf({ '--python': python })] : [python ?? 'python3', '-m', 'venv']
    const made = existsSync(join(name, 'bin', 'python'))
      ? unchanged(`Virtual environment ${name} exists`)
      : await change(context, [`Virtual environment ${name}`, 'created'], { new: name }, () =>
          runAs([...tool, ...optionsOf({ '--system-site-packages': args.system_site_packages }), name], args, context),
        )
    if (made.result === null || (!args.requirements && args.pip_pkgs.length === 0)) return made
    const options = optionsOf({
      '--upgrade': args.pip_upgrade,
      '--no-deps': args.no_deps,
      '--index-url': args.index_url,
      '--extra-index-url': args.extra_index_url,
    })
    const filled = await pipInstall({ ...args, bin_env: name, packages: args.pip_pkgs.map(str), options }, context)
    return outcome(filled.result, `${made.comment}\n${filled.comment}`, new Map([...made.changes, ...filled.changes]))
  },
})
