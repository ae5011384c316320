import { limits } from '../../base/limits.ts'
import { isFleetMaster } from '../../fleet/authority.ts'
import type { Grains } from '../../inventory/grains.ts'
import { permitsOf } from '../../jobs/master/peer-rules.ts'
import { LazyCandidate } from '../../jobs/master/selection.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { MineEntry } from '../../protocol/statements.ts'
import { mineOptions } from './options.ts'
import { admitsAny } from './query.ts'

type Services = Pick<AgentContext, 'membership' | 'settings'>

type Terms = Pick<MineEntry, 'name' | 'allow'>

interface Site {
  readers: LazyCandidate[]
  /** Cached by name and `allow_tgt`, since most minions use the same ones. */
  verdicts: Map<string, Terms & { isRead: boolean }>
  hasForgotten: boolean
}

/** Which entries of the mine some host of a site may read, under `allow_tgt` and this master's `mine_get`. */
export class MineReaders {
  readonly #host: Services
  readonly #grains: Grains
  readonly #sites = new Map<string, Site>()

  constructor(host: Services, grains: Grains) {
    this.#host = host
    this.#grains = grains
  }

  readableIn(name: string, entries: MineEntry[]): MineEntry[] {
    const site = this.#sites.get(name) ?? { readers: this.#readersIn(name), verdicts: new Map(), hasForgotten: false }
    this.#sites.set(name, site)
    return entries.filter(({ name, allow }) => {
      const key = JSON.stringify([name, allow])
      const verdict = site.verdicts.get(key) ?? { name, allow, isRead: this.#isRead({ name, allow }, site) }
      if (site.verdicts.size >= limits.mineVerdictsMax) {
        site.verdicts.clear()
        site.hasForgotten = true
      }
      site.verdicts.set(key, verdict)
      return verdict.isRead
    })
  }

  /** Call when hosts, their grains or the config have changed. True if what the site may read has changed. */
  review(name: string): boolean {
    const site = this.#sites.get(name)
    if (!site) return false
    let hasChanged = site.hasForgotten
    site.hasForgotten = false
    site.readers = this.#readersIn(name)
    for (const verdict of site.verdicts.values()) {
      const isRead = this.#isRead(verdict, site)
      hasChanged ||= isRead !== verdict.isRead
      verdict.isRead = isRead
    }
    return hasChanged
  }

  #readersIn(site: string): LazyCandidate[] {
    return [...this.#host.membership.roster.members()]
      .filter((grant) => grant.site === site && !isFleetMaster(grant) && grant.roles.some((role) => role !== 'relay'))
      .map((grant) => new LazyCandidate(grant, this.#grains))
  }

  #isRead({ name, allow }: Terms, { readers }: Site): boolean {
    const { nodegroups } = this.#host.settings
    const rules = mineOptions.of(this.#host.settings).readers
    try {
      const asking = rules
        ? readers.filter(({ id }) => permitsOf(rules, id).some(({ pattern }) => pattern.test(name)))
        : readers
      return allow ? admitsAny(allow, asking, nodegroups) : asking.length > 0
    } catch {
      // A regular expression that times out allows nothing.
      return false
    }
  }
}
