// In Salt, `provider` swaps the execution module behind a state. muster has one of each on a host.
import { MusterError } from '../../base/errors.ts'
import type { FunctionContext } from '../../modules/context.ts'
import { runsSystemd } from '../../os/systemd.ts'
import { str } from '../../value/python-text.ts'
import { isTruthy } from '../../value/truth.ts'
import { isDict, type Value } from '../../value/value.ts'
import type { StateContext, StateFunction } from '../declare.ts'

const SALT_NAMES = new Map([
  ['cmd', 'cmdmod'],
  ['user', 'useradd'],
  ['group', 'groupadd'],
])

/** Salt's names for what stands behind a module on this host. */
async function providersOf(module: string, host: FunctionContext): Promise<string[]> {
  if (module === 'pkg') {
    const { packageManager } = await import('../../modules/pkg/detect.ts')
    return (await packageManager(host)) === 'apt' ? ['aptpkg', 'apt'] : ['yumpkg', 'yum', 'dnf']
  }
  if (module === 'service') {
    return runsSystemd() ? ['systemd', 'systemd_service'] : ['service', 'linux_service', 'debian_service', 'rh_service']
  }
  return [SALT_NAMES.get(module) ?? module]
}

/** Throws unless each provider is the one in use. It is a name, or a list of `MODULE: NAME`. */
export async function checkProvider({ params }: StateFunction, { chunk, session }: StateContext): Promise<void> {
  const written = chunk.args.get('provider') ?? null
  if (!isTruthy(written) || Object.hasOwn(params, 'provider')) return
  const pairs = [written]
    .flat()
    .flatMap((item): [Value, Value][] => (isDict(item) ? [...item] : [[chunk.module, item]]))
  for (const [module, provider] of pairs) {
    const used = await providersOf(str(module), session.host)
    if (!used.includes(str(provider)))
      throw new MusterError(
        'usage',
        `muster does not support the provider '${str(provider)}' for ${str(module)}: on this host it uses '${used[0]}'.`,
      )
  }
}
