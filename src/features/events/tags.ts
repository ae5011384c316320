// The tags that are reserved for muster, so that whoever reads or reacts to one can trust who fired it.
import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'

const RESERVED = /^(salt\/(job|run|wheel|auth|key|minion|presence|syndic|netapi)\b|muster\/|minion_start$|\d{20}$)/
/** Tags that contain their sender's id, which the group captures. */
const NAMING = /^salt\/(?:beacon|state_result\/[^/]*)\/([^/]*)/

/** Throws unless the tag may be fired by this minion, or by an operator if `minion` is null. */
export function requireTag(tag: string, minion: string | null): void {
  const fault = faultOfTag(tag, minion)
  if (fault) throw new MusterError('usage', `${fault}.`)
}

function faultOfTag(tag: string, minion: string | null): string | null {
  if (tag === '' || tag.length > limits.eventTagMaxChars || /\p{Cc}/u.test(tag))
    return `a tag is one line of 1 to ${limits.eventTagMaxChars} characters`
  if (RESERVED.test(tag)) return `the tag ${tag} is one of muster's own. Choose another, such as myapp/deployed`
  const named = NAMING.exec(tag)?.[1]
  return minion === null || named === undefined || named === minion ? null : `the tag ${tag} names another minion`
}
