// Wires a host's schedule to the clock and the disk. A minion runs functions, and a master runners.

import { Alarm } from '../../base/clock.ts'
import { MusterError, messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { oneAtATime } from '../../base/one-at-a-time.ts'
import { plural } from '../../base/plural.ts'
import { moduleOf } from '../../functions/registry.ts'
import { OWNER } from '../../protocol/control/caller.ts'
import type { Call } from '../../protocol/job.ts'
import { decodeValue, encodeValue } from '../../value/codec.ts'
import { repr } from '../../value/python-text.ts'
import type { Dict, Value } from '../../value/value.ts'
import { Catalog } from '../catalog.ts'
import type { NodeContext } from '../context.ts'
import { scheduleOptions } from './options.ts'
import { readScheduledJob, type ScheduledJob } from './scheduled-job.ts'
import { ScheduledRuns } from './scheduled-runs.ts'
import { type ListedJob, type ParsedSchedule, RESERVED_NAMES, type ScheduleEdit, ScheduleSources } from './sources.ts'
import { type Now, Timetable } from './timetable.ts'

type Services = Pick<
  NodeContext,
  | 'boot'
  | 'bulk'
  | 'channel'
  | 'clock'
  | 'journal'
  | 'log'
  | 'master'
  | 'membership'
  | 'minion'
  | 'parts'
  | 'random'
  | 'settings'
  | 'tables'
>

export class Scheduler {
  readonly #node: Services
  readonly #stopped: AbortSignal
  readonly #sources: ScheduleSources
  readonly #timetable: Timetable
  readonly #runs: ScheduledRuns | undefined
  readonly #alarm: Alarm
  /** By job name: how many runs are active, and why the last one failed or was paused. */
  readonly #running = new Map<string, number>()
  readonly #troubles = new Map<string, string>()
  #reading: ParsedSchedule = { enabled: true, listed: [], jobs: [], problems: [] }

  /** `stored` is the content of the table `own`. */
  constructor(node: Services, stored: Map<string, Uint8Array>, stopped: AbortSignal) {
    const { settings, random, clock, channel, minion } = node
    const read = (key: string): Value => decodeValue(stored.get(key) ?? encodeValue(null))
    this.#node = node
    this.#stopped = stopped
    this.#sources = new ScheduleSources(read('schedule'))
    this.#sources.pillar = read('pillar-schedule')
    this.#sources.config = scheduleOptions.of(settings).jobs
    this.#timetable = new Timetable(() => Buffer.from(random(4)).readUInt32BE() / 2 ** 32)
    this.#runs = minion && new ScheduledRuns(node, channel, minion)
    this.#alarm = new Alarm(clock, () => this.#fire(this.#timetable.tick(this.#now())))
  }

  async load(): Promise<this> {
    await this.#runs?.load()
    await this.#change(async () => {})
    void this.#runStartupStates()
    return this
  }

  get enabled(): boolean {
    return this.#reading.enabled
  }

  jobs(): ListedJob[] {
    return this.#reading.listed
  }

  warnings(): string[] {
    const held = this.#node.channel.reach(true).size === 0 ? (this.#runs?.outbox.size ?? 0) : 0
    return [
      ...this.#reading.problems,
      ...[...this.#troubles].map(([name, trouble]) => `the scheduled job ${repr(name)} ${trouble}`),
      ...(held > 0 ? [`this host holds ${plural(held, 'scheduled result')} until a master is in reach`] : []),
    ]
  }

  nextWallMs(name: string): number | null {
    return this.#timetable.nextWallMs(name, this.#now())
  }

  async check(name: string, item: Dict): Promise<void> {
    if (RESERVED_NAMES.includes(name))
      throw new MusterError('usage', `${name} is an option of the schedule, and no name`)
    if (!this.#timetable.job(name) && this.#reading.jobs.length >= limits.scheduleMaxJobs)
      throw new MusterError('usage', `a schedule has at most ${limits.scheduleMaxJobs} jobs`)
    await readScheduledJob(name, item)
  }

  async edit(edit: ScheduleEdit, persist: boolean): Promise<void> {
    await this.#change(async () => this.#sources.edit(edit))
    if (persist) await this.save()
  }

  save(): Promise<void> {
    const { journal, tables } = this.#node
    return this.#change(async () => {
      const edits = this.#sources.edits()
      await journal.commit([tables.own.put('schedule', encodeValue(edits))], true).catch((error) => {
        throw new MusterError(
          'failed',
          `The schedule holds only until the agent stops, as it cannot be saved: ${messageOf(error)}`,
        )
      })
      this.#sources.saved(edits)
    })
  }

  async reload(): Promise<void> {
    const { readSettings } = await import('../../config/load.ts')
    const { options, configDir, id } = this.#node.settings
    await this.#change(async () => {
      this.#sources.config = scheduleOptions.of(readSettings(options, configDir, { id }).settings).jobs
      this.#sources.restoreDeleted()
    })
  }

  setConfig(schedule: Value): Promise<void> {
    return this.#change(async () => {
      this.#sources.config = schedule
    })
  }

  /** The pillar's schedule is stored, so that it also runs after a restart with no master in reach. */
  async setPillar(schedule: Value): Promise<void> {
    const { journal, tables } = this.#node
    const bytes = encodeValue(schedule)
    await oneAtATime(`pillar schedule ${this.#node.boot}`, async () => {
      if (Buffer.compare(bytes, encodeValue(this.#sources.pillar)) === 0) return
      void journal.syncEventually([
        schedule === null ? tables.own.delete('pillar-schedule') : tables.own.put('pillar-schedule', bytes),
      ])
      // A copy, since templates change their pillar in place.
      await this.#change(async () => {
        this.#sources.pillar = decodeValue(bytes)
      })
    })
  }

  run(name: string): void {
    const job = this.#timetable.job(name)
    const refusal = job ? this.#start(job) : this.jobs().find((each) => each.name === name)?.problem
    if (refusal) throw new MusterError('failed', `Job ${name} was not started: ${refusal}.`)
  }

  #change(work: () => Promise<void>): Promise<void> {
    const { log, boot } = this.#node
    return oneAtATime(`schedule ${boot}`, async () => {
      await work()
      const known = this.#reading.problems
      this.#reading = await this.#sources.read()
      for (const cause of this.#reading.problems)
        if (!known.includes(cause)) log.error({ cause }, 'a fault in the schedule')
      const starting = this.#timetable.set(this.#reading.jobs, this.#now())
      for (const name of this.#troubles.keys()) if (!this.#timetable.job(name)) this.#troubles.delete(name)
      this.#fire(starting)
    })
  }

  #now(): Now {
    const { clock } = this.#node
    return { monotonicMs: clock.now(), wallMs: clock.wall() }
  }

  #fire(jobs: ScheduledJob[]): void {
    if (this.#stopped.aborted) return
    for (const job of jobs) {
      const cause = this.#start(job)
      if (cause) this.#node.log.debug({ name: job.name, cause }, 'a scheduled run is left out')
    }
    this.#alarm.at(this.#timetable.wakeAtMs(this.#now()))
  }

  /** Starts a run. Returns null, or why the job cannot start. */
  #start(job: ScheduledJob): string | null {
    const { name, maxRunning } = job
    const running = this.#running.get(name) ?? 0
    if (running >= maxRunning) return `it is running already, and its maxrunning is ${maxRunning}`
    const refusal = this.#isReported(job) && this.#runs?.outbox.refusal(name)
    if (refusal) {
      this.#trouble(name, `is paused, as ${refusal}`)
      return refusal
    }
    this.#running.set(name, running + 1)
    void this.#execute(job)
      .then(
        () => this.#troubles.delete(name),
        (error) => this.#trouble(name, `failed: ${messageOf(error).split('\n', 1)[0]}`),
      )
      .then(() => {
        const left = (this.#running.get(name) ?? 0) - 1
        if (left > 0) this.#running.set(name, left)
        else this.#running.delete(name)
      })
    return null
  }

  /** Records a problem for `muster status`. Its text may quote an argument, so it stays out of the log. */
  #trouble(name: string, trouble: string): void {
    if (!this.#troubles.has(name) && !this.#stopped.aborted)
      this.#node.log.warn({ name }, 'a scheduled job failed or is paused. For the cause: muster status')
    this.#troubles.set(name, trouble)
  }

  #returners({ returners }: ScheduledJob): string[] {
    return [...new Set([...returners, ...scheduleOptions.of(this.#node.settings).returners])]
  }

  /** Whether results go to a master. Returners read the masters' history, so a job with one is always reported. */
  #isReported(job: ScheduledJob): boolean {
    return job.returnJob || this.#returners(job).length > 0
  }

  async #execute(job: ScheduledJob): Promise<void> {
    const { name, call } = job
    const { master } = this.#node
    if (master && (await this.#isForMaster(name, call))) {
      for await (const reply of master.serve({ type: 'run', call, user: `schedule:${name}` }, this.#stopped, OWNER))
        if (reply.type === 'value' && reply.retcode !== 0)
          throw new MusterError('failed', `its retcode was ${reply.retcode}`)
    } else if (this.#runs) await this.#runs.run({ name, call, returners: this.#returners(job) }, this.#isReported(job))
    else throw new MusterError('failed', 'a host that is only a relay runs nothing')
  }

  /** Whether the job is a runner. A master that is also a minion shares the config, but its pillar is the minion's. */
  async #isForMaster(name: string, { fun }: Call): Promise<boolean> {
    if (!this.#runs) return true
    if (this.jobs().find((each) => each.name === name)?.source !== 'config') return false
    return (await this.#node.parts.get(Catalog).runner.list([moduleOf(fun)])).some((runner) => runner.name === fun)
  }

  async #runStartupStates(): Promise<void> {
    const { channel, settings } = this.#node
    const { startup } = scheduleOptions.of(settings)
    if (!startup || !this.#runs) return
    const isReady = (): boolean => settings.states.masterless || channel.reach(true).size > 0
    if (!(await channel.changed.until(isReady, Number.POSITIVE_INFINITY, this.#stopped))) return
    const job = { name: 'startup_states', call: startup, returners: [] }
    await this.#runs.run(job, true).catch((error) => this.#trouble(job.name, `failed: ${messageOf(error)}`))
  }
}
