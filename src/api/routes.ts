// Every route of the API. To add some, write a function that takes the app, and call it here: above the login only if
// it shows nothing of the fleet. Below it, a route has `c.var.access` (see access/access.ts) and `c.var.signal`.
// It reads a body with `readBody` or `readText`, which bound it, and throws a `MusterError` to refuse.

import { Hono } from 'hono'
import { HTTPException } from 'hono/http-exception'
import type { Backend } from '../features/access/backend.ts'
import type { Logins } from '../features/access/logins/logins.ts'
import type { ApiSettings } from '../features/access/options.ts'
import { accessOptions } from '../features/access/options.ts'
import type { App, Env } from './context.ts'
import { addLoginPage } from './dashboard/pages.ts'
import { addDashboard } from './dashboard/routes.ts'
import { respondToFailure } from './failures.ts'
import { behindLogin, everyRequest, finishLogout, noteLogin } from './gate.ts'
import { addCommands, addRun } from './rest/commands.ts'
import { addEvents, addHook } from './rest/events.ts'
import { addJobs } from './rest/jobs.ts'
import { addLogin, addLogout } from './rest/session.ts'

export function createApp(backend: Backend, logins: Logins, { hookNeedsLogin }: ApiSettings): App {
  const { log } = backend
  const sections = [...accessOptions.of(backend.settings).externalAuth.keys()]
  const app = new Hono<Env>({ strict: false })
  app.onError((error, c) => respondToFailure(error, c, log))
  app.use(everyRequest, finishLogout(logins), noteLogin(logins))

  addLogin(app, logins, sections)
  addLoginPage(app)
  addRun(app, logins, sections, log)
  if (!hookNeedsLogin) addHook(app, backend, false)

  app.use(behindLogin(logins))

  addLogout(app, logins)
  addCommands(app, log)
  addJobs(app, log)
  addEvents(app)
  if (hookNeedsLogin) addHook(app, backend, true)
  addDashboard(app, backend)

  app.all('*', () => {
    throw new HTTPException(404, { message: 'the API has no such route, or not for this method.' })
  })
  return app
}
