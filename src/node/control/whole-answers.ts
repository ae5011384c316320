// Gives the caller who waits for a job what its reports mask. The key lasts as long as that wait, and only in memory.
import { inflateRawSync } from 'node:zlib'
import { decodeValue, encodeValue } from '../../core/codec.ts'
import type { TargetView } from '../../core/control.ts'
import { MusterError, messageOf } from '../../core/errors.ts'
import type { Row } from '../../core/history.ts'
import type { Call } from '../../core/job.ts'
import { limits } from '../../core/limits.ts'
import { str } from '../../core/python-text.ts'
import { readStatement } from '../../fleet/signing.ts'
import { readsSecrets, textsOf } from '../../secrets/readers.ts'
import { MASK } from '../../secrets/spans.ts'
import { oneTimeKey } from '../../states/seal.ts'

export type Reveal = (view: TargetView, row: Row) => TargetView

/** `whole` says that a function asks, which uses every return as data. */
export function withWholeAnswers(given: Call[], waits: boolean, whole = false): { calls: Call[]; reveal?: Reveal } {
  const calls = given.map(({ sealTo: _, ...call }) => call)
  const isWanted = (call: Call) => waits && (whole || readsSecrets(call))
  if (!calls.some(isWanted)) return { calls }
  const { key, unseal } = oneTimeKey()
  const reveal: Reveal = (view, row) => {
    const sealed = row.report ? readStatement('report', row.report).whole : undefined
    if (sealed === undefined) return view
    try {
      if (sealed === null) throw new Error(`it is past the limit of ${limits.resultMaxBytes} bytes`)
      const parts = decodeValue(inflateRawSync(unseal(sealed), { maxOutputLength: 4 * limits.frameMaxBytes }))
      const [value = null, ...secrets] = Array.isArray(parts) ? parts : []
      const { spooled: _, ...rest } = view
      return { ...rest, value: encodeValue(value), ...(whole && { secrets: secrets.map(str) }) }
    } catch (error) {
      // A return with masks in it must not pass for the real one.
      const reason = `the job ended ${view.outcome}, but its return can be shown only masked: ${messageOf(error)}`
      return { ...view, outcome: 'failed', reason }
    }
  }
  return { calls: calls.map((call) => (isWanted(call) ? { ...call, sealTo: key } : call)), reveal }
}

/** Arguments that were copied from a stored job would put the mask in the secret's place on every target. */
export function refuseMasks(calls: Call[]): void {
  const call = calls.find((each) => textsOf(each).some((text) => text.includes(MASK)))
  if (call)
    throw new MusterError(
      'usage',
      `an argument of ${call.fun} holds ${MASK}. Put the secret in its place, or use: muster job retry`,
    )
}
