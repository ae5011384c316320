// What the row of a job shows.

import { formatDuration } from '../../base/duration.ts'
import { callText, targetText } from '../../jobs/requests/job-text.ts'
import { formatAmount } from '../../protocol/amount.ts'
import type { JobView } from '../../protocol/control/views.ts'
import type { Rollout } from '../../protocol/job.ts'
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
    // A minion can put any `user` on a job that it asks for, so the minion is named too.
    user: job.origin ? `${job.user} from ${job.origin}` : job.user,
    steers: job.steers ?? 0,
    pausable: job.rollout !== null && !job.beyondSite,
    retryOf: job.retryOf ?? null,
    rollout: job.rollout && rolloutText(job.rollout),
  }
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
