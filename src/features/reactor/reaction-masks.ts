// An event has a mask where its sender had a secret. A reaction that would use the mask as the secret fails instead.
import { MusterError } from '../../base/errors.ts'
import { textsIn } from '../../secrets/find.ts'
import { MASK } from '../../secrets/spans.ts'
import { spellingsOf } from '../../secrets/spellings.ts'
import type { Value } from '../../value/value.ts'

const SPELLINGS = [...spellingsOf(MASK)]
/** Functions that may be given a mask, since their arguments only end up in another event or a log. */
const ONLY_REPORTS = /^(?:event|log)\./
/** Filters that may remove a mask, since they only cut it out and derive nothing from it. */
const CUTTING_FILTER = /^(?:replace|regex_replace|truncate|first|last)$/

const showsMask = (text: string) => SPELLINGS.some((spelling) => text.includes(spelling))

function refusal(what: string): MusterError {
  return new MusterError(
    'usage',
    `${what} holds ${MASK}, which the event has in the place of a secret. Send the name of a pillar key instead, or pass the text on with: | string | replace('${MASK}', '***')`,
  )
}

export function refuseMaskedArguments(fun: string, given: Value): void {
  if (!ONLY_REPORTS.test(fun) && textsIn(given).some(showsMask)) throw refusal(`an argument of ${fun}`)
}

/** Refuses a filter that transforms a mask: its hash, say, would later pass for the hash of a secret. */
export function refuseDisguise(filter: string, before: string, after: string): void {
  if (showsMask(before) && !showsMask(after) && !CUTTING_FILTER.test(filter))
    throw refusal(`the text for the filter ${filter}`)
}
