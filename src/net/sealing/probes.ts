// A minion that predates sealing can take a job's arguments only in plain text, and a fleet of them is upgraded by a job.
// Only the minion itself can prove that it is one: by running a probe, which no later release does, and signing the report.
import { limits } from '../../base/limits.ts'
import { shortNames } from '../../fleet/keys.ts'
import type { Key } from '../../protocol/names.ts'
import type { Envelope } from '../../protocol/statements.ts'
import type { AgentContext } from '../agent-context.ts'

type Services = Pick<AgentContext, 'boot' | 'clock' | 'membership' | 'random'>

const PING = { fun: 'test.ping', words: [], unparsed: [], typed: null }

export class Probes {
  readonly #host: Services
  /** By the probe's jid. */
  readonly #open = new Map<string, { waiting: Set<Key>; proved(minion: Key): void }>()

  constructor(host: Services) {
    this.#host = host
  }

  /** Returns a function that makes the probe's envelope. A proof serves once, as the host may be upgraded next. */
  begin(minions: Key[], proved: (minion: Key) => void): (some: Key[]) => Envelope {
    const { clock, boot } = this.#host
    const jid = this.#newJid()
    const windowMs = limits.retryMaxMs
    this.#open.set(jid, { waiting: new Set(minions), proved })
    clock.after(windowMs, () => this.#open.delete(jid))
    const timing = { boot, startByMs: clock.now() + windowMs, windowMs }
    const work = { calls: [PING], user: 'muster', depth: 0, stream: false, cancel: null }
    return (some) => ({ jid, targets: shortNames(some), ...timing, ...work, probe: true })
  }

  /** Hears of each report that a minion has signed. */
  signed(jid: string, minion: Key): void {
    const probe = this.#open.get(jid)
    if (probe?.waiting.delete(minion)) probe.proved(minion)
  }

  /** A jid whose year begins with 0, so that no job has it. */
  #newJid(): string {
    const { random, membership } = this.#host
    const digits = String(Buffer.from(random(6)).readUIntBE(0, 6)).padStart(17, '0')
    return digits + String(membership.self?.master?.number ?? 0).padStart(3, '0')
  }
}
