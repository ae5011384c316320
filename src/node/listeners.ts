// The ways into a master for users whose rights are limited: the API, and the socket that local users share.

import { UserDirectory } from '../features/access/master.ts'
import type { ApiSettings } from '../features/access/options.ts'
import { accessOptions } from '../features/access/options.ts'
import type { Users } from '../features/access/users.ts'
import type { MasterContext } from '../jobs/master/context.ts'

export interface Listeners {
  apiUrl: string | null
  close(): Promise<void>
}

export async function open(master: MasterContext): Promise<Listeners> {
  const users = await master.parts.get(UserDirectory).users()
  const { settings, log } = users.backend
  const { api, publisherAcl } = accessOptions.of(settings)
  const guests =
    publisherAcl.length > 0
      ? await (await import('../features/access/guest-socket.ts')).serveGuests(settings, users.policy, log)
      : null
  try {
    const server = api && (await startApi(users, api))
    const close = async (): Promise<void> => {
      await Promise.all([server?.close(), guests?.close()])
      users.detached.stop()
    }
    return { apiUrl: server?.url ?? null, close }
  } catch (error) {
    await guests?.close()
    throw error
  }
}

async function startApi({ backend, policy, accounts }: Users, api: ApiSettings) {
  const { Logins } = await import('../features/access/logins/logins.ts')
  const { createApp } = await import('../api/routes.ts')
  const { serveHttp } = await import('../api/server.ts')
  const { log, settings } = backend
  const app = createApp(backend, new Logins(accounts, policy, backend), api)
  const server = await serveHttp('the API', app.fetch, api, log)
  log.info({ url: server.url }, 'serving the API')
  if (accessOptions.of(settings).externalAuth.size === 0)
    log.warn({}, 'no one can log in to the API until external_auth has a rule')
  return server
}
