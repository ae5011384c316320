import { deflateRawSync } from 'node:zlib'
import { limits } from '../../base/limits.ts'
import type { Execution } from '../../functions/executor.ts'
import { seal } from '../../net/sealing/one-time.ts'
import type { Call } from '../../protocol/job.ts'
import type { Report } from '../../protocol/statements.ts'
import { encodeValue } from '../../value/codec.ts'

/** Adds the return with its secrets to a report, sealed to the key that the issuer holds while the caller waits. */
export function withWholeAnswer(report: Report, calls: Call[], whole: Execution['whole']): Report {
  const key = calls.find(({ sealTo }) => sealTo)?.sealTo
  if (!key || (report.outcome !== 'ok' && report.outcome !== 'failed')) return report
  if (!whole) return { ...report, whole: null }
  const bytes = encodeValue([whole.value, ...new Set(whole.secrets)])
  const room = limits.resultMaxBytes - (report.value?.length ?? 0)
  // Compressed size leaks something of the content, so only a return that would not fit is compressed.
  const packed = deflateRawSync(bytes, { level: bytes.length < room - 4096 ? 0 : 6 })
  if (packed.length > limits.resultMaxBytes) return { ...report, whole: null }
  const value = packed.length > room ? encodeValue('[muster: this return was too large to keep]') : report.value
  try {
    return { ...report, value, whole: seal(packed, key) }
  } catch {
    // The key is no point of the curve, so no caller waits with its other half.
    return report
  }
}
