// Compiles minions' pillars on a master, a few at a time.
import { MusterError } from '../core/errors.ts'
import type { Executor, JobContext } from '../core/executor.ts'
import { limits } from '../core/limits.ts'
import type { Log } from '../core/log.ts'
import { dict, text } from '../core/params.ts'
import type { Settings } from '../core/settings.ts'
import { type Dict, isDict, toValue } from '../core/value.ts'
import { declare } from '../modules/context.ts'
import { createExecutor } from '../modules/executor.ts'
import { toCall } from '../modules/host/ask-fleet.ts'
import { oneAtATime } from '../modules/host/one-at-a-time.ts'
import { SourceError } from '../render/source-error.ts'
import { localFiles } from './files/local-files.ts'
import { stateModules } from './modules.ts'
import { compilePillar, type PillarRequest } from './pillar.ts'
import { explain } from './session.ts'

/** A pillar file may hold other minions' secrets, so only `detail` quotes it, and only a master's operator sees that. */
export class PillarFault extends MusterError {
  readonly detail: string

  constructor(where: string, detail: string) {
    super('failed', where)
    this.detail = detail
  }
}

/** Templates call functions, and so the compiling is itself a function of an executor that runs no jobs. */
const compile = declare({
  name: 'master.compile_pillar',
  help: "Return a minion's pillar, or where it is at fault and why.",
  params: { id: text(), grains: dict(), pillarenv: text().optional() },
  async run({ id, grains, pillarenv = null }, context) {
    try {
      return { pillar: await compilePillar({ id, grains, pillarenv }, context) }
    } catch (error) {
      context.signal.throwIfAborted()
      return { where: error instanceof SourceError ? `${error.file}, line ${error.line}` : '', detail: explain(error) }
    }
  },
})

export class PillarCompiler {
  readonly #settings: Settings
  readonly #executor: Executor
  #count = 0

  constructor(settings: Settings, log: Log) {
    this.#settings = { ...settings, states: { ...settings.states, masterless: true } }
    this.#executor = createExecutor(this.#settings, log, { ...stateModules, master: async () => ({ compile }) })
  }

  compile({ id, grains, pillarenv }: PillarRequest, signal: AbortSignal): Promise<Dict> {
    const lane = this.#count++ % limits.pillarCompilesMax
    return oneAtATime(`pillar ${lane} ${this.#settings.dataDir}`, async () => {
      const timeUp = AbortSignal.timeout(limits.pillarCompileMaxMs)
      const call = toCall(compile.name, [id, toValue(grains), pillarenv])
      const { value } = await this.#executor.execute([call], this.#job(AbortSignal.any([signal, timeUp])))
      if (timeUp.aborted) throw new MusterError('failed', `It took over ${limits.pillarCompileMaxMs / 1000} s.`)
      const pillar = isDict(value) ? value.get('pillar') : null
      if (isDict(pillar)) return pillar
      throw isDict(value)
        ? new PillarFault(String(value.get('where')), String(value.get('detail')))
        : new PillarFault('', String(value))
    })
  }

  #job(signal: AbortSignal): JobContext {
    return {
      jid: null,
      user: 'pillar',
      signal,
      resumed: undefined,
      files: localFiles(this.#settings.fileRoots),
      output() {},
      spawned() {},
      async announceAbsence() {},
      askMaster() {
        throw new MusterError('unavailable', 'a pillar file cannot start a job or a runner')
      },
      running: () => [],
      cancel: () => false,
    }
  }
}
