import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { flag } from '../../functions/params.ts'
import { repr, str } from '../../value/python-text.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, dictOrEmpty, isDict, toDict, type Value } from '../../value/value.ts'
import { readScheduledJob, type ScheduledJob } from './scheduled-job.ts'

/** Keys of `schedule` that set an option for every job, and so cannot name a job. */
const SHARED_KEYS = ['splay', 'skip_during_range', 'skip_function']
export const RESERVED_NAMES = ['enabled', ...SHARED_KEYS]

export interface ParsedSchedule {
  enabled: boolean
  listed: ListedJob[]
  jobs: ScheduledJob[]
  /** One line for each fault. */
  problems: string[]
}

/** A host's schedule: the pillar's, overridden by the config's, overridden by the edits of `schedule.*`. */
export class ScheduleSources {
  pillar: Value = null
  config: Value = null
  /** By name: the jobs that were added or modified. */
  readonly #added: Dict
  /** Enabled or not, by job name, or under null for the whole schedule. A switch outlasts changes to its job. */
  readonly #switches: Dict
  /** Jobs of the pillar or the config that were deleted. */
  readonly #hidden = new Set<string>()
  #saved: Dict

  /** `edits` is what `edits()` gave when it was last saved. */
  constructor(edits: Value) {
    this.#saved = dictOrEmpty(edits)
    this.#added = toDict(dictOrEmpty(this.#saved.get('added')))
    this.#switches = toDict(dictOrEmpty(this.#saved.get('switches')))
  }

  edits(): Dict {
    return toDict({ added: this.#added, switches: this.#switches })
  }

  saved(edits: Dict): void {
    this.#saved = edits
  }

  edit(edit: ScheduleEdit): void {
    if (edit.type === 'switch') return void this.#switches.set(edit.name, edit.enabled)
    this.#switches.delete(edit.name)
    if (edit.type === 'put') return void this.#added.set(edit.name, edit.item)
    this.#added.delete(edit.name)
    if (this.#written().some(([name]) => name === edit.name)) this.#hidden.add(edit.name)
  }

  restoreDeleted(): void {
    this.#hidden.clear()
  }

  async read(): Promise<ParsedSchedule> {
    const shared: Dict = new Map([...dictOrEmpty(this.pillar), ...dictOrEmpty(this.config)])
    const enabled = flag().read(this.#switches.get(null) ?? shared.get('enabled') ?? true)?.value ?? false
    const defaults = SHARED_KEYS.map((key): [Value, Value] => [key, shared.get(key) ?? null])
    const listed = this.#list()
    const jobs: ScheduledJob[] = []
    const problems = Object.entries({ pillar: this.pillar, config: this.config })
      .filter(([, value]) => isTruthy(value) && !isDict(value))
      .map(([source]) => `the ${source}'s schedule is ignored: it must be a map of names to jobs`)
    for (const each of listed) {
      try {
        if (jobs.length >= limits.scheduleMaxJobs) throw new Error(`a schedule has at most ${jobs.length} jobs`)
        const job = await readScheduledJob(each.name, new Map([...defaults, ...each.item]))
        jobs.push({ ...job, enabled: job.enabled && enabled })
      } catch (error) {
        each.problem = messageOf(error)
        problems.push(`the scheduled job ${repr(each.name)} (${each.source}) does not run: ${each.problem}`)
      }
    }
    return { enabled, listed, jobs, problems }
  }

  #written(): [string, Value, ListedJob['source']][] {
    const layers = [
      ['pillar', this.pillar],
      ['config', this.config],
      ['added', this.#added],
    ] as const
    return layers.flatMap(([source, layer]) =>
      [...dictOrEmpty(layer)].map(([name, item]): [string, Value, typeof source] => [str(name), item, source]),
    )
  }

  #list(): ListedJob[] {
    const isSaved = (part: string, live: Dict, name: string): boolean =>
      repr(dictOrEmpty(this.#saved.get(part)).get(name) ?? null) === repr(live.get(name) ?? null)
    const jobs = new Map<string, ListedJob>()
    for (const [name, written, source] of this.#written()) {
      if (RESERVED_NAMES.includes(name) || (source !== 'added' && this.#hidden.has(name))) continue
      const item = new Map(dictOrEmpty(written))
      item.set('enabled', this.#switches.get(name) ?? item.get('enabled') ?? true)
      const saved = isSaved('added', this.#added, name) && isSaved('switches', this.#switches, name)
      jobs.set(name, { name, item, source, saved, problem: null })
    }
    return [...jobs.values()]
  }
}

export interface ListedJob {
  name: string
  /** The job's options, as they were written. */
  item: Dict
  source: 'pillar' | 'config' | 'added'
  /** Whether the job would be the same after a restart. */
  saved: boolean
  /** Why the job does not run, if its options are wrong. */
  problem: string | null
}

export type ScheduleEdit =
  | { type: 'put'; name: string; item: Dict }
  | { type: 'delete'; name: string }
  /** A null name is the whole schedule. */
  | { type: 'switch'; name: string | null; enabled: boolean }
