// Runs states in order, each after its requisites.
import { setImmediate } from 'node:timers/promises'
import { globToRegExp } from '../../base/glob.ts'
import { limits } from '../../base/limits.ts'
import { Semaphore } from '../../base/semaphore.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, Float, toDict } from '../../value/value.ts'
import { type Chunk, REQUISITES, type Requisite, referencesOf, tagOf } from '../compile/chunk.ts'
import type { ChunkIndex } from '../compile/chunk-index.ts'
import type { RunMemory } from '../declare.ts'
import { outcome } from '../result.ts'
import type { Session } from '../session.ts'
import { fireResult } from './fire-event.ts'
import { LookAhead } from './look-ahead.ts'
import { StateFinder } from './plug-ins.ts'
import { judge, type Met } from './requisites.ts'
import { runStep, type StepResult, type Trigger } from './step.ts'

export interface RunOptions {
  test: boolean
  failhard: boolean
  /** In an orchestration, the `onfail` steps of what has failed still run after a `failhard`. */
  rescues: boolean
  /** Globs of functions, from `state.disable`. */
  disabled: string[]
}

const REQUIRING = ['require', 'require_any', 'watch', 'watch_any', 'onchanges', 'onchanges_any']

export class StateRun {
  /** Salt's return: each result under its tag. */
  readonly report: Dict = new Map()
  readonly failedIds: string[] = []
  readonly #session: Session
  readonly #index: ChunkIndex
  readonly #options: RunOptions
  readonly #finder: StateFinder
  readonly #results = new Map<Chunk, StepResult>()
  /** The states that wait for their requisites, and those whose changes are being predicted. */
  readonly #waiting = new Set<Chunk>()
  readonly #predicting = new Set<Chunk>()
  /** The states that have been considered for a rescue since a `failhard`. */
  readonly #weighed = new Set<Chunk>()
  /** The states with `parallel` that have been started. */
  readonly #started = new Map<Chunk, Promise<StepResult>>()
  readonly #parallelSlots = new Semaphore(limits.parallelStatesMax)
  readonly #memory: RunMemory
  #failedHard = false
  #runNumber = 0

  constructor(session: Session, index: ChunkIndex, options: RunOptions) {
    this.#session = session
    this.#index = index
    this.#options = options
    this.#finder = new StateFinder(session)
    this.#memory = {
      accumulated: new Map(),
      accountIds: new Map(),
      packages: null,
      packageListsAreFresh: false,
      sources: new LookAhead(session.tree, index.chunks),
      atEnd: [],
    }
  }

  get #stopped(): boolean {
    return this.#failedHard || this.#session.host.signal.aborted
  }

  async apply(chunks: Chunk[]): Promise<void> {
    try {
      for (const chunk of chunks) await this.#start(chunk)
    } finally {
      await Promise.allSettled(this.#started.values())
    }
    await Promise.all(this.#started.values())
    if (this.#failedHard && this.#options.rescues) for (const chunk of chunks) await this.#rescue(chunk)
    for (const chunk of [...this.#results.keys()].sort((a, b) => a.order - b.order)) await this.#listen(chunk)
    if (!this.#session.host.signal.aborted) for (const work of this.#memory.atEnd) await work()
  }

  /** Null once the run has stopped. */
  async #settle(chunk: Chunk): Promise<StepResult | null> {
    await this.#start(chunk)
    return (await this.#started.get(chunk)) ?? this.#results.get(chunk) ?? null
  }

  /** Waits for the state's requisites, and for the state itself unless it has `parallel`. */
  async #start(chunk: Chunk): Promise<void> {
    if (this.#results.has(chunk) || this.#started.has(chunk) || this.#stopped) return
    this.#waiting.add(chunk)
    const verdict = await this.#meetRequisites(chunk, REQUISITES)
    this.#waiting.delete(chunk)
    if (verdict === null) return
    const isCalled = typeof verdict === 'string'
    // Loading its module is no part of a state's duration. A fault in that is reported when it runs.
    if (isCalled) await this.#finder.find(chunk).catch(() => {})
    const run = async (marks?: Partial<StepResult>) => {
      const act = async () => ({ ...(await this.#act(chunk, verdict, this.#options.test)), ...marks })
      const result = await this.#record(chunk, tagOf(chunk), act)
      this.#results.set(chunk, result)
      return result
    }
    if (!isCalled || !isTruthy(chunk.args.get('parallel'))) return void (await run())
    const release = await this.#parallelSlots.take(this.#session.host.signal).catch(() => null)
    if (!release || this.#stopped) return release?.()
    const running = run({ __parallel__: true }).finally(release)
    // `apply` awaits this promise later, so a rejection must not count as unhandled meanwhile.
    running.catch(() => {})
    this.#started.set(chunk, running)
  }

  /** Runs a state after a `failhard`, if its `onfail` applies. No other state runs for its sake. */
  async #rescue(chunk: Chunk): Promise<StepResult | undefined> {
    if (this.#results.has(chunk) || this.#weighed.has(chunk)) return this.#results.get(chunk)
    this.#weighed.add(chunk)
    if (!REQUISITES.some((kind) => isOnfail(kind) && referencesOf(chunk, kind).length > 0)) return undefined
    const met: Met[] = []
    for (const kind of REQUISITES.filter((each) => each !== 'prerequired')) {
      for (const target of this.#targets(chunk, kind)) {
        // A state that never ran has not failed, and does not satisfy any other requisite either.
        const result = (await this.#rescue(target)) ?? outcome(isOnfail(kind), 'It was not run')
        met.push({ ...result, kind, chunk: target })
      }
    }
    const isCalledFor = met.some(({ kind, result }) => isOnfail(kind) && result === false)
    if (!isCalledFor || this.#session.host.signal.aborted) return undefined
    const verdict = this.#missing(chunk, [...REQUISITES]) ?? judge(met)
    const result = await this.#record(chunk, tagOf(chunk), () => this.#act(chunk, verdict, false))
    this.#results.set(chunk, result)
    return result
  }

  /** What the state would do now, for a `prereq`. Its own requisites run for real. */
  async #predict(chunk: Chunk): Promise<StepResult | null> {
    this.#predicting.add(chunk)
    const kinds = REQUISITES.filter((kind) => kind !== 'prerequired')
    const verdict = await this.#meetRequisites(chunk, kinds)
    this.#predicting.delete(chunk)
    return verdict === null ? null : this.#act(chunk, verdict, true)
  }

  async #meetRequisites(chunk: Chunk, kinds: readonly Requisite[]): Promise<StepResult | Trigger | null> {
    const written = kinds.filter((kind) => chunk.args.has(kind))
    const missing = this.#missing(chunk, [...written, 'listen'])
    if (missing) return missing
    if (written.length === 0) return 'none'
    const met: Met[] = []
    for (const kind of written) {
      for (const target of this.#targets(chunk, kind)) {
        const isPredicted = kind === 'prereq' || (this.#predicting.has(chunk) && this.#isBehindWaiting(target))
        if ((isPredicted ? this.#predicting : this.#waiting).has(target)) {
          // The state that asked for a prediction is waiting for it, and that is no cycle.
          if (!isPredicted && this.#predicting.has(chunk)) continue
          return outcome(false, `Recursive requisite found: '${target.id}' is itself waiting for '${chunk.id}'`)
        }
        const result = await (isPredicted ? this.#predict(target) : this.#settle(target))
        if (!result || this.#stopped) return null
        met.push({ ...result, kind, chunk: target })
      }
    }
    return judge(met)
  }

  /** Whether a state can run only after one that is itself waiting, so that it can only be predicted now. */
  #isBehindWaiting(chunk: Chunk): boolean {
    if (this.#waiting.has(chunk)) return false
    const needed = new Set([chunk])
    for (const each of needed) {
      if (this.#waiting.has(each)) return true
      if (this.#results.has(each)) continue
      for (const kind of REQUISITES)
        if (kind !== 'prereq') for (const target of this.#targets(each, kind)) needed.add(target)
    }
    return false
  }

  #targets(chunk: Chunk, kind: string): Chunk[] {
    return referencesOf(chunk, kind).flatMap((reference) => this.#index.find(reference))
  }

  #missing(chunk: Chunk, kinds: string[]): StepResult | null {
    const lines = kinds.flatMap((key) => {
      const lost = referencesOf(chunk, key).filter((reference) => this.#index.find(reference).length === 0)
      return lost.length === 0
        ? []
        : [`${' '.repeat(19)}${key}:`, ...lost.map(({ kind, pattern }) => `${' '.repeat(23)}${kind}: ${pattern}`)]
    })
    return lines.length > 0 ? outcome(false, `The following requisites were not found:\n${lines.join('\n')}\n`) : null
  }

  async #act(chunk: Chunk, verdict: StepResult | Trigger, test: boolean): Promise<StepResult> {
    if (typeof verdict !== 'string') return verdict
    const fun = `${chunk.module}.${chunk.fun}`
    const rule = this.#options.disabled.find((pattern) => globToRegExp(pattern).test(fun))
    if (rule) return outcome(false, `${fun} is disabled on this host. Enable it with: state.enable ${rule}`)
    const required = REQUIRING.filter((kind) => chunk.args.has(kind)).flatMap((kind) => this.#targets(chunk, kind))
    const memory = this.#memory
    const result = await runStep(
      { session: this.#session, chunk, required, memory, trigger: verdict, test },
      this.#finder,
    )
    if (isTruthy(chunk.args.get('reload_modules'))) this.#finder.forget()
    const mayHaveChanged = !test && (result.changes.size > 0 || result.result === false)
    if (mayHaveChanged) memory.sources.doubt()
    if (mayHaveChanged && chunk.module !== 'file') {
      memory.accountIds.clear()
      memory.packages = null
    }
    if (!test && isTruthy(chunk.args.get('reload_grains'))) await this.#session.reloadGrains()
    return result
  }

  async #listen(chunk: Chunk): Promise<void> {
    // Trees name listeners that only some hosts have, so a missing one is an error only if there was a change.
    const unheard = this.#results.get(chunk)?.changes.size ? this.#missing(chunk, ['listen_in']) : null
    if (unheard && !this.#stopped) await this.#record(chunk, tagOf({ ...chunk, fun: 'listen_in' }), async () => unheard)
    const heard = this.#targets(chunk, 'listen').some((target) => this.#results.get(target)?.changes.size)
    if (!heard || this.#stopped) return
    const listener = { ...chunk, id: `listener_${chunk.id}` }
    const tag = tagOf({ ...listener, fun: 'mod_watch' })
    await this.#record(listener, tag, () => this.#act(listener, 'listened', this.#options.test))
  }

  async #record(chunk: Chunk, tag: string, work: () => Promise<StepResult>): Promise<StepResult> {
    // Yield to the event loop, or states that do no I/O would delay the agent's heartbeats.
    await setImmediate()
    const [startedAt, startedMs] = [new Date(), performance.now()]
    const { hasReacted, ...step } = await work()
    if (hasReacted) this.#runNumber++
    const entry = {
      name: chunk.name,
      ...step,
      __sls__: chunk.sls || null,
      __run_num__: this.#runNumber++,
      start_time: timeOfDay(startedAt),
      duration: new Float(Math.round((performance.now() - startedMs) * 1000) / 1000),
      __id__: chunk.id,
    }
    const result = toDict(entry)
    this.report.set(tag, result)
    if (!this.#options.test) await fireResult(chunk, result, this.#session.host)
    this.#session.host.output(progressLine(chunk, step))
    if (step.result === false) {
      this.failedIds.push(chunk.id)
      this.#failedHard ||= !this.#options.test && isTruthy(chunk.args.get('failhard') ?? this.#options.failhard)
    }
    return step
  }
}

/** A time of day as Python writes it. */
function timeOfDay(at: Date): string {
  const padded = (count: number, digits = 2) => String(count).padStart(digits, '0')
  return `${padded(at.getHours())}:${padded(at.getMinutes())}:${padded(at.getSeconds())}.${padded(at.getMilliseconds(), 3)}000`
}

function isOnfail(kind: Requisite): boolean {
  return kind.startsWith('onfail')
}

function progressLine({ id, module, fun }: Chunk, { result, changes, comment, __state_ran__ }: StepResult): string {
  const pending = __state_ran__ === false ? 'held back' : 'would change'
  const word = result === false ? 'failed' : result === null ? pending : changes.size > 0 ? 'changed' : 'ok'
  return `${word.padEnd(12)} ${module}.${fun} ${id}${result === false ? `: ${comment.split('\n', 1)[0]}` : ''}\n`
}
