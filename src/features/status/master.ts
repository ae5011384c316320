import { sleep } from '../../base/clock.ts'
import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { isFleetMaster } from '../../fleet/authority.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Router, Sender } from '../../net/hub/router.ts'
import type { PayloadOf } from '../../protocol/messages.ts'
import type { Key } from '../../protocol/names.ts'
import type { Setup } from '../../protocol/setup.ts'
import type { ConfigDigests } from './config-digests.ts'

type Services = Pick<AgentContext, 'bulk' | 'clock' | 'log' | 'membership' | 'nonce' | 'settings'>

/** A setting or an environment that differs, and the files in which it does, if they are known. */
interface Difference {
  name: string
  paths: string[]
}

interface Comparison {
  startedMs: number
  /** Resolves when the comparison has ended or failed. */
  done: Promise<void>
  isDone: boolean
  /** The result of the last comparison that completed. */
  differences: Difference[]
}

/** How long `status` waits for a comparison. One that takes longer shows in a later status. */
const STATUS_WAIT_MS = 3000
const FRESH_MS = 1000
const ANSWER_MAX_MS = 60_000
const PATHS_SHOWN = 3

/**
 * Compares this master's roots and rules with the others', when `status` is asked. A digest can be used to guess a
 * secret, so it passes only through masters of the whole fleet, and to one. A site master is told only what differs.
 */
export class ConfigDriftDetector {
  readonly #host: Services
  readonly #router: Router
  readonly #comparisons = new Map<Key, Comparison>()
  /** By site master: the names of the differences that it was last told. */
  readonly #verdicts = new Map<Key, { atMs: number; names: Promise<string[]> }>()
  /** By the master that was asked, and the question's id. */
  readonly #awaited = new Map<string, (answer: PayloadOf<'setup'> | null) => void>()
  #own: Promise<ConfigDigests> | undefined

  constructor(host: Services, router: Router) {
    this.#host = host
    this.#router = router
    router.on('setup-wanted', (question, sender) => {
      if (this.#isPrivate(sender.path)) this.#answer(question, sender).catch((error) => this.#log(error))
    })
    // A change of routes may have lost a question or its answer, so give up. The next status asks again.
    router.onRoutes(() => {
      for (const settle of this.#awaited.values()) settle(null)
    })
    router.on('setup', (answer, { node, path }) => {
      if (this.#isPrivate(path)) this.#awaited.get(node + answer.id)?.(answer)
    })
  }

  async differences(): Promise<string[]> {
    const { membership, clock } = this.#host
    if (!membership.self) return []
    const others = membership.roster.masters().filter(({ key }) => this.#canCompare(key))
    return (
      await Promise.all(
        others.map(async ({ key, id }) => {
          const comparison = this.#compare(key)
          await Promise.race([comparison.done, sleep(clock, comparison.startedMs + STATUS_WAIT_MS - clock.now())])
          const parts = comparison.differences.map(describe)
          return parts.length > 0 ? [`master ${id} differs from this one in ${parts.join('; ')}`] : []
        }),
      )
    ).flat()
  }

  #isFleetMaster(key: Key): boolean {
    return isFleetMaster(this.#host.membership.grant(key))
  }

  #isPrivate(path: Key[]): boolean {
    return path.slice(1, -1).every((node) => this.#isFleetMaster(node))
  }

  #canCompare(other: Key): boolean {
    const { key } = this.#host.membership
    const path = this.#router.routes.get(other)?.path
    const answers = this.#router.topology.advert(other)?.answers?.includes('setup-wanted')
    const hasJudge = this.#isFleetMaster(key) || this.#isFleetMaster(other)
    return other !== key && hasJudge && answers === true && path !== undefined && this.#isPrivate(path)
  }

  async #answer({ id, detail }: PayloadOf<'setup-wanted'>, sender: Sender): Promise<void> {
    if (this.#isFleetMaster(sender.node))
      this.#router.reply(sender, { type: 'setup', id, setup: await this.#readOwn(detail), differing: [] })
    else if (this.#isFleetMaster(this.#host.membership.key))
      this.#router.reply(sender, { type: 'setup', id, setup: null, differing: await this.#verdict(sender.node) })
  }

  /** Rate-limited, since each answer tells a site master whether one guess at a whole tree was right. */
  #verdict(master: Key): Promise<string[]> {
    const nowMs = this.#host.clock.now()
    const last = this.#verdicts.get(master)
    if (last && nowMs - last.atMs < limits.siteComparisonMinMs) return last.names
    const comparison = this.#compare(master)
    const names = comparison.done.then(() => comparison.differences.map(({ name }) => name))
    this.#verdicts.set(master, { atMs: nowMs, names })
    return names
  }

  #compare(master: Key): Comparison {
    const startedMs = this.#host.clock.now()
    const last = this.#comparisons.get(master)
    if (last && (!last.isDone || startedMs - last.startedMs < FRESH_MS)) return last
    const comparison: Comparison = {
      startedMs,
      isDone: false,
      differences: last?.differences ?? [],
      done: this.#differences(master)
        .then((differences) => {
          comparison.differences = differences
        })
        .catch((error) => this.#log(error))
        .finally(() => {
          comparison.isDone = true
        }),
    }
    this.#comparisons.set(master, comparison)
    return comparison
  }

  async #differences(master: Key): Promise<Difference[]> {
    if (!this.#isFleetMaster(this.#host.membership.key))
      return (await this.#ask(master, [])).differing.map((name) => ({ name, paths: [] }))
    const both = (detail: string[]) =>
      Promise.all([this.#readOwn(detail), this.#ask(master, detail).then(({ setup }) => setup)])
    const [own, theirs] = await both([])
    // Skip a setting that only one release compares. An environment (`name:env`) that one side lacks is empty there.
    const isComparable = (name: string) =>
      name.includes(':') || [own, theirs].every((setup) => setup?.parts.some(([each]) => each === name))
    const names = unlike(own.parts, theirs?.parts ?? []).filter(isComparable)
    const trees = names.filter((name) => name.includes(':'))
    const [ownFiles, theirFiles] = (trees.length > 0 ? await both(trees) : []).map((setup) => new Map(setup?.files))
    return names.map((name) => {
      const [here, there] = [ownFiles?.get(name), theirFiles?.get(name)]
      return { name, paths: here && there ? unlike(here, there) : [] }
    })
  }

  #ask(master: Key, detail: string[]): Promise<PayloadOf<'setup'>> {
    const id = this.#host.nonce()
    return new Promise<PayloadOf<'setup'>>((resolve, reject) => {
      const settle = (answer: PayloadOf<'setup'> | null): void => {
        cancel()
        if (answer) resolve(answer)
        else reject(new Error('it did not answer'))
      }
      const cancel = this.#host.clock.after(ANSWER_MAX_MS, () => settle(null))
      this.#awaited.set(master + id, settle)
      if (this.#canCompare(master)) this.#router.send(master, { type: 'setup-wanted', id, detail })
      else settle(null)
    }).finally(() => this.#awaited.delete(master + id))
  }

  async #readOwn(detail: string[]): Promise<Setup> {
    // The simulation has no real files, and so no roots.
    if (!this.#host.bulk) return { parts: [], files: [] }
    this.#own ??= import('./config-digests.ts').then(({ ConfigDigests }) => new ConfigDigests(this.#host))
    return (await this.#own).read(detail)
  }

  #log(error: unknown): void {
    this.#host.log.debug({ cause: messageOf(error) }, 'cannot compare roots and rules with another master')
  }
}

/** The names that only one list has, or that have different digests. */
function unlike(first: [string, string][], second: [string, string][]): string[] {
  const [a, b] = [new Map(first), new Map(second)]
  return [...new Set([...a.keys(), ...b.keys()])].filter((name) => a.get(name) !== b.get(name)).sort()
}

function describe({ name, paths }: Difference): string {
  const more = paths.length > PATHS_SHOWN ? ` and ${paths.length - PATHS_SHOWN} more` : ''
  return paths.length > 0 ? `${name} (${paths.slice(0, PATHS_SHOWN).join(', ')}${more})` : name
}

export const open = (master: MasterContext): object[] => [new ConfigDriftDetector(master, master.hub.router)]
