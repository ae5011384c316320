// Which entries of the mine a reader gets.
import { MusterError } from '../../base/errors.ts'
import { inIdOrder } from '../../base/order.ts'
import { compileTarget, type TargetCandidate } from '../../fleet/targeting.ts'
import type { Target } from '../../protocol/job.ts'
import type { MineEntry } from '../../protocol/statements.ts'

export interface MineQuery {
  target: Target
  names: string[]
  reader: TargetCandidate
  nodegroups: ReadonlyMap<string, string>
}

export interface Holder {
  minion: TargetCandidate
  entries: MineEntry[]
}

export type Finding = [id: string, name: string, value: Uint8Array]

/** The target is tested only on minions with an entry that the reader may see, so it reveals nothing of the others. */
export function queryMine({ target, names, reader, nodegroups }: MineQuery, holders: Holder[]): Finding[] {
  const matcher = compileTarget(target, nodegroups)
  if (matcher.usesPillar) {
    throw new MusterError(
      'usage',
      "the mine cannot be searched by pillar, as that would reveal other minions' pillar. Use ids, grains or a nodegroup.",
    )
  }
  const verdicts = new Map<string, boolean>()
  const isAllowed = ({ allow }: MineEntry): boolean => {
    if (!allow) return true
    const key = `${allow.type} ${allow.expression}`
    const verdict = verdicts.get(key) ?? admitsAny(allow, [reader], nodegroups)
    verdicts.set(key, verdict)
    return verdict
  }
  const shown = new Map<TargetCandidate, MineEntry[]>()
  for (const { minion, entries } of holders) {
    const wanted = entries.filter((entry) => names.includes(entry.name) && isAllowed(entry))
    if (wanted.length > 0) shown.set(minion, wanted)
  }
  return matcher
    .select(shown.keys())
    .sort(inIdOrder)
    .flatMap((minion) => (shown.get(minion) ?? []).map(({ name, value }): Finding => [minion.id, name, value]))
}

/** An `allow_tgt` that cannot be evaluated admits no one, and does not fail the query for other entries. */
export function admitsAny(allow: Target, readers: TargetCandidate[], nodegroups: MineQuery['nodegroups']): boolean {
  try {
    const matcher = compileTarget(allow, nodegroups)
    return !matcher.usesPillar && matcher.select(readers).length > 0
  } catch {
    return false
  }
}
