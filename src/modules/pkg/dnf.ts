import type { FunctionContext } from '../context.ts'
import { lines, runTool, toolError, tryTool } from '../host/program.ts'
import type { Backend, Versions } from './backend.ts'

/** A long name pushes the rest of its row onto the next line. */
function listed(output: string): Versions {
  const rows = (output.split(/^Obsoleting/im)[0] ?? '').matchAll(/^(\S+)\.\w+\s+(\d\S*-\S+)\s+\S+/gm)
  return new Map([...rows].map(([, name = '', version = '']) => [name, version]))
}

export function dnf(program: 'dnf' | 'yum', context: FunctionContext): Backend {
  const change = (...args: string[]) => runTool([program, '-y', ...args], context, { onOutput: context.output })
  async function upgrades() {
    const argv = [program, '-q', '-y', 'check-update']
    const result = await tryTool(argv, context)
    // 100 says that there are upgrades.
    if (result.retcode !== 0 && result.retcode !== 100) throw toolError(argv, result)
    return listed(result.stdout)
  }
  return {
    upgrades,
    async installed() {
      const versions: Versions = new Map()
      const format = '%{NAME} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n'
      for (const line of lines(await runTool(['rpm', '-qa', '--queryformat', format], context)).sort()) {
        const [name = '', version = ''] = line.replace(' 0:', ' ').split(' ')
        versions.set(name, [...new Set([...(versions.get(name)?.split(',') ?? []), version])].join(','))
      }
      return versions
    },
    async candidate(name) {
      const { stdout } = await tryTool(
        [program, '-q', 'list', program === 'yum' ? 'available' : '--available', name],
        context,
      )
      return listed(stdout).get(name) ?? ''
    },
    async refresh() {
      await change('clean', 'expire-cache')
      return new Map([[program, (await upgrades()).size > 0 || null]])
    },
    install: (packages, { fromrepo, skip_verify, reinstall, install_recommends }) =>
      change(
        ...(fromrepo ? ['--disablerepo=*', `--enablerepo=${fromrepo}`] : []),
        ...(skip_verify ? ['--nogpgcheck'] : []),
        ...(install_recommends ? [] : ['--setopt=install_weak_deps=False']),
        reinstall ? 'reinstall' : 'install',
        ...packages.map(({ name, version }) => (version ? `${name}-${version}` : name)),
      ),
    remove: (names) => change('remove', ...names),
    upgrade: () => change('upgrade'),
    autoremove: () => change('autoremove'),
    hold: (names, held) => change('versionlock', held ? 'add' : 'delete', ...names),
    files: async (name) => lines(await runTool(['rpm', '-ql', name], context)),
    async owner(path) {
      const { retcode, stdout } = await tryTool(['rpm', '-qf', '--queryformat', '%{NAME}\n', '--', path], context)
      return retcode === 0 ? (lines(stdout)[0] ?? '') : ''
    },
    async compare(left, right) {
      // The versions go by the environment, so that neither is read as a macro.
      const script = '%{lua:print(rpm.vercmp(os.getenv("LEFT"), os.getenv("RIGHT")))}'
      return Number(await runTool(['rpm', '--eval', script], context, { env: { LEFT: left, RIGHT: right } }))
    },
  }
}
