import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import path from 'node:path'
import { onTestFinished } from 'vitest'
import { Crowd, type CrowdOptions } from '../../scripts/simnet/crowd.ts'
import { ProcessFleet } from '../../scripts/simnet/process-fleet.ts'

/** A fleet of processes, and of agents inside the test's own. It can count what really ran, outside muster. */
export class Testbed extends ProcessFleet {
  readonly crowd = new Crowd()
  readonly #gates = new Set<string>()

  minions(ids: string[], join: string[], token: string | null, more: Partial<CrowdOptions> = {}) {
    return this.crowd.start({ root: path.join(this.root, 'crowd'), ids, join, token, ...more })
  }

  file(name: string) {
    return path.join(this.root, name)
  }

  /** The lines that jobs have appended to a file. */
  appended(name: string) {
    return existsSync(this.file(name)) ? readFileSync(this.file(name), 'utf8').split('\n').filter(Boolean) : []
  }

  /** A shell command that goes on until `open` is called with the same name. */
  gate(name: string) {
    this.#gates.add(name)
    return `while [ -d ${this.root} ] && [ ! -e ${this.file(name)} ]; do sleep 0.05; done`
  }

  open(name: string) {
    this.#gates.delete(name)
    writeFileSync(this.file(name), '')
  }

  override async destroy() {
    for (const name of this.#gates) this.open(name)
    await this.crowd.stop()
    await super.destroy()
  }
}

export function testbed() {
  const bed = new Testbed()
  onTestFinished(() => bed.destroy())
  return bed
}

export function outcomes(lines: Record<string, { outcome: string }>) {
  return Object.fromEntries(Object.entries(lines).map(([id, { outcome }]) => [id, outcome]))
}

export function numbered(prefix: string, count: number) {
  return Array.from({ length: count }, (_, index) => `${prefix}${String(index + 1).padStart(3, '0')}`)
}
