// Keeps a masked secret, as a stored job, a result or an event has it, from being run as if it were the secret.
import { MusterError } from '../../base/errors.ts'
import type { Job } from '../../protocol/history.ts'
import type { Call } from '../../protocol/job.ts'
import { textsOf } from '../../secrets/readers.ts'
import { MASK } from '../../secrets/spans.ts'

/** A false returner. Release 0.1 ignores `masked`, but does not retry a job with a returner that it does not know. */
const BAR = 'none: the job has masked secrets, so only its upgraded issuer can retry it'

export function holdsMask(call: Call): boolean {
  return textsOf(call).some((text) => text.includes(MASK))
}

export function refuseMasks(calls: Call[]): void {
  const call = calls.find(holdsMask)
  if (!call) return
  throw new MusterError(
    'usage',
    `an argument of ${call.fun} holds ${MASK}, which a report or an event has in the place of a secret. Give the secret itself, or use: muster job retry`,
  )
}

/** Marks a job whose `calls` are the masked ones. */
export function asMasked(job: Job): Job {
  return { ...job, masked: true, returners: [...(job.returners ?? []), BAR] }
}

/** The returners that the job asked for. */
export function returnersOf({ returners = [] }: Job): string[] | undefined {
  const asked = returners.filter((name) => name !== BAR)
  return asked.length > 0 ? asked : undefined
}
