// The jid of the original job. Together with its retries, and theirs, it makes a family.

import { Mutex } from 'async-mutex'
import type { AgentContext } from '../../net/agent-context.ts'
import type { Job } from '../../protocol/history.ts'

type Services = Pick<AgentContext, 'tables'>

export function firstOf(job: Job): string {
  return job.retry?.first ?? job.jid
}

export class Retries {
  readonly #host: Services
  readonly #mutex = new Mutex()

  constructor(host: Services) {
    this.#host = host
  }

  /** Every retry in a job's family, oldest first, each with the job that it retries. */
  async family(job: Job): Promise<{ jid: string; of: string }[]> {
    const under = `${firstOf(job)}/`
    const retries = []
    for await (const [key, of] of this.#host.tables.retries.entries({ under }))
      retries.push({ jid: key.slice(under.length), of })
    return retries
  }

  /** The jids of the retries of this very job. */
  async of(job: Job): Promise<string[]> {
    return (await this.family(job)).filter(({ of }) => of === job.jid).map(({ jid }) => jid)
  }

  /** Runs one retry at a time, since each reads what the others did before it is stored. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.#mutex.runExclusive(work)
  }
}
