import { writeFileSync } from 'node:fs'
import path from 'node:path'
import type { ProcessHost } from '../process-host.ts'
import type { HostSpec } from './schema.ts'

/** A starved process runs for a twentieth of the time, in bursts that are further apart than a heartbeat. */
const STARVED_STOP_MS = 6000
const STARVED_RUN_MS = 300

/** A host of a scenario, or a crowd of them: one process, and what can be done to it. */
export class Member {
  readonly name: string
  readonly spec: HostSpec
  readonly host: ProcessHost
  /** Those of its minions. */
  readonly ids: string[]
  /** When it was stopped, killed, frozen or left without a disk: what alone can excuse an `interrupted`. */
  readonly troubledAtMs: number[] = []
  /** Set when the agent has ended with no signal, and with a status other than 0. */
  crashed = false
  #clockOffsetMs = 0
  #starving: NodeJS.Timeout | undefined

  constructor(name: string, spec: HostSpec, host: ProcessHost, ids: string[]) {
    this.name = name
    this.spec = spec
    this.host = host
    this.ids = ids
    this.stepClock(spec.clock ?? 0)
  }

  get dataDir(): string {
    return path.join(this.host.dir, 'data')
  }

  get clockFile(): string {
    return path.join(this.host.dir, 'clock')
  }

  /** How many links it has made to a master or a relay. */
  get linksMade(): number {
    return this.host.log().split('"msg":"linked"').length - 1
  }

  start(): void {
    if (this.host.running) return
    void this.host.start().exited.then((status) => {
      this.troubled()
      this.crashed ||= Boolean(status)
    })
  }

  async stop(signal: NodeJS.Signals): Promise<void> {
    this.troubled()
    const exited = this.host.stop(signal)
    this.thaw()
    await exited
  }

  troubled(): void {
    this.troubledAtMs.push(performance.now())
  }

  freeze(): void {
    clearTimeout(this.#starving)
    this.troubled()
    this.host.signal('SIGSTOP')
  }

  starve(): void {
    this.freeze()
    this.#starving = setTimeout(() => {
      this.thaw()
      this.#starving = setTimeout(() => this.starve(), STARVED_RUN_MS)
    }, STARVED_STOP_MS)
  }

  thaw(): void {
    clearTimeout(this.#starving)
    this.host.signal('SIGCONT')
  }

  stepClock(byMs: number): void {
    this.#clockOffsetMs += byMs
    writeFileSync(this.clockFile, String(this.#clockOffsetMs))
  }
}
