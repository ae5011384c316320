// After apt, needrestart restarts the services whose libraries were replaced. On Ubuntu it does so unasked, and the
// agent may be one of them. So apt runs with it suspended, and it runs afterwards with the agent left out.
import { existsSync } from 'node:fs'
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { runTool, type ToolOptions, tryTool } from '../../os/processes/program.ts'
import type { FunctionContext } from '../context.ts'

const HOOK = '/usr/lib/needrestart/apt-pinvoke'
const CONFIG = '/etc/needrestart/needrestart.conf'

export const SUSPENDED = { NEEDRESTART_SUSPEND: '1' }

async function ownServices(): Promise<string[]> {
  const groups = await readFile('/proc/self/cgroup', 'utf8').catch(() => '')
  return ['muster', ...[...groups.matchAll(/\/([\w@.:-]+)\.service$/gm)].map(([, unit = '']) => unit)]
}

/** Does what apt's hook would have done. As with that hook, a failure does not fail the installation. */
export async function restartOthers(context: FunctionContext, options: ToolOptions): Promise<void> {
  if (!existsSync(HOOK) || !existsSync(CONFIG)) return
  const hooks = await runTool(['apt-config', 'dump', 'DPkg::Post-Invoke'], context)
  const flags = new RegExp(`&& ${HOOK}([\\w -]*)`).exec(hooks)?.[1]
  if (flags === undefined) return
  const names = (await ownServices()).map((name) => name.replace(/\W/g, '\\$&')).join('|')
  const spared = `\n;push @{$nrconf{blacklist_rc}}, qr/^(${names})(\\.service)?$/;\n`
  const directory = await mkdtemp(join(tmpdir(), 'muster-'))
  try {
    const config = join(directory, 'needrestart.conf')
    await writeFile(config, [await readFile(CONFIG), spared])
    await tryTool([HOOK, ...flags.split(' ').filter(Boolean), '-c', config], context, options)
  } finally {
    await rm(directory, { recursive: true, force: true })
  }
}
