// What a route has to hand.

import type { HttpBindings } from '@hono/node-server'
import type { Context, Hono } from 'hono'
import type { Access } from '../features/access/access.ts'
import type { Session } from '../features/access/logins/logins.ts'
import type { Control } from '../features/control.ts'

export interface Env {
  Bindings: HttpBindings
  Variables: {
    /** Fires when the client has gone, or its session has ended. Pass it to whatever waits. */
    signal: AbortSignal
    /** Whether the request came with a token that is good, on any route. */
    loggedIn: boolean
    /** These two are set only behind the login. */
    session: Session
    access: Access
  }
}

export type App = Hono<Env>
export type Exchange = Context<Env>

export function addressOf(c: Exchange): string {
  return c.env.incoming.socket.remoteAddress ?? 'unknown'
}

export function controlOf(c: Exchange): Control {
  return c.var.access.control
}
