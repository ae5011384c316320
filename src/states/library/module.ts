import { MusterError } from '../../base/errors.ts'
import { takes } from '../../functions/bind.ts'
import type { Arguments } from '../../functions/declare.ts'
import { keywords, text } from '../../functions/params.ts'
import { str } from '../../value/python-text.ts'
import { type Dict, isDict, type Value } from '../../value/value.ts'
import { declareState, type StateContext } from '../declare.ts'
import { type Plan, unchanged, unforeseen } from '../plan.ts'
import { outcome } from '../result.ts'

const params = { name: text(), kwargs: keywords() }

interface Call {
  /** The key under which the call's return goes in the changes. */
  key: string
  fun: string
  args: Value[]
  kwargs: Dict
}

const isForChecks = (key: Value) => key === 'cwd' || key === 'env'

/** `- file.touch: [{name: /a}]`. A function that is called twice gets a suffix: `file.touch:second`. */
function listedCalls(kwargs: Dict): Call[] {
  return [...kwargs]
    .filter(([key]) => str(key).includes('.'))
    .map(([key, written]) => {
      const items = [written ?? []].flat()
      return {
        key: str(key),
        fun: str(key).replace(/:.*/, ''),
        args: items.filter((item) => !isDict(item)),
        kwargs: new Map(items.filter(isDict).flatMap((item) => [...item])),
      }
    })
}

/** `- name: file.touch` with its arguments beside it, where `m_name` stands for the function's own `name`. */
async function namedCall(fun: string, written: Dict, { session }: StateContext): Promise<Call> {
  const declaration = await session.host.functions.find(fun)
  const taken = declaration.params
  const restKey = Object.keys(taken).find((key) => taken[key]?.kind === 'rest')
  const call: Call = { key: 'ret', fun, args: [], kwargs: new Map() }
  for (const [key, value] of written) {
    if (isForChecks(key) && !takes(declaration, str(key))) continue
    if (key === 'kwargs' && isDict(value)) for (const pair of value) call.kwargs.set(...pair)
    else if (restKey && (key === restKey || key === 'args')) call.args = [value].flat()
    else call.kwargs.set(str(key).replace(/^m_(?=(name|names|fun|state|saltenv)$)/, ''), value)
  }
  return call
}

/** Besides a function's own failure, Salt counts a return of False, or a dict that says so. */
function isRefusal(value: Value): boolean {
  if (!isDict(value)) return value === false
  const retcode = value.get('retcode')
  return value.get('result') === false || (typeof retcode === 'bigint' && retcode !== 0n)
}

async function planCalls({ name, kwargs }: Arguments<typeof params>, context: StateContext): Promise<Plan> {
  const { session } = context
  const listed = listedCalls(kwargs)
  const loose = [...kwargs.keys()].find((key) => !str(key).includes('.') && !isForChecks(key))
  if (listed.length > 0 && loose !== undefined)
    throw new MusterError(
      'usage',
      `'${str(loose)}' is no function. An argument belongs in the list under its function.`,
    )
  const calls = listed.length > 0 ? listed : [await namedCall(name, kwargs, context)]
  for (const { fun } of calls) await session.host.functions.find(fun)
  const names = calls.map(({ fun }) => fun).join(', ')
  return unforeseen(`${names} would be called`, async () => {
    const changes: Dict = new Map()
    for (const { key, fun, args, kwargs: named } of calls) {
      const { value, failure } = await session.invoke(fun, args, named, session.host.output)
      changes.set(key, value)
      if (failure !== null || isRefusal(value))
        return outcome(false, `${fun} failed${failure ? `: ${failure}` : ''}`, changes)
    }
    return outcome(true, `${names} called`, changes)
  })
}

export const run = declareState({
  name: 'module.run',
  help: 'Call execution functions: the one in name, or each key such as file.touch with its list of arguments.',
  params,
  unsupported: 'returner',
  plan: planCalls,
  react: planCalls,
})

export const wait = declareState({
  ...run,
  name: 'module.wait',
  help: 'As module.run, only when a state that it watches has changed.',
  plan: () => unchanged(),
})
