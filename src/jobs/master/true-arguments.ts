// A job is stored and shared with its secrets masked. Its issuer alone keeps the true arguments, encrypted, to send them.
import { createCipheriv, createDecipheriv } from 'node:crypto'
import * as v from 'valibot'
import { MusterError } from '../../base/errors.ts'
import { sha256 } from '../../fleet/keys.ts'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Job, Progress } from '../../protocol/history.ts'
import { Call } from '../../protocol/job.ts'
import { hasArguments, maskCall } from '../../secrets/arguments.ts'
import { Masker } from '../../secrets/masker.ts'
import { fleetMemory } from '../../secrets/memory.ts'
import type { Write } from '../../store/disk.ts'
import { decode, encode } from '../../value/codec.ts'
import { asMasked, holdsMask } from './masked-jobs.ts'

type Services = Pick<AgentContext, 'identity' | 'membership' | 'random' | 'settings' | 'tables'>

const CIPHER = 'aes-256-gcm'
const NONCE_BYTES = 12
const TAG_BYTES = 16

export interface SplitJob {
  /** The job as it is stored, with secrets masked. */
  job: Job
  /** The calls as they are sent, with their secrets. */
  calls: Call[]
  writes: Write[]
}

/** The key is a digest of a signature: Ed25519 signs a text the same way each time, and no one is shown this one. */
const keyOf = ({ identity }: Services) => sha256(identity.sign(Buffer.from('muster/1 key of stored arguments')))

export function splitSecrets(host: Services, job: Job): SplitJob {
  if (!job.calls.some((call) => hasArguments(call) || call.sealTo)) return { job, calls: job.calls, writes: [] }
  const masker = new Masker(host.settings.states.secretKeys, fleetMemory(host.settings))
  const scanned = job.calls.map((call) => ({ call, ...maskCall(call, masker) }))
  const stored = { ...job, calls: scanned.map(({ shown }) => shown) }
  if (scanned.every(({ secrets }) => secrets.length === 0)) return { job: stored, calls: job.calls, writes: [] }

  const calls = scanned.map(({ call, secrets }) => ({ ...call, secrets }))
  const nonce = host.random(NONCE_BYTES)
  const cipher = createCipheriv(CIPHER, keyOf(host), nonce).setAAD(Buffer.from(job.jid))
  const plain = encode(calls.map(({ sealTo: _, ...call }) => call))
  const sealed = Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()])
  return { job: asMasked(stored), calls, writes: [host.tables.arguments.put(job.jid, sealed)] }
}

/** A job's calls with their secrets. For a masked job, undefined on any master but the issuer, and once deleted. */
export async function trueCalls(host: Services, job: Job): Promise<Call[] | undefined> {
  if (!job.masked) return job.calls
  const sealed = await host.tables.arguments.get(job.jid)
  if (!sealed) return undefined
  try {
    const decipher = createDecipheriv(CIPHER, keyOf(host), sealed.subarray(0, NONCE_BYTES), {
      authTagLength: TAG_BYTES,
    })
    decipher.setAAD(Buffer.from(job.jid)).setAuthTag(sealed.subarray(-TAG_BYTES))
    const plain = Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()])
    return v.parse(v.array(Call), decode(plain))
  } catch {
    return undefined
  }
}

/** The job with its true arguments, for a retry. */
export async function unmaskedJob(host: Services, job: Job): Promise<Job> {
  const calls = await trueCalls(host, job)
  // A copy that a master of release 0.1 stored has lost its `masked`.
  if (calls && !calls.some(holdsMask)) return { ...job, calls }
  const advice = job.scheduled
    ? `which only the schedule of ${job.origin} holds. To run it again: muster ${job.origin} schedule.run_job ${job.scheduled.name}`
    : job.issuer === host.membership.key
      ? 'which are no longer kept. Submit it anew.'
      : `which only master ${job.issuerId} holds. Retry it there, or submit it anew.`
  throw new MusterError('unavailable', `the arguments of job ${job.jid} have secrets, ${advice}`)
}

/** Deletes the true arguments of a job that is ok on every target, as nothing is left to send or to retry. */
export function spentArguments({ tables }: Services, job: Job, progress: Progress | null): Write[] {
  if (!job.masked || !progress || progress.open) return []
  const isAllOk = Object.entries(progress.counts).every(([outcome, count]) => outcome === 'ok' || count === 0)
  return isAllOk ? [tables.arguments.delete(job.jid)] : []
}
