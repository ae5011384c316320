// From a reactor's SLS file and an event to the calls that it asks for.

import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { listOf, type Param, seconds, text } from '../../functions/params.ts'
import { targetParam, targetType } from '../../modules/shared/ask-fleet.ts'
import { parseAmount } from '../../protocol/amount.ts'
import type { Call, Rollout, Submission } from '../../protocol/job.ts'
import type { RenderContext, SaltFunctions, Source } from '../../render/context.ts'
import { render } from '../../render/pipeline.ts'
import { Placeholders } from '../../render/placeholders.ts'
import { SourceError } from '../../render/source-error.ts'
import { readWord, splitKeyword } from '../../render/word.ts'
import { loadYamlWithLines } from '../../render/yaml-load.ts'
import { encodeValue } from '../../value/codec.ts'
import type { NameTest } from '../../value/name-test.ts'
import { str } from '../../value/python-text.ts'
import { type Dict, isDict, type Value } from '../../value/value.ts'
import { refuseDisguise, refuseMaskedArguments } from './reaction-masks.ts'

export type Action =
  | { client: 'local'; submission: Submission /** Names the options that have no effect. */; warning: string | null }
  | { client: 'runner' | 'wheel'; call: Call }

export interface Reaction {
  /** The reaction's ID and function, which are unique within its file. */
  name: string
  /** The line in the rendered file. */
  line: number
  /** Throws if the reaction is malformed, which does not affect the file's other reactions. */
  action(): Action
}

/** `tgt` stays as it is typed: YAML would read the minion id 007 as 7. */
const isTarget: NameTest = (keys) => keys[2] === 'tgt'

/** Throws a `SourceError` for a file that cannot be rendered. Neither it nor a reaction's error quotes a printed value. */
export async function renderReactions(source: Source, context: RenderContext): Promise<Reaction[]> {
  const placeholders = new Placeholders()
  placeholders.onRewritten = refuseDisguise
  const salt: SaltFunctions = {
    has: (name) => context.salt.has(name),
    async call(name, args, kwargs) {
      refuseMaskedArguments(name, placeholders.fill([args, [...kwargs.values()]]))
      return context.salt.call(name, args, kwargs)
    },
  }
  let lines = new Map<Value, number>()
  // JSON is parsed as YAML too, since only YAML allows an unquoted placeholder.
  const parse = async (rendered: Value): Promise<Value> => {
    const file = rendered === source.text ? source.file : `${source.file} (as rendered)`
    const loaded = loadYamlWithLines(str(rendered), file, isTarget)
    lines = loaded.lines
    return loaded.value
  }
  const renderers = new Map([...(context.renderers ?? []), ['yaml', parse], ['json', parse]])
  const written = await render(source, { ...context, salt, renderers, placeholders }).catch((error) => {
    if (!(error instanceof SourceError)) throw error
    throw new SourceError({ file: error.file, text: '' }, error.line, placeholders.blank(error.reason))
  })
  const document = placeholders.fill(written) ?? new Map()
  if (!isDict(document)) throw new SourceError(source, 1, 'a reactor file is a map from IDs to reactions')
  const lineOf = new Map([...lines].map(([id, line]) => [placeholders.fill(id), line]))
  return [...document].flatMap(([id, body]) =>
    declarationsIn(body).map(([head, options]) => ({
      name: `${str(id)} ${head}`,
      line: lineOf.get(id) ?? 1,
      action: () => actionOf(head, options, placeholders),
    })),
  )
}

/** `local.test.ping: [...]`, `local: [test.ping, ...]`, or a bare `runner.manage.up`. */
function declarationsIn(body: Value): [head: string, options: Value][] {
  if (!isDict(body)) return [[typeof body === 'string' ? body : '', []]]
  return [...body].map(([key, options]) => {
    const fun = Array.isArray(options) && !str(key).includes('.') && options.find((item) => typeof item === 'string')
    return fun ? [`${str(key)}.${str(fun)}`, options.filter((item) => item !== fun)] : [str(key), options ?? []]
  })
}

const LOCAL_OPTIONS = new Set('tgt tgt_type expr_form delimiter timeout ret batch batch_wait args arg kwarg'.split(' '))

const wrong = (problem: string) => new MusterError('usage', problem)

function actionOf(head: string, written: Value, placeholders: Placeholders): Action {
  const [, client, fun] = /^(local|cmd|runner|wheel)\.(\w+\.[\w.]{1,150})$/.exec(head) ?? []
  if (!fun) {
    throw wrong(
      head.startsWith('caller')
        ? "a 'caller' reaction needs a reactor on a minion, which muster lacks. Use 'local' with a tgt."
        : 'a reaction is local.MODULE.FUNCTION, runner.MODULE.FUNCTION or wheel.MODULE.FUNCTION, with a list of options',
    )
  }
  const options = asDict(written, `the options of ${head}`)
  options.delete('order')
  refuseMaskedArguments(fun, options)
  if (client === 'runner' || client === 'wheel') return { client, call: callOf(fun, options, true, placeholders) }

  const option = <T>(key: string, param: Param<T>): T => {
    const fitted = param.read(options.get(key))
    if (!fitted) throw wrong(`${head} needs '${key}' to be ${param.expects}`)
    return fitted.value
  }
  const type = option(options.has('expr_form') ? 'expr_form' : 'tgt_type', targetType)
  const timeout = option('timeout', seconds().optional())
  const returners = option('ret', listOf(text()).optional())
  const batch = options.get('batch') ?? null
  const waitMs = Math.round(option('batch_wait', seconds().default(0)) * 1000)
  const submission: Submission = {
    target: {
      type,
      expression: option('tgt', targetParam()),
      delimiter: option('delimiter', text().default(':')),
      site: null,
    },
    calls: [callOf(fun, options, false, placeholders)],
    timeoutMs: timeout ? Math.ceil(timeout * 1000) : null,
    deliverWithinMs: limits.reactionHoldMs,
    rollout: batch === null ? null : rolloutOf(str(batch), waitMs),
    subset: null,
    safeLimit: null,
    safeWindow: null,
    returners,
  }
  // Unknown options only get a warning: Salt ignores them too, so existing files have some.
  const ignored = [...options.keys()].map(str).filter((key) => !LOCAL_OPTIONS.has(key))
  const names = ignored.map((key) => (/^\w{1,30}$/.test(key) ? `'${key}'` : 'an option')).join(', ')
  const warning = names ? `${head} runs without ${names}. The function's own keywords go under 'args'.` : null
  return { client: 'local', submission, warning }
}

function rolloutOf(batch: string, waitMs: number): Rollout {
  try {
    const window = parseAmount(batch, 'batch')
    return { window, siteWindow: null, waitMs, canary: 0, maxFail: null, lostWaitMs: limits.lostWaitMs }
  } catch {
    throw wrong("'batch' must be a whole number from 1, or a percentage such as 10%")
  }
}

/** A map, or a list of maps as Salt writes options. */
function asDict(value: Value, what: string): Dict {
  const parts = Array.isArray(value) ? value : [value ?? new Map()]
  if (!parts.every(isDict)) throw wrong(`${what} must be a list of '- key: value'`)
  return new Map(parts.flatMap((part) => [...part]))
}

/** As in Salt, `args` wins over `arg` and `kwarg`. With `loose`, every other option is a keyword too. */
function callOf(fun: string, options: Dict, loose: boolean, placeholders: Placeholders): Call {
  const others = loose ? [...options].filter(([key]) => key !== 'arg' && key !== 'kwarg') : []
  const isModern = options.has('args')
  const kwargs: Dict = isModern
    ? asDict(options.get('args') ?? null, "'args'")
    : new Map([...others, ...asDict(options.get('kwarg') ?? null, "'kwarg'")])
  const given = isModern ? [] : (options.get('arg') ?? [])
  const list = Array.isArray(given) ? given : [given]
  const args: Value[] = []
  const words: string[] = []
  for (const [index, value] of list.entries()) {
    // Only a KEY= that the file itself spells out makes a keyword.
    const written = placeholders.asWritten(list)?.[index]
    const [key, rest] = (typeof written === 'string' && splitKeyword(written)) || []
    if (key === undefined || rest === undefined || placeholders.blank(key) !== key) args.push(value)
    else if (placeholders.blank(rest) === rest) words.push(`${key}=${rest}`)
    else kwargs.set(key, placeholders.fill(readWord(rest)))
  }
  return { fun, words, unparsed: [], typed: encodeValue([args, kwargs]) }
}
