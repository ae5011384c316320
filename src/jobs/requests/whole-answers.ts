// Unmasks a job's returns for the caller who waits for it. The key for that is never stored.
import { inflateRawSync } from 'node:zlib'
import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import { readStatement } from '../../fleet/signing.ts'
import { oneTimeKey, type Sealed } from '../../net/sealing/one-time.ts'
import type { FleetRequestOf } from '../../protocol/control/fleet-requests.ts'
import type { TargetView } from '../../protocol/control/views.ts'
import type { Row } from '../../protocol/history.ts'
import type { Call } from '../../protocol/job.ts'
import { readsSecrets } from '../../secrets/readers.ts'
import { decodeValue, encodeValue } from '../../value/codec.ts'
import { str } from '../../value/python-text.ts'

export type Reveal = (view: TargetView, row: Row) => TargetView

type Asker = Pick<FleetRequestOf<'exec'>, 'whole' | 'answerKey'>

export function withWholeAnswers(
  given: Call[],
  waits: boolean,
  { whole, answerKey }: Asker,
): { calls: Call[]; reveal?: Reveal } {
  const calls = given.map(({ sealTo: _, ...call }) => call)
  const isWanted = (call: Call) => (waits || answerKey !== undefined) && (whole || readsSecrets(call))
  if (!calls.some(isWanted)) return { calls }
  const { key, unseal } = oneTimeKey(answerKey)
  return {
    calls: calls.map((call) => (isWanted(call) ? { ...call, sealTo: key } : call)),
    reveal: revealing(unseal, whole === true, (view, error) => failed(view, messageOf(error))),
  }
}

/** Unmasks returns for a watcher with the job's `answerKey`. With another key, they stay masked. */
export function ownAnswers(calls: Call[], answerKey: string | undefined): Reveal | undefined {
  if (answerKey === undefined || !calls.some(readsSecrets)) return undefined
  return revealing(oneTimeKey(answerKey).unseal, false, (view) => view)
}

/** A return with masks in it must not pass for the real one, and a template does not look at the outcome. */
function failed({ spooled: _, ...view }: TargetView, cause: string): TargetView {
  const reason = `the job ended ${view.outcome}, but its return can be shown only masked: ${cause}`
  return { ...view, outcome: 'failed', reason, value: null }
}

function revealing(
  unseal: (sealed: Sealed) => Uint8Array,
  namesSecrets: boolean,
  otherwise: (view: TargetView, error: unknown) => TargetView,
): Reveal {
  return (view, row) => {
    const sealed = row.report ? readStatement('report', row.report).whole : undefined
    if (sealed === undefined) return view
    if (sealed === null) return failed(view, `it is past the limit of ${limits.resultMaxBytes} bytes`)
    try {
      const parts = decodeValue(inflateRawSync(unseal(sealed), { maxOutputLength: 4 * limits.frameMaxBytes }))
      const [value = null, ...secrets] = Array.isArray(parts) ? parts : []
      const { spooled: _, ...rest } = view
      return { ...rest, value: encodeValue(value), ...(namesSecrets && { secrets: secrets.map(str) }) }
    } catch (error) {
      return otherwise(view, error)
    }
  }
}
