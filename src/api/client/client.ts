// The typed client, over either transport.
import { MusterError } from '../../base/errors.ts'
import { isFinal } from '../../protocol/outcome.ts'
import type { Client, Job, JobRequest, RetryOptions, TargetOutcome, Waiting } from './interface.ts'

export interface Transport {
  /** Null if nothing matched. */
  submit(request: JobRequest): Promise<{ jid: string; minions: string[] } | null>
  /** Throws unless it has reached the job's end. */
  changes<Return>(jid: string, signal: AbortSignal | undefined): AsyncIterable<TargetOutcome<Return>>
  steer(jid: string, action: 'cancel' | 'pause' | 'resume'): Promise<void>
  retry(jid: string, options: RetryOptions): Promise<{ jid: string; minions: string[] }>
  close(): Promise<void>
}

function jobOn<Return>(transport: Transport, jid: string): Job<Return> {
  if (!/^\d{20}$/.test(jid)) throw new MusterError('usage', `'${jid}' is not a job id, which has 20 digits.`)
  async function* outcomes({ signal }: Waiting = {}): AsyncGenerator<TargetOutcome<Return>> {
    const open = new Map<string, TargetOutcome<Return>>()
    for await (const change of transport.changes<Return>(jid, signal)) {
      open.set(change.id, change)
      if (!isFinal(change.outcome)) continue
      open.delete(change.id)
      yield change
    }
    yield* open.values()
  }
  return {
    jid,
    outcomes,
    [Symbol.asyncIterator]: outcomes,
    changes: ({ signal } = {}) => transport.changes(jid, signal),
    cancel: () => transport.steer(jid, 'cancel'),
    pause: () => transport.steer(jid, 'pause'),
    resume: () => transport.steer(jid, 'resume'),
    async retry(options = {}) {
      const started = await transport.retry(jid, options)
      return { ...jobOn<Return>(transport, started.jid), minions: started.minions }
    },
  }
}

export function clientOn(transport: Transport): Client {
  return {
    async submit<Return>(request: JobRequest) {
      const started = await transport.submit(request)
      if (!started) throw new MusterError('unavailable', 'no minions matched the target.')
      return { ...jobOn<Return>(transport, started.jid), minions: started.minions }
    },
    job: (jid) => jobOn(transport, jid),
    close: () => transport.close(),
  }
}
