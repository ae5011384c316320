// Signs marks of how far this master has come, and recognises a mark of work that its disk lacks.
import { limits } from '../../base/limits.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import { inOrder } from '../../net/hub/mark-keeper.ts'
import type { Mark } from '../../protocol/tenancy.ts'
import { sortable } from '../../store/tables.ts'
import type { JobStore } from './job-store.ts'

type Services = Pick<AgentContext, 'clock' | 'journal' | 'membership' | 'random' | 'tables'>

export class MarkSigner {
  readonly #host: Services
  readonly #jobStore: JobStore
  /** A life lasts from one start to the next. By life, oldest first: its last serial, or null for the present one. */
  #lives = new Map<number, number | null>()
  #life = 0
  #isStored = false
  /** By serial, oldest first: when this life signed its mark. A snapshot of the memory lacks the later ones. */
  readonly #signed = new Map<number, number>()
  #forgottenUpTo = -1
  #latest: Mark | undefined

  constructor(host: Services, jobStore: JobStore) {
    this.#host = host
    this.#jobStore = jobStore
  }

  get life(): number {
    return this.#life
  }

  async load(): Promise<void> {
    const lives = await this.#host.tables.lives.all()
    this.#lives = new Map([...lives].map(([life, serial]) => [Number(life), serial]))
    this.#life = [...this.#lives.keys()].at(-1) ?? 0
  }

  /** Begins a life whose number is past `floor`, and most likely one that no lost life has had. */
  async begin(floor = 0): Promise<void> {
    const { tables, journal, clock, random } = this.#host
    const life = Math.max(this.#life, floor, Math.floor(clock.wall())) + 1 + Buffer.from(random(2)).readUInt16BE()
    const writes = [tables.lives.put(sortable(life), null)]
    if (this.#life > 0) {
      this.#lives.set(this.#life, this.#serial)
      writes.push(tables.lives.put(sortable(this.#life), this.#serial))
    }
    this.#lives.set(life, null)
    for (const old of this.#lives.keys()) {
      if (this.#lives.size <= limits.masterLivesMax) break
      this.#lives.delete(old)
      writes.push(tables.lives.delete(sortable(old)))
    }
    this.#life = life
    this.#isStored = false
    this.#latest = undefined
    this.#signed.clear()
    await journal.syncEventually(writes)
    this.#isStored ||= this.#life === life
  }

  /** The present mark. Undefined until this life is on the disk. */
  current(atMs: number, voidMs: number): Mark | undefined {
    const serial = this.#serial
    if (!this.#isStored || this.#latest?.serial === serial) return this.#latest
    const milestone = inOrder({ life: this.#life, serial, atMs, voidMs })
    this.#latest = { ...milestone, signature: this.#host.membership.sign('mark', milestone).signature }
    this.#signed.set(serial, atMs)
    for (const old of this.#signed.keys()) {
      if (this.#signed.size <= limits.masterLivesMax) break
      this.#signed.delete(old)
      this.#forgottenUpTo = old
    }
    return this.#latest
  }

  /** Whether all that this master had done by that mark is still here. It does not check the signature. */
  accountsFor({ life, serial, atMs }: Mark): boolean {
    if (life === this.#life) return serial <= this.#forgottenUpTo || this.#signed.get(serial) === atMs
    const [oldest = 0] = this.#lives.keys()
    if (life < oldest) return this.#lives.size >= limits.masterLivesMax
    return serial <= (this.#lives.get(life) ?? -1)
  }

  get #serial(): number {
    return this.#jobStore.serials.get(this.#host.membership.key) ?? 0
  }
}
