// State functions from `_states`, and the sync with which a highstate begins.

import { readFile } from 'node:fs/promises'
import { basename } from 'node:path'
import { MusterError } from '../../base/errors.ts'
import type { FunctionContext } from '../../modules/context.ts'
import { plugInFiles, pythonFunctions, runnerFor } from '../../modules/plug-ins/files.ts'
import { mirror } from '../../modules/plug-ins/mirror.ts'
import { str } from '../../value/python-text.ts'
import { isTruthy } from '../../value/truth.ts'
import { isDict, type Value } from '../../value/value.ts'
import type { Chunk } from '../compile/chunk.ts'
import type { StateContext, StateFunction } from '../declare.ts'
import { StateLibrary } from '../library.ts'
import { delegated } from '../plan.ts'
import { outcome, type StateResult } from '../result.ts'
import type { Session } from '../session.ts'

/** A plug-in's return, with what it leaves out filled in. */
function readResult(value: Value, file: string, test: boolean): StateResult {
  const [result, comment, changes] = ['result', 'comment', 'changes'].map((key) =>
    isDict(value) ? value.get(key) : undefined,
  )
  if ((typeof result !== 'boolean' && result !== null) || !isDict(changes ?? new Map()))
    throw new MusterError('failed', `${file}: a state must return { result, comment, changes }.`)
  const made = isDict(changes) ? changes : new Map()
  return outcome(test && result && made.size > 0 ? null : result, [comment ?? []].flat().map(str).join('\n'), made)
}

async function loadStates(file: string, module: string): Promise<StateFunction[]> {
  const { describe } = await runnerFor(file)
  return (await describe(file, module)).map(({ reacts, perform, ...signature }) => {
    const planning =
      (method: 'run' | 'react') =>
      (args: object, { session }: StateContext) => {
        const call = (test: boolean) => async () => {
          const failures: string[] = []
          const context: FunctionContext = {
            ...session.host,
            call: (...call) => session.call(...call),
            fail: (reason) => failures.push(reason),
          }
          const done = readResult(await perform(method, args, context, { test }), file, test)
          return failures[0] === undefined ? done : outcome(false, failures[0], done.changes)
        }
        return delegated(call(true), call(false))
      }
    return { ...signature, plan: planning('run'), ...(reacts && { react: planning('react') }) }
  })
}

/** The states of those plug-ins that load. */
export async function plugInStates({ settings }: FunctionContext): Promise<StateFunction[]> {
  const files = [...(await plugInFiles(settings, 'states'))]
  return (await Promise.all(files.map(([module, file]) => loadStates(file, module).catch(() => [])))).flat()
}

/** Finds the functions of one run. A plug-in wins over a built-in function. */
export class StateFinder {
  readonly #session: Session
  readonly #loaded = new Map<string, Promise<StateFunction[]>>()
  #files: Promise<Map<string, string>> | undefined

  constructor(session: Session) {
    this.#session = session
  }

  /** Makes the next look-up read the plug-ins again, as `reload_modules` asks. */
  forget(): void {
    this.#files = undefined
    this.#loaded.clear()
  }

  async find({ module, fun, env }: Chunk): Promise<StateFunction> {
    this.#files ??= plugInFiles(this.#session.host.settings, 'states')
    const file = (await this.#files).get(module)
    if (file && (!file.endsWith('.py') || (await pythonFunctions(file)).includes(fun))) {
      const functions = this.#loaded.get(module) ?? loadStates(file, module)
      this.#loaded.set(module, functions)
      const found = (await functions).find(({ name }) => name === `${module}.${fun}`)
      if (found) return found
    }
    return this.#session.host.library
      .get(StateLibrary)
      .find(module, fun)
      .catch(async (error) => {
        const source = file ?? (await this.#inTree(env, module))
        if (source) await runnerFor(source)
        if (source && !file)
          throw new MusterError('usage', `${source} is not on this host yet. Fetch it with: saltutil.sync_states`)
        throw error
      })
  }

  async #inTree(env: string, module: string): Promise<string | undefined> {
    const paths = await this.#session.tree.list(env, '_states')
    return paths.find((path) => basename(path).startsWith(`${module}.`))
  }
}

/** Syncs the plug-ins of these environments, unless the config says not to. True if the grains may have changed. */
export async function syncPlugIns({ host, tree }: Session, environments: string[]): Promise<boolean> {
  if (!isTruthy(host.config.get('autoload_dynamic_modules') ?? true)) return false
  const source = {
    list: (env: string, folder: string) => tree.list(env, folder),
    async read(env: string, path: string) {
      const local = await tree.locate(env, path)
      if (local === null) throw new MusterError('failed', `${path} vanished while it was being synced.`)
      return readFile(local)
    },
  }
  const kinds = ['grains', 'modules', 'states'] as const
  const [grains, modules] = await Promise.all(kinds.map((kind) => mirror(kind, environments, source, host.settings)))
  if (modules?.isAltered) host.functions.forget()
  return grains?.isAltered === true
}
