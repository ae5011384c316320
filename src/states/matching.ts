// Whether a target matches the host of a session.
import { TARGET_TYPES } from '../core/job.ts'
import { str } from '../core/python-text.ts'
import type { Dict } from '../core/value.ts'
import { compileTarget } from '../fleet/targeting.ts'
import type { FunctionContext } from '../modules/context.ts'

/** A job cannot be aimed by pillar, but a host can ask whether its own matches. */
export const MATCH_TYPES = [...TARGET_TYPES, 'pillar', 'pillar_pcre'] as const

export interface HostTarget {
  type: (typeof MATCH_TYPES)[number]
  expression: string
  delimiter: string
  /** In place of the host's own. */
  id?: string
}

/** `pillar` is asked for only if the target reads it. */
export async function matchesHost(
  target: HostTarget,
  context: FunctionContext,
  pillar: () => Promise<Dict>,
): Promise<boolean> {
  const matcher = compileTarget({ ...target, site: null }, context.settings.nodegroups)
  const grains = await context.grains()
  const host = { id: target.id ?? context.settings.id, site: str(grains.get('site') ?? ''), grains }
  return matcher.select([{ ...host, pillar: matcher.usesPillar ? await pillar() : undefined }]).length > 0
}
