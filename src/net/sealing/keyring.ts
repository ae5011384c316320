import { governs } from '../../fleet/authority.ts'
import type { KeyExchange, PairKeys } from '../../fleet/sealing.ts'
import type { Key } from '../../protocol/names.ts'
import type { Membership } from '../membership.ts'

/** The keys that this host shares with its masters, and as a master with its minions. Each needs a valid grant. */
export class Keyring {
  /** On a master: the minions that seem to predate sealing. A relay can fake that, so it is only a hint. */
  readonly seemOld = new Set<Key>()
  readonly #exchange: KeyExchange
  readonly #membership: Membership
  readonly #masters = new Map<Key, PairKeys>()
  readonly #minions = new Map<Key, PairKeys>()

  constructor(exchange: KeyExchange, membership: Membership) {
    this.#exchange = exchange
    this.#membership = membership
    membership.onChange((added) => {
      for (const { record } of added) {
        if (record.type !== 'revocation') continue
        for (const held of [this.#masters, this.#minions, this.seemOld]) held.delete(record.key)
      }
    })
  }

  /** Undefined unless that master may run jobs here. A relay names the masters in reach, and could name itself. */
  withMaster(master: Key): PairKeys | undefined {
    return this.#isPair(master, this.#membership.key) ? this.#keys(this.#masters, master, 'minion') : undefined
  }

  withMinion(minion: Key): PairKeys | undefined {
    return this.#isPair(this.#membership.key, minion) ? this.#keys(this.#minions, minion, 'master') : undefined
  }

  #isPair(master: Key, minion: Key): boolean {
    const site = this.#membership.grant(minion)?.site
    return site !== undefined && governs(this.#membership.grant(master), site)
  }

  #keys(held: Map<Key, PairKeys>, peer: Key, side: 'minion' | 'master'): PairKeys | undefined {
    const known = held.get(peer)
    if (known) return known
    try {
      const keys = this.#exchange(peer, side)
      held.set(peer, keys)
      return keys
    } catch {
      // A grant can name bytes that are no point of the curve. No host can hold that key.
      return undefined
    }
  }
}
