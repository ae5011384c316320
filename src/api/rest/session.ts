import { deleteCookie, getCookie, setCookie } from 'hono/cookie'
import { MusterError } from '../../base/errors.ts'
import { type LoginAttempt, type Logins, NotLoggedIn, type Session } from '../../features/access/logins/logins.ts'
import { str } from '../../value/python-text.ts'
import { Float, isDict, type Plain, type Value } from '../../value/value.ts'
import { readBody, respond } from '../bodies.ts'
import { type App, addressOf, type Exchange } from '../context.ts'
import { LOGGED_OUT_COOKIE, SESSION_COOKIE } from '../cookies.ts'
import { secretOf } from '../gate.ts'

/** `sections` are the names under `external_auth`. Where there is one, a client need not name it. */
export function readCredentials(body: Value | undefined, sections: string[]): LoginAttempt {
  if (!isDict(body)) throw new MusterError('usage', 'the body must be a map with username, password and eauth.')
  const field = (name: string, fallback?: string): string => {
    const value = body.get(name) ?? fallback
    if (typeof value === 'string' || typeof value === 'bigint') return str(value)
    throw new NotLoggedIn(`a login needs ${name}, as text.`)
  }
  const only = sections.length === 1 ? sections[0] : undefined
  return { username: field('username'), password: field('password'), eauth: field('eauth', only) }
}

function describe({ credential: { user, eauth, madeAtMs, expiresAtMs }, access }: Session): Record<string, Plain> {
  const seconds = (ms: number) => new Float(ms / 1000)
  return {
    expire: expiresAtMs && seconds(expiresAtMs),
    start: seconds(madeAtMs),
    user,
    eauth,
    perms: access.rights.written,
  }
}

function isSecure(c: Exchange): boolean {
  return 'encrypted' in c.env.incoming.socket || c.req.header('x-forwarded-proto') === 'https'
}

export function addLogin(app: App, logins: Logins, sections: string[]): void {
  // What a login page needs: the sections to choose from, and whether it is logged in already.
  app.get('/login', (c) => {
    const session = logins.find(secretOf(c) ?? '')
    const greeting = session ? 'Welcome' : 'Please log in'
    return respond(c, { status: null, return: greeting, eauth: sections, session: session && describe(session) })
  })

  async function open(c: Exchange): Promise<Session & { secret: string }> {
    const body = await readBody(c)
    return logins.open(readCredentials(Array.isArray(body) ? body[0] : body, sections), addressOf(c), c.var.signal)
  }

  app.post('/token', async (c) => {
    const session = await open(c)
    return respond(c, [{ token: session.secret, name: session.credential.user, ...describe(session) }])
  })

  app.post('/login', async (c) => {
    const session = await open(c)
    c.header('X-Auth-Token', session.secret)
    setCookie(c, SESSION_COOKIE, session.secret, { path: '/', httpOnly: true, sameSite: 'Strict', secure: isSecure(c) })
    if (getCookie(c, LOGGED_OUT_COOKIE)) deleteCookie(c, LOGGED_OUT_COOKIE, { path: '/' })
    return respond(c, { return: [{ token: session.secret, ...describe(session) }] })
  })
}

export function addLogout(app: App, logins: Logins): void {
  // Rundeck logs out with a GET.
  app.on(['GET', 'POST'], '/logout', async (c) => {
    const { hash, credential } = c.var.session
    deleteCookie(c, SESSION_COOKIE, { path: '/' })
    // Other scripts may share a long-lived token, so only an operator revokes it.
    if (credential.kind === 'token') return respond(c, { return: 'This token lasts until it is revoked' })
    await logins.accounts.end((_, other) => other === hash)
    return respond(c, { return: 'Your token has been cleared' })
  })
}
