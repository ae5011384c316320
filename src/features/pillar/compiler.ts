// Compiles minions' pillars on a master.

import { type ErrorKind, MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Log } from '../../base/log.ts'
import type { Settings } from '../../config/settings.ts'
import { type Executor, type JobContext, NO_JOB } from '../../functions/executor.ts'
import { dict, text } from '../../functions/params.ts'
import { declare } from '../../modules/context.ts'
import { toCall } from '../../modules/shared/ask-fleet.ts'
import type { FleetReply, FleetRequest } from '../../protocol/control/fleet-requests.ts'
import type { FileClient } from '../../protocol/files.ts'
import { SourceError } from '../../render/source-error.ts'
import { textsIn } from '../../secrets/find.ts'
import type { PillarRequest } from '../../states/ask-pillar.ts'
import { explain } from '../../states/session.ts'
import { type Dict, isDict, toValue } from '../../value/value.ts'
import type { Catalog } from '../catalog.ts'
import { compilePillar, ExtPillarError, keysReadByStack } from './compile.ts'

/** A pillar file may hold other minions' secrets, so only `detail` quotes it, and only a master's operator sees that. */
export class PillarFault extends MusterError {
  readonly detail: string

  /** The kind `unavailable` means that another master may succeed. */
  constructor(where: string, detail: string, kind: ErrorKind = 'failed') {
    super(kind, where)
    this.detail = detail
  }
}

/** Compiling is declared as a function, since templates call other functions and so need an executor's context. */
const compile = declare({
  name: 'master.compile_pillar',
  help: "Return a minion's pillar, or where it is at fault and why.",
  params: { id: text(), grains: dict(), pillarenv: text().optional() },
  async run({ id, grains, pillarenv = null }, context) {
    try {
      const pillar = await compilePillar({ id, grains, pillarenv }, context)
      return { pillar, secrets: context.secrets.decrypted, stackKeys: keysReadByStack.get(pillar) }
    } catch (error) {
      context.signal.throwIfAborted()
      const isUnavailable = error instanceof ExtPillarError && error.kind === 'unavailable'
      return { where: placeOf(error), detail: explain(error), isUnavailable }
    }
  },
})

const decrypted = new WeakMap<Dict, string[]>()

/** The decrypted secrets that occur in a pillar. Its templates may have decrypted other minions' secrets too. */
export function decryptedIn(pillar: Dict): string[] {
  const secrets = [...new Set(decrypted.get(pillar))]
  const texts = secrets.length > 0 ? textsIn(pillar).join('\0') : ''
  return secrets.filter((secret) => texts.includes(secret.trim()))
}

function placeOf(error: unknown): string {
  if (error instanceof SourceError) return `${error.file}, line ${error.line}`
  return error instanceof ExtPillarError ? error.source : ''
}

/** Serves a request from a template in the pillar of minion `id`. */
type Serve = (request: FleetRequest, id: string, signal: AbortSignal) => AsyncIterable<FleetReply>

export class PillarCompiler {
  readonly #executor: Executor
  readonly #serve: Serve | undefined

  constructor(catalog: Catalog, settings: Settings, log: Log, serve?: Serve) {
    this.#serve = serve
    const masterless = { ...settings, states: { ...settings.states, masterless: true } }
    this.#executor = catalog.executor(masterless, log, { master: async () => ({ compile }) })
  }

  /** Throws a `PillarFault`, or the signal's reason. */
  async compile({ id, grains, pillarenv }: PillarRequest, files: FileClient, signal: AbortSignal): Promise<Dict> {
    const controller = new AbortController()
    const stop = () => controller.abort()
    const timer = setTimeout(stop, limits.pillarCompileMaxMs)
    signal.addEventListener('abort', stop)
    const call = toCall(compile.name, [id, toValue(grains), pillarenv])
    const { value } = await this.#executor.execute([call], this.#job(id, files, controller.signal))
    clearTimeout(timer)
    signal.removeEventListener('abort', stop)
    signal.throwIfAborted()
    if (controller.signal.aborted) throw new PillarFault('', `It took over ${limits.pillarCompileMaxMs / 1000} s.`)
    if (!isDict(value)) throw new PillarFault('', String(value))
    const pillar = value.get('pillar')
    if (isDict(pillar)) {
      decrypted.set(pillar, textsIn(value.get('secrets') ?? null))
      keysReadByStack.set(pillar, [value.get('stackKeys') ?? []].flat().map(String))
      return pillar
    }
    const kind = value.get('isUnavailable') ? 'unavailable' : 'failed'
    throw new PillarFault(String(value.get('where')), String(value.get('detail')), kind)
  }

  #job(id: string, files: FileClient, signal: AbortSignal): JobContext {
    return {
      ...NO_JOB,
      user: 'pillar',
      unmasked: true,
      signal,
      files,
      askMaster: (request) => {
        if (this.#serve) return this.#serve(request, id, signal)
        throw new MusterError('unavailable', 'a pillar file cannot start a job or a runner')
      },
    }
  }
}
