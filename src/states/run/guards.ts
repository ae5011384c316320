// `onlyif`, `unless`, `creates` and `check_cmd`: the checks around a state.
import { existsSync } from 'node:fs'
import { MusterError } from '../../core/errors.ts'
import { str } from '../../core/python-text.ts'
import { traverse } from '../../core/traverse.ts'
import { isTruthy } from '../../core/truth.ts'
import { type Dict, isDict, type Value } from '../../core/value.ts'
import type { StateContext } from '../declare.ts'

/** A check runs as the state's own command would. */
const COMMAND_KEYS = ['cwd', 'runas', 'env', 'prepend_path', 'umask', 'timeout', 'success_retcodes', 'shell']

/** Why the state is not to run, or null if it is. */
export async function reasonToSkip(context: StateContext): Promise<string | null> {
  if ((await allHold('onlyif', context)) === false) return 'onlyif condition is false'
  if ((await allHold('unless', context)) === true) return 'unless condition is true'
  const paths = [context.chunk.args.get('creates') ?? []].flat().map(str)
  if (paths.length === 0 || !paths.every((path) => existsSync(path))) return null
  return `${paths.join(', ')} ${paths.length > 1 ? 'exist' : 'exists'}`
}

/** Null if the state has no such checks. */
export async function allHold(key: string, context: StateContext): Promise<boolean | null> {
  const checks = [context.chunk.args.get(key) ?? []].flat()
  for (const check of checks) if (!(await holds(check, context))) return false
  return checks.length > 0 || null
}

async function holds(check: Value, context: StateContext): Promise<boolean> {
  if (isDict(check)) return functionHolds(check, context)
  if (typeof check !== 'string') return isTruthy(check)
  const { module, args } = context.chunk
  // To other modules, `shell` and `timeout` mean something else.
  const keys = module === 'cmd' ? COMMAND_KEYS : ['cwd', 'runas', 'env']
  const options = new Map([...args].filter(([key]) => keys.includes(key)))
  // The directory may be one that an earlier state would have made. A command cannot succeed there.
  if (options.get('cwd') && !existsSync(str(options.get('cwd') ?? ''))) return false
  return (await context.session.call('cmd.retcode', [check], options)) === 0n
}

async function functionHolds(check: Dict, { session }: StateContext): Promise<boolean> {
  const [fun, path] = [check.get('fun'), check.get('get_return')]
  if (typeof fun !== 'string')
    throw new MusterError('usage', 'A check that is a mapping needs fun, a function to call.')
  const kwargs = new Map([...check].filter(([key]) => key !== 'fun' && key !== 'args' && key !== 'get_return'))
  const value = await session.call(fun, [check.get('args') ?? []].flat(), kwargs)
  return isTruthy(path ? traverse(value, str(path), ':') : value)
}
