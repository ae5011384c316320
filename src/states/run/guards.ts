// `onlyif`, `unless`, `creates` and `check_cmd`: the checks around a state.
import { existsSync } from 'node:fs'
import { MusterError } from '../../base/errors.ts'
import { str } from '../../value/python-text.ts'
import { traverse } from '../../value/traverse.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, isDict, type Value } from '../../value/value.ts'
import type { Chunk } from '../compile/chunk.ts'
import type { StateContext } from '../declare.ts'

const GUARDS = ['onlyif', 'unless']

/** The arguments of a state that also apply to the commands of its checks. */
const COMMAND_KEYS = ['cwd', 'runas', 'env', 'prepend_path', 'umask', 'timeout', 'success_retcodes', 'shell']

/** Whether a state's `onlyif` or `unless` uses an argument that its function does not take. */
export function servesGuard({ args }: Chunk, key: string): boolean {
  return COMMAND_KEYS.includes(key) && GUARDS.some((guard) => args.has(guard))
}

/** Why the state is not to run, or null if it is. Every kind of check is made, and has its line. */
export async function reasonToSkip(context: StateContext): Promise<string | null> {
  const [onlyif, unless] = [await allHold('onlyif', context), await allHold('unless', context)]
  const paths = [context.chunk.args.get('creates') ?? []].flat().map(str)
  const isCreated = paths.length > 0 && paths.every((path) => existsSync(path))
  if (onlyif !== false && unless !== true && !isCreated) return null
  return [
    onlyif !== null && `onlyif condition is ${onlyif}`,
    unless !== null && `unless condition is ${unless}`,
    isCreated && `${paths.join(', ')} ${paths.length > 1 ? 'exist' : 'exists'}`,
  ]
    .filter(Boolean)
    .join('\n')
}

/** Null if the state has no such checks. */
export async function allHold(key: string, context: StateContext): Promise<boolean | null> {
  const checks = [context.chunk.args.get(key) ?? []].flat().filter((check) => !isDict(check) || check.size > 0)
  for (const check of checks) if (!(await holds(key, check, context))) return false
  return checks.length > 0 || null
}

async function holds(key: string, check: Value, context: StateContext): Promise<boolean> {
  if (isDict(check)) return functionHolds(check, context)
  if (typeof check !== 'string') return constantHolds(key, check)
  const options = commandOptions(context)
  // The directory may be one that an earlier state would have made. A command cannot succeed there.
  if (options.get('cwd') && !existsSync(str(options.get('cwd') ?? ''))) return false
  return (await context.session.call('cmd.retcode', [check], options)) === 0n
}

/** Salt ignores a check that is no command, and runs the state. One that would skip the state here is refused. */
function constantHolds(key: string, check: Value): boolean {
  if (isTruthy(check) !== (key === 'unless') || !GUARDS.includes(key)) return isTruthy(check)
  const advice = `Write the command '${isTruthy(check)}' in quotes, or leave the state out with {% if %}.`
  throw new MusterError('usage', `${key}: ${str(check)} is no command, and would not stop the state in Salt. ${advice}`)
}

/** Outside `cmd`, an argument that the function takes means something else, as a user's `shell` does. */
function commandOptions({ chunk: { module, args }, strays }: StateContext): Dict {
  const excluded = [args.get('cmd_opts_exclude') ?? []].flat()
  const isOption = (key: string) => module === 'cmd' || ['cwd', 'runas', 'env'].includes(key) || strays.has(key)
  return new Map([...args].filter(([key]) => COMMAND_KEYS.includes(key) && isOption(key) && !excluded.includes(key)))
}

async function functionHolds(check: Dict, { session }: StateContext): Promise<boolean> {
  const [fun, path] = [check.get('fun'), check.get('get_return')]
  if (typeof fun !== 'string')
    throw new MusterError('usage', 'A check that is a mapping needs fun, a function to call.')
  const kwargs = new Map([...check].filter(([key]) => key !== 'fun' && key !== 'args' && key !== 'get_return'))
  const { value, retcode } = await session.invoke(fun, [check.get('args') ?? []].flat(), kwargs)
  return retcode === 0 && isTruthy(path ? traverse(value, str(path), ':') : value)
}
