import type { Disk, Write } from '../../../src/store/disk.ts'
import type { Provenance } from '../../../src/store/store-stamp.ts'
import type { Life } from './life.ts'
import type { Stage } from './stage.ts'

interface Batch {
  writes: Write[]
  issuedMs: number
}

/** Small, so that whoever reads a range meets its second page. */
const PAGE_ENTRIES = 5

/** A host's disk, which outlasts its agent. */
export class VirtualDisk {
  readonly latencyMaxMs: number
  /** What a read sees. */
  current = new Map<string, Uint8Array>()
  #durable = new Map<string, Uint8Array>()
  /** Writes fail while this is set. */
  full = false
  /** What its next agent can tell of it. A virtual machine's disk never shows that it is a copy. */
  provenance: Provenance = 'unknown'
  readonly #stage: Stage
  readonly #onDurable: (writes: Write[], issuedMs: number) => void
  #unsynced: Batch[] = []
  #underWay: Batch | null = null

  constructor(stage: Stage, onDurable: (writes: Write[], issuedMs: number) => void) {
    this.#stage = stage
    this.#onDurable = onDurable
    this.latencyMaxMs = stage.dice.pick([1, 5, 20, 200])
  }

  open(life: Life): Disk {
    const { dice } = this.#stage
    const read = <T>(result: T): Promise<T> =>
      dice.chance(0.85)
        ? Promise.resolve(result)
        : new Promise((resolve) => life.after(dice.between(0, 2), () => resolve(result)))
    const under = (prefix: string): [string, Uint8Array][] => {
      const found: [string, Uint8Array][] = []
      this.current.forEach((value, key) => void (key.startsWith(prefix) && found.push([key, value])))
      return found
    }
    return {
      getMany: (keys) => read(keys.map((key) => this.current.get(key))),
      async *scan({ prefix, after, reverse }) {
        const found = under(prefix)
          .filter(([key]) => after === undefined || (reverse ? key < after : key > after))
          .sort(([a], [b]) => (a < b === !reverse ? -1 : 1))
        while (found.length > 0) yield await read(found.splice(0, PAGE_ENTRIES))
      },
      write: (writes, sync) => this.#write(life, writes, sync),
    }
  }

  /** With no agent on it, and no time passing. */
  offline(): Disk {
    const entries = this.current
    return {
      getMany: async (keys) => keys.map((key) => entries.get(key)),
      async *scan({ prefix }) {
        yield [...entries].filter(([key]) => key.startsWith(prefix))
      },
      write: async (writes) => {
        for (const each of [entries, this.#durable]) apply(each, writes)
      },
    }
  }

  /** What a power cut would be sure to leave. */
  snapshot(): Map<string, Uint8Array> {
    return new Map(this.#durable)
  }

  holds(key: string, value: Uint8Array): boolean {
    return this.#durable.get(key) === value
  }

  /** For a disk that no agent has open. */
  replace(entries: Map<string, Uint8Array>): void {
    this.#durable = new Map(entries)
    this.current = new Map(entries)
    this.provenance = 'unknown'
  }

  /** A killed process leaves its writes with the kernel. A power cut keeps only some prefix of the unsynced ones. */
  crash(powerCut: boolean): void {
    const { dice, tally } = this.#stage
    if (this.#underWay && !this.full && dice.chance(0.5)) this.#unsynced.push(this.#underWay)
    this.#underWay = null
    this.provenance = powerCut ? 'unknown' : 'untouched'
    if (powerCut) {
      const kept = dice.chance(0.5) ? 0 : dice.between(0, this.#unsynced.length)
      if (this.#unsynced.splice(kept).length > 0) tally.count('unsynced write lost')
    }
    // LevelDB syncs what it recovers from its log.
    this.#sync()
    this.current = new Map(this.#durable)
  }

  #write(life: Life, writes: Write[], sync: boolean): Promise<void> {
    const { dice, tally, nowMs } = this.#stage
    const batch = { writes, issuedMs: nowMs }
    if (life.alive) this.#underWay = batch
    return new Promise((resolve, reject) => {
      life.after(dice.between(0, sync ? this.latencyMaxMs : 1), () => {
        this.#underWay = null
        if (this.full) {
          tally.count('failed write')
          return reject(new Error('no space left on device'))
        }
        apply(this.current, writes)
        this.#unsynced.push(batch)
        if (sync) this.#sync()
        resolve()
      })
    })
  }

  #sync(): void {
    for (const { writes, issuedMs } of this.#unsynced.splice(0)) {
      apply(this.#durable, writes)
      this.#onDurable(writes, issuedMs)
    }
  }
}

function apply(entries: Map<string, Uint8Array>, writes: Write[]): void {
  for (const { key, value } of writes) {
    if (value) entries.set(key, value)
    else entries.delete(key)
  }
}
