// The key with which a master seals a job for a whole site, so that the job stays one publication.

import { deriveKey, KEY_BYTES } from '../../fleet/sealing.ts'
import type { Key } from '../../protocol/names.ts'
import type { SiteKey } from '../../protocol/statements.ts'
import type { AgentContext } from '../agent-context.ts'

type Services = Pick<AgentContext, 'membership' | 'nonce' | 'random'>

interface Series {
  current: SiteKey
  /** Every minion that was given a key of this series. */
  holders: Set<Key>
  /** Whether the current key has sealed anything. */
  used: boolean
  /** Whether the holders have been compared with the roster since it last changed. */
  checked: boolean
}

/** A later key of a series follows from an earlier one, but not the reverse. */
export function advance(siteKey: SiteKey, step: number): SiteKey {
  let { key } = siteKey
  for (let at = siteKey.step; at < step; at++) key = deriveKey(key, 'next')
  return { series: siteKey.series, step, key }
}

function admit(series: Series, minion: Key): void {
  if (series.used && !series.holders.has(minion)) {
    series.current = advance(series.current, series.current.step + 1)
    series.used = false
  }
  series.holders.add(minion)
}

/**
 * A master's keys for its sites, in memory only. A newcomer moves the series on a step, so it cannot read earlier jobs.
 * A holder that leaves ends the series, so it cannot read later ones.
 */
export class SiteKeys {
  readonly #host: Services
  readonly #series = new Map<string, Series>()

  constructor(host: Services) {
    this.#host = host
    host.membership.onChange(() => {
      for (const series of this.#series.values()) series.checked = false
    })
  }

  /** The site's current key, for a minion to hold. Undefined for a host that is no minion. */
  handTo(minion: Key): SiteKey | undefined {
    const site = this.#siteOf(minion)
    if (site === undefined) return undefined
    // Holders that have left are looked for only in `forSealing`, so that enrolling a fleet is not quadratic.
    const series = this.#series.get(site) ?? this.#begin(site)
    admit(series, minion)
    return series.current
  }

  forSealing(site: string): SiteKey {
    const known = this.#series.get(site)
    const isSound = known && (known.checked || [...known.holders].every((key) => this.#siteOf(key) === site))
    const series = isSound ? known : this.#begin(site)
    series.checked = true
    const { roster } = this.#host.membership
    // All the site's minions become holders now, so that one which asks later still gets a key that opens this job.
    if (series.holders.size < roster.minionCount(site))
      for (const { key } of roster.members()) if (this.#siteOf(key) === site) admit(series, key)
    series.used = true
    return series.current
  }

  #begin(site: string): Series {
    const current = { series: this.#host.nonce(), step: 0, key: this.#host.random(KEY_BYTES) }
    const series = { current, holders: new Set<Key>(), used: false, checked: true }
    this.#series.set(site, series)
    return series
  }

  #siteOf(key: Key): string | undefined {
    const grant = this.#host.membership.grant(key)
    return grant?.roles.includes('minion') ? grant.site : undefined
  }
}
