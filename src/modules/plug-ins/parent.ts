// The agent's side of a plug-in's process.

import { spawn } from 'node:child_process'
import * as v from 'valibot'
import { formatDuration } from '../../base/duration.ts'
import { MusterError, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { typedArguments } from '../../functions/bind.ts'
import type { Declaration, Signature } from '../../functions/declare.ts'
import type { JobContext } from '../../functions/executor.ts'
import type { Param } from '../../functions/params.ts'
import { builtFile } from '../../os/built-file.ts'
import { ProcessRecord } from '../../os/processes/process-record.ts'
import { endProcessTree, ID_VARIABLE } from '../../os/processes/process-tree.ts'
import { decodeValue, encodeValue } from '../../value/codec.ts'
import { type Dict, isDict, toValue, type Value } from '../../value/value.ts'
import { Report, type Task } from './messages.ts'

/** What a plug-in's process may use of its job. */
export interface PlugInContext extends JobContext {
  grains(): Promise<Dict>
  call(fun: string, args: Value[], kwargs: Dict): Promise<Value>
  fail(reason: string, retcode?: number): void
}

/** With a context, the task is part of a job and runs until that is cancelled. Without, it has a time limit. */
async function perform(task: Task, context?: PlugInContext): Promise<Report> {
  const signal = context?.signal ?? AbortSignal.timeout(limits.plugInLoadMaxMs)
  signal.throwIfAborted()
  const record = new ProcessRecord(context?.processTracker, { isTied: true })
  const work = performAs(record, task, signal, context).finally(() => record.remove())
  context?.processTracker?.awaits?.(work)
  return work
}

async function performAs(record: ProcessRecord, task: Task, signal: AbortSignal, context?: PlugInContext) {
  const child = spawn(process.execPath, [builtFile('plug-in.mjs')], {
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    env: { ...process.env, [ID_VARIABLE]: record.markers.id },
    serialization: 'advanced',
    detached: process.platform !== 'win32',
    windowsHide: true,
  })
  if (child.pid) record.started(child.pid)
  let hasCrashed = false
  let onAbort = () => {}
  try {
    return await new Promise<Report>((resolve, reject) => {
      const fail = (cause: string) => reject(new MusterError('failed', `${task.file}: ${cause}`))
      onAbort = () =>
        context ? reject(signal.reason) : fail(`it took more than ${formatDuration(limits.plugInLoadMaxMs)}`)
      signal.addEventListener('abort', onAbort)
      child.on('error', reject).once('close', (code, by) => {
        hasCrashed = true
        fail(`its process ended with ${by ?? `status ${code}`} before it returned`)
      })
      child.on('message', (report) => {
        if (!v.is(Report, report)) fail('it sent the agent a malformed message')
        else if (report.type === 'error') reject(new MusterError('failed', report.message))
        else if (report.type === 'output') context?.output(report.text)
        else if (report.type === 'fail') context?.fail(report.reason, report.retcode)
        else if (report.type === 'call') answer(report, context).then((reply) => child.send(reply, () => {}))
        else resolve(report)
      })
      if (child.pid) context?.spawned(child.pid)
      child.send(task)
    })
  } finally {
    signal.removeEventListener('abort', onAbort)
    if (signal.aborted || hasCrashed) await endProcessTree(record.markers)
    else child.kill('SIGKILL')
  }
}

async function answer({ id, fun, typed }: Extract<Report, { type: 'call' }>, context: PlugInContext | undefined) {
  try {
    const value = await context?.call(fun, ...typedArguments({ fun, typed, words: [], unparsed: [] }))
    return { id, value: encodeValue(value ?? null), error: null }
  } catch (error) {
    return { id, value: encodeValue(null), error: messageOf(error) }
  }
}

const valueIn = (report: Report): Value => (report.type === 'value' ? decodeValue(report.value) : null)

export interface PlugInFunction extends Signature {
  reacts: boolean
  /** `facts` are added to the context that the plug-in sees. */
  perform(method: 'run' | 'react', args: object, context: PlugInContext, facts?: object): Promise<Value>
}

/** Proxies for the plug-in's functions. They only bind the arguments, which the plug-in's own types then check. */
export async function describe(file: string, module: string): Promise<PlugInFunction[]> {
  const report = await perform({ type: 'describe', file })
  return (report.type === 'signatures' ? report.functions : []).map(({ name, help, params, reacts }) => {
    if (!name.startsWith(`${module}.`))
      throw new MusterError('failed', `${file}: the name '${name}' must start with '${module}.', after the file.`)
    const passing = params.map(({ key, fallback, ...shape }): [string, Param<unknown>] => [
      key,
      { ...shape, fallback: decodeValue(fallback), read: (value) => ({ value }) },
    ])
    return {
      name,
      help,
      params: Object.fromEntries(passing),
      reacts,
      async perform(type, given, context, more) {
        const args = encodeValue(toValue(new Map(Object.entries(given).filter(([, value]) => value !== undefined))))
        const facts = encodeValue(
          toValue({ grains: await context.grains(), jid: context.jid, user: context.user, ...more }),
        )
        return valueIn(await perform({ type, file, fun: name, args, facts }, context))
      },
    }
  })
}

export async function loadFunctions(file: string, module: string): Promise<Declaration<PlugInContext>[]> {
  return (await describe(file, module)).map((each) => ({
    ...each,
    run: (args, context) => each.perform('run', args, context),
  }))
}

export async function loadGrains(file: string, core: Dict): Promise<Dict> {
  const grains = valueIn(await perform({ type: 'grains', file, grains: encodeValue(core) })) ?? new Map()
  if (!isDict(grains)) throw new MusterError('failed', `${file}: it must return an object of grains.`)
  return grains
}
