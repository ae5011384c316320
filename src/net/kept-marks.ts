import type { Key } from '../protocol/names.ts'
import type { Mark } from '../protocol/tenancy.ts'
import type { Write } from '../store/disk.ts'
import type { Tables } from '../store/tables.ts'

/** The latest mark of each master that this host has heard from, to show that master when they next meet. */
export class KeptMarks {
  readonly #table: Tables['marks']
  #marks = new Map<Key, Mark>()

  constructor(tables: Tables) {
    this.#table = tables.marks
  }

  async load(): Promise<void> {
    this.#marks = await this.#table.all()
  }

  of(master: Key): Mark | undefined {
    return this.#marks.get(master)
  }

  /** Call only if the master has seen the mark that this one replaces. Returns what is to be written. */
  keep(master: Key, mark: Mark): Write[] {
    const kept = this.#marks.get(master)
    if (kept && (mark.life - kept.life || mark.serial - kept.serial) <= 0) return []
    this.#marks.set(master, mark)
    return [this.#table.put(master, mark)]
  }
}
