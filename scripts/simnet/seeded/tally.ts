import { OUTCOMES } from '../../../src/protocol/outcome.ts'

const FAULTS = [
  'kill',
  'power cut',
  'clean stop',
  'pause',
  'clock step',
  'failed write',
  'unsynced write lost',
  'reset',
  'one-sided reset',
  'half-open link',
  'partition',
  'loss in flight',
  'late delivery',
  'gossip lost',
  'gossip delayed',
  'gossip duplicated',
  'payload dropped',
  'payload delayed',
  'payload duplicated',
  'payload replayed',
  'seal damaged',
  'seal stripped',
  'seal misdirected',
  'old release claimed',
  'transfer cut',
  'transfer damaged',
  'minion revoked',
  'relay revoked',
  'master revoked',
  'minion rolled back',
  'memory rolled back',
  'minion cloned',
  'master rolled back',
  'master restored',
] as const

const WORK = [
  'job',
  'rollout',
  'held job',
  'job of a site master',
  'cancel',
  'cancel on another master',
  'rollout paused',
  'run',
  'wait for a slot',
  'reboot in a job',
  'past lost-wait',
  'audit record',
  'event of a master',
  'event of a minion',
  'grains changed',
  'mine changed',
  'file fetched',
  'file pulled',
  'transfer failed',
] as const

const GROUPS = { Faults: FAULTS, Work: WORK, 'Outcomes shown': OUTCOMES }
export type Counted = (typeof GROUPS)[keyof typeof GROUPS][number]

/** How often each thing happened. What never happens has not been tested. */
export class Tally {
  readonly #counts = new Map<Counted, number>()

  count(what: Counted): void {
    this.#counts.set(what, (this.#counts.get(what) ?? 0) + 1)
  }

  missing(): Counted[] {
    return Object.values(GROUPS)
      .flat()
      .filter((what) => !this.#counts.has(what))
  }

  table(): string {
    const line = (what: Counted): string => `  ${what.padEnd(26)}${String(this.#counts.get(what) ?? 0).padStart(9)}`
    return Object.entries(GROUPS)
      .flatMap(([title, group]) => [title, ...group.map(line)])
      .join('\n')
  }
}
