import type { FunctionContext } from '../context.ts'
import { lines, runTool, tryTool } from '../host/program.ts'
import type { Backend } from './backend.ts'

const env = { DEBIAN_FRONTEND: 'noninteractive', APT_LISTCHANGES_FRONTEND: 'none', UCF_FORCE_CONFFOLD: '1' }
const OPTIONS = ['DPkg::Options::=--force-confold', 'DPkg::Options::=--force-confdef', 'DPkg::Lock::Timeout=300']

export function apt(context: FunctionContext): Backend {
  const aptGet = (...args: string[]) =>
    runTool(['apt-get', '-q', '-y', ...OPTIONS.flatMap((option) => ['-o', option]), ...args], context, {
      env,
      onOutput: context.output,
    })
  const holds = async (left: string, relation: string, right: string) =>
    (await tryTool(['dpkg', '--compare-versions', '--', left, relation, right], context)).retcode === 0
  return {
    async installed() {
      const native = (await runTool(['dpkg', '--print-architecture'], context)).trim()
      const format = ['db:Status-Status', 'Package', 'Version', 'Architecture'].map((field) => `$\{${field}}`).join(' ')
      const rows = lines(await runTool(['dpkg-query', '-W', '-f', `${format}\n`], context)).map((line) =>
        line.split(' '),
      )
      const present = rows.filter(([status = '']) => /^(installed|triggers-)/.test(status))
      return new Map(
        present.map(([, name = '', version = '', arch]) => [
          arch === native || arch === 'all' ? name : `${name}:${arch}`,
          version,
        ]),
      )
    },
    async candidate(name) {
      const policy = await runTool(['apt-cache', '-o', 'APT::Cmd::Pattern-Only=true', 'policy', name], context)
      const [, installed, candidate = '(none)'] = /Installed: (\S+)\s+Candidate: (\S+)/.exec(policy) ?? []
      return candidate === '(none)' || candidate === installed ? '' : candidate
    },
    async upgrades() {
      const plan = await runTool(['apt-get', '--just-print', 'dist-upgrade'], context)
      return new Map([...plan.matchAll(/^Conf (\S+) \((\S+)/gm)].map(([, name = '', version = '']) => [name, version]))
    },
    async refresh() {
      const rows = [...(await aptGet('update')).matchAll(/^(Get|Hit|Ign|Err):\d+ (.*?)(?: \[[\d.,]+ .?B\])?$/gm)]
      return new Map(rows.map(([, verb, source = '']) => [source, verb === 'Hit' ? null : verb === 'Get']))
    },
    install: (packages, { fromrepo, skip_verify, reinstall, install_recommends }) =>
      aptGet(
        ...(fromrepo ? ['-t', fromrepo] : []),
        ...(skip_verify ? ['--allow-unauthenticated'] : []),
        ...(reinstall ? ['--reinstall'] : []),
        ...(install_recommends ? [] : ['--no-install-recommends']),
        ...(packages.some(({ version }) => version) ? ['--allow-downgrades'] : []),
        'install',
        ...packages.map(({ name, version }) => (version ? `${name}=${version}` : name)),
      ),
    remove: (names, purge) => aptGet(purge ? 'purge' : 'remove', ...names),
    upgrade: (distribution) => aptGet(distribution ? 'dist-upgrade' : 'upgrade'),
    autoremove: () => aptGet('autoremove'),
    hold: (names, held) => runTool(['apt-mark', held ? 'hold' : 'unhold', ...names], context),
    files: async (name) => lines(await runTool(['dpkg-query', '-L', name], context)),
    owner: async (path) =>
      /^([^\s:,]+)\S*(?:, \S+)*: /m.exec((await tryTool(['dpkg-query', '-S', '--', path], context)).stdout)?.[1] ?? '',
    compare: async (left, right) => ((await holds(left, 'lt', right)) ? -1 : Number(await holds(left, 'gt', right))),
  }
}
