// The variables that a route can read.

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
    /** Whether the request came with a valid token. Set on every route. */
    loggedIn: boolean
    /** `session` and `access` are set only on routes that need a login. */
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
