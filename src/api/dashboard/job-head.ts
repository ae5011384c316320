// A job, in the words that would have been typed for it.
import { quote } from 'shlex'
import { formatDuration } from '../../base/duration.ts'
import { typedArguments } from '../../functions/bind.ts'
import { formatAmount } from '../../protocol/amount.ts'
import type { JobView } from '../../protocol/control/control.ts'
import type { Job } from '../../protocol/history.ts'
import type { Call, Rollout, Target } from '../../protocol/job.ts'
import { textOf } from '../../protocol/returns.ts'
import type { JobHead } from './wire.ts'

const SHOWN_CHARS = { brief: 120, full: 4000 }

export function jobHead(job: JobView, length: keyof typeof SHOWN_CHARS): JobHead {
  const { jid, issuer, submittedAtMs, state, targetCount, counts } = job
  const cut = (text: string): string =>
    text.length > SHOWN_CHARS[length] ? `${text.slice(0, SHOWN_CHARS[length])}…` : text
  return {
    ...{ jid, issuer, submittedAtMs, state, targetCount, counts },
    command: cut(job.calls.map(callText).join(', ')),
    target: cut(targetText(job.target)),
    // The user of a job that a minion asked for is only that minion's word.
    user: job.origin ? `${job.user} from ${job.origin}` : job.user,
    steers: job.steers ?? 0,
    pausable: job.rollout !== null && !job.beyondSite,
    retryOf: job.retryOf ?? null,
    rollout: job.rollout && rolloutText(job.rollout),
  }
}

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

function callText(call: Call): string {
  return [call.fun, ...[...call.words, ...typedWords(call)].map(shellWord)].join(' ')
}

/** Double quotes read better around a word that has single ones, wherever a shell would read them the same. */
export function shellWord(word: string): string {
  return word.includes("'") && !/["$`\\!]/.test(word) ? `"${word}"` : quote(word)
}

function targetText({ type, expression, site }: Target): string {
  return `${type === 'glob' || type === 'list' ? '' : `${type} `}${expression}${site ? ` in site ${site}` : ''}`
}

export function rolloutText({ window, siteWindow, waitMs, canary, maxFail }: Rollout): string {
  const parts = [
    canary > 0 && `${canary} first`,
    window && `${formatAmount(window)} at a time`,
    siteWindow && `${formatAmount(siteWindow)} at a time in each site`,
    waitMs > 0 && `${formatDuration(waitMs)} between hosts`,
    maxFail && `stops past ${formatAmount(maxFail)} failed`,
  ]
  return `rollout: ${parts.filter(Boolean).join(', ')}`
}
