// Finds a reactor's files, and gives their templates the variables that Salt does.

import { readFile } from 'node:fs/promises'
import { MusterError, nullIfMissing } from '../../base/errors.ts'
import { globToRegExp, hasWildcard } from '../../base/glob.ts'
import { withoutToken } from '../../config/settings.ts'
import type { Executor, JobContext } from '../../functions/executor.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { filesFor } from '../../net/bulk/bulk.ts'
import { fileText } from '../../os/file-text.ts'
import { expandGlob } from '../../os/files/walk.ts'
import { typedCall } from '../../protocol/calls.ts'
import { parseSaltUrl } from '../../protocol/files.ts'
import type { RenderContext, Source } from '../../render/context.ts'
import { str } from '../../value/python-text.ts'
import { toDict, type Value } from '../../value/value.ts'
import { Events, type FleetEvent } from '../events/index.ts'
import { masterJobContext } from '../runners/index.ts'

export const REACTOR_USER = 'Reactor'

export class ReactorFiles {
  readonly #master: MasterContext
  #executor: Executor | undefined
  #functionNames = new Set<string>()

  constructor(master: MasterContext) {
    this.#master = master
  }

  /** The files that a `salt://` URL or an absolute path names, either of which may be a glob. Throws for none. */
  async find(pattern: string, signal: AbortSignal): Promise<Source[]> {
    const url = parseSaltUrl(pattern)
    const sources = url ? await this.#served(url.path, url.saltenv, signal) : await localSources(pattern)
    if (sources.length > 0) return sources
    throw new MusterError(
      'failed',
      url ? `no such file is in the environment '${url.saltenv}'` : 'there is no such file',
    )
  }

  /** `admit` is called before the template sends an event, and throws to prevent that. */
  async contextFor(source: Source, event: FleetEvent, signal: AbortSignal, admit: () => void): Promise<RenderContext> {
    const { settings, membership } = this.#master
    const events = this.#master.parts.get(Events)
    const saltenv = parseSaltUrl(source.file)?.saltenv ?? 'base'
    const depth = event.depth + 1
    const job: JobContext = {
      ...masterJobContext({ master: this.#master, user: REACTOR_USER, depth, signal, notice() {} }),
      unmasked: true,
      async emit(tag, data) {
        admit()
        await events.relay(tag, data, depth)
      },
    }
    await this.#prepareFor(source.text, job)
    const site = membership.self?.site ?? 'default'
    const grains = /\b(grains|import|include|from)\b/.test(source.text) ? await this.#functions().grains(site) : {}
    const opts = withoutToken(settings.raw).set('id', settings.id)
    return {
      // A copy, as a template may change it in place.
      variables: toDict({ tag: event.tag, data: event.data, grains, pillar: {}, opts, saltenv, sls: '' }),
      signal,
      load: async (file) => this.#prepareFor(await this.#text(file, saltenv, signal), job),
      salt: { has: (name) => this.#functionNames.has(name), call: (...call) => this.#call(job, ...call) },
    }
  }

  #functions(): Executor {
    const { createExecutor, settings } = this.#master
    this.#executor ??= createExecutor(settings)
    return this.#executor
  }

  async #call(job: JobContext, fun: string, args: Value[], kwargs = new Map<string, Value>()): Promise<Value> {
    const call = typedCall(fun, args, toDict(kwargs))
    const { value, failure } = await this.#functions().execute([call], job)
    if (failure !== null && str(value).startsWith('ERROR: ')) throw new MusterError('failed', failure)
    return value
  }

  /** Lists the functions if the text uses `salt`, and only then, since listing them loads every module. */
  async #prepareFor(text: string | null, job: JobContext): Promise<string | null> {
    if (this.#functionNames.size > 0 || text === null || !/\bsalt\s*[[.]/.test(text)) return text
    const names = await this.#call(job, 'sys.list_functions', [])
    this.#functionNames = new Set(Array.isArray(names) ? names.map(str) : [])
    return text
  }

  async #text(file: string, saltenv: string, signal: AbortSignal): Promise<string | null> {
    const fetched = await filesFor(this.#master, null, signal).fetch(file, saltenv)
    return fetched && fileText(await readFile(fetched.local), `salt://${file}`)
  }

  async #served(pattern: string, saltenv: string, signal: AbortSignal): Promise<Source[]> {
    const parts = pattern.split('/')
    let names = [pattern]
    if (hasWildcard(pattern)) {
      const folder = parts.slice(0, parts.findIndex(hasWildcard)).join('/')
      const { files } = await filesFor(this.#master, null, signal).list(saltenv, folder)
      const glob = globToRegExp(pattern)
      names = files.filter((name) => glob.test(name) && name.split('/').length === parts.length)
    }
    const sources: Source[] = []
    for (const name of names) {
      const text = await this.#text(name, saltenv, signal)
      if (text !== null)
        sources.push({ file: `salt://${name}${saltenv === 'base' ? '' : `?saltenv=${saltenv}`}`, text })
    }
    return sources
  }
}

async function localSources(pattern: string): Promise<Source[]> {
  const sources: Source[] = []
  for (const file of await expandGlob(pattern)) {
    const bytes = await readFile(file).catch(nullIfMissing)
    if (bytes !== null) sources.push({ file, text: fileText(bytes, file) })
  }
  return sources
}
