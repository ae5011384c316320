// Whether a target matches the host of a session.

import { compileTarget } from '../fleet/targeting.ts'
import type { FunctionContext } from '../modules/context.ts'
import type { Target } from '../protocol/job.ts'
import { str } from '../value/python-text.ts'
import type { Dict } from '../value/value.ts'

export interface HostTarget {
  type: Target['type']
  expression: string
  delimiter: string
  /** The id to match, in place of the host's own. */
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
