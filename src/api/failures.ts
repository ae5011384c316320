// From an error to a response: always JSON, with the cause in one line.
import { HTTPException } from 'hono/http-exception'
import type { ContentfulStatusCode } from 'hono/utils/http-status'
import { MusterError } from '../base/errors.ts'
import type { Log } from '../base/log.ts'
import { NotLoggedIn, TooManyLogins } from '../features/access/logins/logins.ts'
import { Denied } from '../protocol/control/caller.ts'
import type { Exchange } from './context.ts'

export interface Failure {
  status: ContentfulStatusCode
  /** Tells apart the two causes of Salt's 401: `login` and `denied`. */
  code: 'login' | 'denied' | 'throttled' | 'usage' | 'unavailable' | 'failed'
  error: string
}

export function failureOf(cause: unknown, c: Exchange, log: Log): Failure {
  if (cause instanceof HTTPException) return { status: cause.status, code: 'usage', error: cause.message }
  if (!(cause instanceof MusterError)) {
    if (!c.var.signal.aborted)
      log.error({ error: cause instanceof Error ? cause.stack : String(cause) }, 'an API request failed')
    return { status: 500, code: 'failed', error: 'the master failed. Its log has more.' }
  }
  const error = cause.message
  if (cause instanceof NotLoggedIn) return { status: 401, code: 'login', error }
  if (cause instanceof Denied) return { status: 401, code: 'denied', error }
  if (cause instanceof TooManyLogins) return { status: 429, code: 'throttled', error }
  return { status: ({ usage: 400, unavailable: 409, failed: 500 } as const)[cause.kind], code: cause.kind, error }
}

export function respondToFailure(cause: unknown, c: Exchange, log: Log): Response {
  if (cause instanceof TooManyLogins) c.header('Retry-After', String(cause.retryAfterSeconds))
  const failure = failureOf(cause, c, log)
  return c.json(failure, failure.status)
}
