import { dict, oneOf, text } from '../../functions/params.ts'
import { declare, type FunctionContext } from '../../modules/context.ts'
import { targetParam } from '../../modules/shared/ask-fleet.ts'
import { TARGET_TYPES } from '../../protocol/job.ts'
import { str } from '../../value/python-text.ts'
import { isDict } from '../../value/value.ts'
import { type HostTarget, matchesHost } from '../matching.ts'
import { merged } from '../merge.ts'
import { sessionFor } from '../open-session.ts'

function matches(target: HostTarget, context: FunctionContext): Promise<boolean> {
  return matchesHost(target, context, async () => (await sessionFor(context)).pillar)
}

const matcher = (type: HostTarget['type']) =>
  declare({
    name: `match.${type}`,
    help: `Return whether a ${type} target matches this host.`,
    params: { tgt: targetParam(), minion_id: text().optional(), delimiter: text().default(':') },
    run: ({ tgt, minion_id, delimiter }, context) =>
      matches({ type, expression: tgt, delimiter, id: minion_id }, context),
  })

export const compound = matcher('compound')
export const glob = matcher('glob')
export const pcre = matcher('pcre')
export const list = matcher('list')
export const grain = matcher('grain')
export const grainPcre = matcher('grain_pcre')
export const pillar = matcher('pillar')
export const pillarPcre = matcher('pillar_pcre')
export const ipcidr = matcher('ipcidr')

export const filterBy = declare({
  name: 'match.filter_by',
  help: 'Pick the first entry of a dict whose key, a target, matches this host.',
  params: {
    lookup: dict(),
    tgt_type: oneOf(...TARGET_TYPES).default('compound'),
    minion_id: text().optional(),
    merge: dict().optional(),
    default: text().default('default'),
  },
  async run({ lookup, tgt_type: type, minion_id: id, merge, default: fallback }, context) {
    for (const [key, value] of lookup) {
      if (await matches({ type, expression: str(key), delimiter: ':', id }, context))
        return merge && isDict(value) ? merged(value, merge) : value
    }
    return lookup.get(fallback)
  },
})
