// The child process in which a plug-in does one task, so that it cannot block the agent's heartbeats.
import { spawnSync } from 'node:child_process'
import { readFileSync, realpathSync } from 'node:fs'
import { pathToFileURL } from 'node:url'
import * as v from 'valibot'
import { MusterError, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Declaration } from '../../functions/declare.ts'
import * as types from '../../functions/params.ts'
import { decodeValue, encodeValue } from '../../value/codec.ts'
import { Float, isDict, toValue, type Value } from '../../value/value.ts'
import { Answer, type Report, Task } from './messages.ts'

const send = (report: Report) => process.send?.(report)

/** Plug-ins get ordinary numbers and objects. Only an integer past 2^53 stays a bigint. */
function ordinary(value: unknown): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : value
  if (value instanceof Float) return value.value
  if (Array.isArray(value)) return value.map(ordinary)
  return value instanceof Map ? Object.fromEntries([...value].map(([key, item]) => [key, ordinary(item)])) : value
}

let calls = 0

function call(fun: string, args: unknown[] = [], kwargs: object = {}): Promise<unknown> {
  const id = calls++
  return new Promise((resolve, reject) => {
    send({ type: 'call', id, fun, typed: encodeValue(toValue([args, kwargs])) })
    process.setMaxListeners(0).on('message', function listener(answer) {
      if (!v.is(Answer, answer) || answer.id !== id) return
      process.off('message', listener)
      if (answer.error === null) resolve(ordinary(decodeValue(answer.value)))
      else reject(new Error(answer.error))
    })
  })
}

const Declared = v.object({
  name: v.string(),
  help: v.string(),
  params: v.record(v.string(), v.looseObject({ read: v.function() })),
  run: v.function(),
  react: v.optional(v.function()),
})

/** Only a state has a reaction. */
type PlugInDeclaration = Declaration<object> & { react?: Declaration<object>['run'] }

function isDeclaration(candidate: unknown): candidate is PlugInDeclaration {
  return v.is(Declared, candidate)
}

function returned(result: unknown): Report {
  const value = encodeValue(toValue(result))
  if (value.length > limits.largeResultMaxBytes)
    throw new Error(`its return is larger than the limit of ${limits.largeResultMaxBytes} bytes`)
  return { type: 'value', value }
}

async function perform(task: Task): Promise<Report> {
  const { default: main } = await import(pathToFileURL(task.file).href)
  if (typeof main !== 'function') throw new Error('its default export must be a function')
  if (task.type === 'grains') return returned(await main(ordinary(decodeValue(task.grains))))

  const declared = [await main({ ...types, declare: (declaration: unknown) => declaration })].flat()
  if (!declared.every(isDeclaration))
    throw new Error('it must return declarations, each with a name, help, params and run')
  if (task.type === 'describe') {
    const functions = declared.map(({ name, help, params, react }) => ({
      name,
      help,
      reacts: react !== undefined,
      params: Object.entries(params).map(([key, { expects, verbatim, kind, fallback }]) => ({
        key,
        expects,
        verbatim,
        kind,
        fallback: encodeValue(fallback),
      })),
    }))
    return { type: 'signatures', functions }
  }
  const declaration = declared.find(({ name }) => name === task.fun)
  if (!declaration) throw new Error(`it no longer declares ${task.fun}. Run sys.reload_modules`)
  const context = {
    call,
    output: (text: unknown) => send({ type: 'output', text: String(text) }),
    fail: (reason: unknown, retcode = 1) => send({ type: 'fail', reason: String(reason), retcode }),
  }
  return returned(
    await declaration[task.type]?.(
      fitted(declaration, decodeValue(task.args)),
      Object.assign(context, ordinary(decodeValue(task.facts))),
    ),
  )
}

function fitted({ name, params }: Declaration<object>, given: Value): Record<string, unknown> {
  const entries = Object.entries(params).map(([key, param]) => {
    const read = param.read(isDict(given) ? given.get(key) : undefined)
    if (!read) throw new MusterError('usage', `${name} needs '${key}' to be ${param.expects}.`)
    return [key, ordinary(read.value)]
  })
  return Object.fromEntries(entries)
}

function explain(error: unknown, file: string): Report {
  if (error instanceof MusterError) return { type: 'error', message: error.message }
  const stack = error instanceof Error ? (error.stack ?? '') : ''
  const real = realpathSync(file)
  let line = [pathToFileURL(real).href, real]
    .map((place) => /^\d+/.exec(stack.split(`${place}:`)[1] ?? '')?.[0])
    .find(Boolean)
  if (!line && error instanceof SyntaxError) {
    // A failed import does not give the line, but Node's syntax check does.
    const { stderr } = spawnSync(process.execPath, ['--input-type=module', '--check'], { input: readFileSync(file) })
    line = /\[stdin\]:(\d+)/.exec(String(stderr))?.[1]
  }
  return { type: 'error', message: `${file}${line ? `:${line}` : ''}: ${messageOf(error)}` }
}

process.once('disconnect', () => process.exit(1))
process.once('message', (message) => {
  const task = v.parse(Task, message)
  const crash = (error: unknown) => send(explain(error, task.file))
  process.on('uncaughtException', crash)
  perform(task).then(send, crash)
})
