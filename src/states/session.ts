// What the templates and states of one run share: files, pillar, grains, and the functions that they call.

import { join } from 'node:path'
import { messageOf } from '../base/errors.ts'
import { withoutToken } from '../config/settings.ts'
import { bindValues } from '../functions/bind.ts'
import type { Execution } from '../functions/executor.ts'
import type { FunctionContext, Keywords } from '../modules/context.ts'
import type { RenderContext, Source } from '../render/context.ts'
import { render, renderTemplate } from '../render/pipeline.ts'
import { SourceError } from '../render/source-error.ts'
import { type Dict, type Plain, toDict, toValue, type Value } from '../value/value.ts'
import { refuseMissingSaltCall } from './salt-call.ts'
import { secretRenderers } from './secrets/decrypt.ts'
import { readTreeText, type Tree } from './tree.ts'
import { refusingLackingGrains } from './watched-dict.ts'

export interface SessionParts {
  tree: Tree
  /** The session's own copy, since templates change it in place. */
  pillar: Dict
  grains: Dict
  saltenv: string | null
  pillarenv: string | null
  test: boolean
  /** What other sessions have read of the same tree. */
  texts?: Texts
}

export type Texts = Map<string, Promise<string | null>>

export type Variables = Iterable<readonly [Value, Value]>

const GRAIN_LOOK_UPS = new Set(['grains.get', 'grains.fetch', 'grains.item', 'grains.has_value', 'grains.filter_by'])

const sessions = new WeakMap<FunctionContext, Session>()

/** The session whose template or state called this function, if one did. */
export function callingSession(context: FunctionContext): Session | undefined {
  return sessions.get(context)
}

interface RenderOptions extends Pick<RenderContext, 'isName'> {
  pipeline?: string
}

export class Session {
  readonly host: FunctionContext
  readonly tree: Tree
  readonly pillar: Dict
  readonly grains: Dict
  readonly opts: Dict
  readonly saltenv: string | null
  /** Whether this session holds the host's lock for state runs. */
  hasTurn = false
  readonly #texts: Texts
  #functionNames: Set<string> | undefined

  constructor(host: FunctionContext, { tree, pillar, grains, saltenv, pillarenv, test, texts }: SessionParts) {
    const { id, configDir, dataDir, states } = host.settings
    this.host = host
    this.tree = tree
    this.#texts = texts ?? new Map()
    this.pillar = pillar
    this.grains = refusingLackingGrains(toDict(grains))
    this.saltenv = saltenv
    this.opts = toDict({
      config_dir: configDir,
      cachedir: join(dataDir, 'cache'),
      renderer: states.renderer,
      ...Object.fromEntries(withoutToken(host.config)),
      __cli: host.jid === null ? 'salt-call' : 'salt-minion',
      file_client: states.masterless ? 'local' : 'remote',
      id,
      saltenv,
      pillarenv,
      test,
    })
  }

  /**
   * Calls a function without copying its arguments or its return, since templates rely on changing them in place.
   * What it prints is dropped unless `output` is given. Only an unread return may hold placeholders of a `spool`.
   */
  async invoke(
    fun: string,
    args: Value[],
    kwargs: Dict,
    output: (text: string) => void = () => {},
    spool?: FunctionContext['spool'],
  ): Promise<Execution> {
    const declaration = await this.host.functions.find(fun)
    if (fun.startsWith('cmd.')) await refuseMissingSaltCall(args[0] ?? kwargs.get('cmd'))
    this.host.signal.throwIfAborted()
    const status: Omit<Execution, 'value'> = { retcode: 0, failure: null }
    const context: FunctionContext = {
      ...this.host,
      forStates: true,
      output,
      spool,
      ...(GRAIN_LOOK_UPS.has(fun) && { grains: () => this.host.grains().then(refusingLackingGrains) }),
      fail(failure, retcode = 1) {
        if (status.failure === null) Object.assign(status, { failure, retcode })
      },
    }
    sessions.set(context, this)
    const returned = await declaration.run(bindValues(declaration, args, kwargs), context)
    return { value: isValue(returned) ? returned : toValue(returned), ...status }
  }

  async call(fun: string, args: Plain[] = [], kwargs: Keywords = {}): Promise<Value> {
    return (await this.invoke(fun, args.map(toValue), toDict(kwargs))).value
  }

  async reloadGrains(): Promise<void> {
    await this.host.grainSource.refresh()
    const fresh = toDict(await this.host.grains())
    this.grains.clear()
    for (const [key, value] of fresh) this.grains.set(key, value)
  }

  /** Each file is read once, so a run sees one version of it. */
  text(env: string, path: string): Promise<string | null> {
    const key = `${env}\0${path}`
    const text = this.#texts.get(key) ?? readTreeText(this.tree, env, path)
    this.#texts.set(key, text)
    return text
  }

  async render(source: Source, env: string, variables: Variables, how: RenderOptions = {}): Promise<Value> {
    const { pipeline = this.host.settings.states.renderer, isName } = how
    return render(source, { ...(await this.#context(source, env, variables)), isName }, pipeline)
  }

  async renderTemplate(source: Source, env: string, variables: Variables): Promise<string> {
    return renderTemplate(source, await this.#context(source, env, variables))
  }

  async #context(source: Source, env: string, variables: Variables): Promise<RenderContext> {
    const { grains, pillar, opts } = this
    await this.#prepareFor(source.text)
    return {
      variables: new Map<Value, Value>([...Object.entries({ grains, pillar, opts, saltenv: env }), ...variables]),
      signal: this.host.signal,
      renderers: secretRenderers(this.host),
      load: async (path) => this.#prepareFor(await this.text(env, path)),
      salt: {
        has: (name) => this.#functionNames?.has(name) === true,
        call: async (name, args, kwargs) => (await this.invoke(name, args, new Map<Value, Value>(kwargs))).value,
      },
    }
  }

  /** Lists the functions if the text uses `salt`, and only then, since listing them loads every module. */
  async #prepareFor(text: string | null): Promise<string | null> {
    if (!this.#functionNames && text !== null && /\bsalt\b(?!:)|__salt__/.test(text))
      this.#functionNames = new Set((await this.host.functions.list()).map(({ name }) => name))
    return text
  }
}

function isValue(plain: unknown): plain is Value {
  if (plain instanceof Map) return [...plain].every(([key, item]) => isValue(key) && isValue(item))
  return Array.isArray(plain) ? plain.every(isValue) : plain !== undefined && isLeaf(plain)
}

function isLeaf(plain: unknown): boolean {
  return typeof plain === 'object' ? plain === null || plain.constructor !== Object : typeof plain !== 'number'
}

/** With the lines around a fault in a file. For the operator, and never for a log. */
export function explain(error: unknown): string {
  if (error instanceof SourceError) return `${error.message}\n${error.excerpt}`
  return messageOf(error)
}
