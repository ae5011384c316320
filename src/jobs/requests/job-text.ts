// A job, in the words that would have been typed for it.

import { legibleShellWord } from '../../base/shell-word.ts'
import { typedArguments } from '../../functions/bind.ts'
import type { Job } from '../../protocol/history.ts'
import type { Call, Target } from '../../protocol/job.ts'
import { textOf } from '../../protocol/returns.ts'

/** All that a search of jobs looks at: what a job's row shows, uncut. */
export function searchedText({ jid, calls, target, user, origin }: Job): string {
  const words = calls.flatMap((call) => [call.fun, ...call.words, ...typedWords(call)])
  // Both bare and quoted, so that a command is found as it ran, and as it was copied from the page.
  return [jid, ...words, ...calls.map(callText), targetText(target), user, origin ?? ''].join(' ')
}

/** A minion may submit arguments that cannot be read, and must not take the list of jobs down with them. */
function typedWords(call: Call): string[] {
  try {
    const [args, kwargs] = typedArguments(call)
    return [...args.map(textOf), ...[...kwargs].map(([key, value]) => `${textOf(key)}=${textOf(value)}`)]
  } catch {
    return ['(arguments that cannot be read)']
  }
}

export function callText(call: Call): string {
  return [call.fun, ...[...call.words, ...typedWords(call)].map(legibleShellWord)].join(' ')
}

export function targetText({ type, expression, site }: Target): string {
  return `${type === 'glob' || type === 'list' ? '' : `${type} `}${expression}${site ? ` in site ${site}` : ''}`
}
