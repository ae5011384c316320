// Matches a target that reads the pillar. Each pillar is compiled, tested and dropped, so none is kept anywhere.

import { setImmediate } from 'node:timers/promises'
import { formatDuration } from '../../base/duration.ts'
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { Matcher, TargetCandidate } from '../../fleet/targeting.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { Grant } from '../../protocol/records.ts'
import { pillarFiles } from './compile-for.ts'
import { PillarFault } from './compiler.ts'
import { pillarOf } from './serve.ts'
import { shareTexts } from './texts.ts'

type Services = Pick<MasterContext, 'bulk' | 'log' | 'membership' | 'parts' | 'serve' | 'settings'>

/** A fault in a shared file fails every pillar, so matching stops after this many. */
const FAULTS_NAMED = 10

/** The ids that match. Throws if a deciding pillar does not compile, since its minion may or may not be a target. */
export async function matchByPillar(
  host: Services,
  matcher: Matcher,
  candidates: (TargetCandidate & { grant: Grant })[],
  signal: AbortSignal,
) {
  const undecided = new Set(matcher.undecided(candidates))
  const matched = new Set(matcher.select(candidates.filter((each) => !undecided.has(each))).map(({ id }) => id))
  const files = pillarFiles(host, await host.bulk?.revisions?.newest(signal))
  shareTexts(files)
  const timeUp = AbortSignal.timeout(limits.pillarTargetMaxMs)
  const over = new AbortController()
  const stop = AbortSignal.any([signal, timeUp, over.signal])
  const faults = new Map<string, string>()
  const queue = undecided.values()

  async function work(): Promise<void> {
    for (const { grant, id, site, grains } of queue) {
      // With cached files a compile does no I/O, and would starve the master's other work.
      await setImmediate()
      try {
        const pillar = await pillarOf(host, grant, { id, grains, pillarenv: null }, files, stop)
        if (matcher.select([{ id, site, grains, pillar }]).length > 0) matched.add(id)
      } catch (error) {
        if (stop.aborted) return
        if (!(error instanceof PillarFault)) throw error
        if (faults.set(id, error.message).size >= FAULTS_NAMED) over.abort()
      }
    }
  }
  // Half of the compile slots stay free for the minions that are running states.
  await Promise.all(Array.from({ length: limits.pillarCompilesMax / 2 }, work)).finally(() => over.abort())

  signal.throwIfAborted()
  if (faults.size > 0) throw undecidable(faults)
  if (!timeUp.aborted) return matched
  throw new MusterError(
    'unavailable',
    `compiling the pillars of ${undecided.size} minions took over ${formatDuration(limits.pillarTargetMaxMs)}, so nothing was sent. Narrow the target, as in -C 'web* and I@role:front'.`,
  )
}

function undecidable(faults: Map<string, string>): MusterError {
  const ids = [...faults.keys()].sort()
  const [where] = [...faults.values()].filter(Boolean)
  const who = ids.join(', ') + (ids.length >= FAULTS_NAMED ? ' and maybe others' : '')
  return new MusterError(
    'unavailable',
    `the target cannot be matched, so nothing was sent: the pillar of ${who} does not compile${where ? ` (${where})` : ''}. For the cause: muster run pillar.show_pillar ${ids[0]}. Or leave them out: -C '... and not L@${ids.join()}'`,
  )
}
