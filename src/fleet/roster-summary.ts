// How two nodes find the records that one of them lacks, without listing all.
import type { VerifiedRecord } from './roster.ts'

const BUCKETS = 256
const SUM_BYTES = 8

function bucketOf(held: VerifiedRecord): number {
  return Buffer.from(held.digest.slice(0, 2), 'base64url').readUInt8(0)
}

/** For each bucket, the exclusive or of its records' digests. */
export function summarise(records: Iterable<VerifiedRecord>): Uint8Array {
  const sums = Buffer.alloc(BUCKETS * SUM_BYTES)
  for (const held of records) {
    const bytes = Buffer.from(held.digest, 'base64url')
    const at = bytes.readUInt8(0) * SUM_BYTES
    sums.writeBigUInt64BE(sums.readBigUInt64BE(at) ^ bytes.readBigUInt64BE(1), at)
  }
  return sums
}

export function differingBuckets(ours: Uint8Array, theirs: Uint8Array): number[] {
  const buckets = new Set<number>()
  for (let at = 0; at < ours.length; at++) if (ours[at] !== theirs[at]) buckets.add(Math.floor(at / SUM_BYTES))
  return [...buckets]
}

export function inBuckets(records: Iterable<VerifiedRecord>, buckets: number[]): VerifiedRecord[] {
  const wanted = new Set(buckets)
  return wanted.size === 0 ? [] : [...records].filter((held) => wanted.has(bucketOf(held)))
}
