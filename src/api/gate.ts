// The middleware that every request passes before it reaches a route.
import { setMaxListeners } from 'node:events'
import type { MiddlewareHandler } from 'hono'
import { getCookie } from 'hono/cookie'
import { HTTPException } from 'hono/http-exception'
import { hashOf } from '../features/access/logins/accounts.ts'
import { type Logins, NotLoggedIn, type Session } from '../features/access/logins/logins.ts'
import type { Env, Exchange } from './context.ts'
import { LOGGED_OUT_COOKIE, SESSION_COOKIE } from './cookies.ts'

/** Refuses cross-site requests, by headers that a browser sets and a page cannot change. Other clients send none. */
function refuseOtherSites(c: Exchange): void {
  const site = c.req.header('sec-fetch-site')
  const origin = c.req.header('origin')
  const isOwn = site
    ? site === 'same-origin' || site === 'none'
    : origin === undefined || (URL.canParse(origin) && new URL(origin).host === c.req.header('host'))
  if (!isOwn) throw new HTTPException(403, { message: "a page of another site may not use this master's API." })
}

export const everyRequest: MiddlewareHandler<Env> = async (c, next) => {
  const gone = new AbortController()
  c.env.outgoing.once('close', () => gone.abort())
  // Each call in a request's body may listen to this signal, so there may be many listeners.
  setMaxListeners(0, gone.signal)
  c.set('signal', gone.signal)
  c.header('X-Content-Type-Options', 'nosniff')
  c.header('Cache-Control', 'no-store')
  if (c.req.method !== 'GET' && c.req.method !== 'HEAD') refuseOtherSites(c)
  await next()
}

export function secretOf(c: Exchange): string | undefined {
  const given = c.req.header('x-auth-token') ?? /^Bearer (.+)$/i.exec(c.req.header('authorization') ?? '')?.[1]
  // /events also takes its token in the query, since a browser's EventSource cannot set headers.
  const inQuery = c.req.path === '/events' ? (c.req.query('token') ?? c.req.query('salt_token')) : undefined
  return given ?? inQuery ?? getCookie(c, SESSION_COOKIE)
}

/** Ends a session whose browser has logged out, before any route can honour it. `/logout` does so itself. */
export function finishLogout({ accounts }: Logins): MiddlewareHandler<Env> {
  return async (c, next) => {
    const secret = c.req.path !== '/logout' && getCookie(c, LOGGED_OUT_COOKIE) && getCookie(c, SESSION_COOKIE)
    const hash = secret && hashOf(secret)
    // A session that is not known here may be another master's behind the same address, so the cookies stay.
    if (hash && accounts.find(hash)?.kind === 'session') await accounts.end((_, other) => other === hash)
    await next()
  }
}

export function noteLogin(logins: Logins): MiddlewareHandler<Env> {
  return (c, next) => {
    c.set('loggedIn', logins.accounts.find(hashOf(secretOf(c) ?? '')) !== undefined)
    return next()
  }
}

/** Finds a request's session, and cuts the response off if that session ends first. */
export function sessionOf(c: Exchange, logins: Logins, secret: string): Session {
  const session = logins.find(secret)
  if (!session) throw new NotLoggedIn('the token is wrong, has expired or was revoked. Log in again.')
  const stopWatching = logins.accounts.watch(session.hash, () => {
    // A logout must still be answered.
    if (c.req.path !== '/logout') c.env.outgoing.destroy()
  })
  if (c.var.signal.aborted) stopWatching()
  else c.var.signal.addEventListener('abort', stopWatching)
  return session
}

export function behindLogin(logins: Logins): MiddlewareHandler<Env> {
  return async (c, next) => {
    // Even a GET may submit a job, as /minions does.
    refuseOtherSites(c)
    const secret = secretOf(c)
    if (secret === undefined) throw new NotLoggedIn('log in at /login, and send its token as X-Auth-Token.')
    const session = sessionOf(c, logins, secret)
    c.set('session', session)
    c.set('access', session.access)
    await next()
  }
}
