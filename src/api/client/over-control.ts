// The typed client's transport to an agent on this host. Values pass through JSON, so they match those of the API.
import { randomBytes } from 'node:crypto'
import type { Control } from '../../features/control.ts'
import { dumpJson } from '../../value/json.ts'
import { toDict, toValue } from '../../value/value.ts'
import { withAnswerKey } from '../rest/answer-key.ts'
import { readRetryChoices, readSubmission } from '../rest/lowstate.ts'
import { outcomeLines, startJob, startRetry, steerJob } from '../rest/outcomes.ts'
import type { Transport } from './client.ts'

export function overControl(agent: Control, user: string): Transport {
  const control = withAnswerKey(agent, randomBytes(32).toString('hex'))
  const never = (): AbortSignal => new AbortController().signal
  return {
    submit: async (request) => startJob(control, readSubmission(toDict(request)), user, never()),
    async *changes(jid, signal = never()) {
      for await (const lines of outcomeLines(control, jid, signal))
        for (const line of lines) yield JSON.parse(dumpJson(toValue(line), { strict: true }))
      signal.throwIfAborted()
    },
    async steer(jid, action) {
      await steerJob(control, { jid, action, user }, never())
    },
    retry: async (jid, options) => startRetry(control, { jid, ...readRetryChoices(toDict(options)), user }, never()),
    async close() {},
  }
}
