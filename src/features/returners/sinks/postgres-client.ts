import { readFile } from 'node:fs/promises'
import type { ConnectionOptions } from 'node:tls'
import pg from 'pg'
import { messageOf } from '../../../base/errors.ts'
import { limits } from '../../../base/limits.ts'
import type { PostgresSettings } from '../options.ts'
import { readTls } from './http-peer.ts'

/** Connects as libpq would under `sslmode`. `made` sees each client before it dials, so that it can be ended. */
export async function connectPostgres(
  settings: PostgresSettings,
  made: (client: pg.Client) => void,
): Promise<pg.Client> {
  const { host, port, user, password, database, sslMode } = settings
  const dial = async (ssl: ConnectionOptions | false): Promise<pg.Client> => {
    const timing = { connectionTimeoutMillis: limits.returnerTimeoutMs, keepAlive: true }
    const client = new pg.Client({ host, port, user, password, database, ssl, application_name: 'muster', ...timing })
    // Errors need no handler: a running query rejects by itself, and a dead idle connection shows at the next query.
    client.on('error', () => {})
    made(client)
    return client.connect().then(
      () => client,
      (error) => {
        disconnect(client)
        throw error
      },
    )
  }
  if (sslMode === 'disable' || host.startsWith('/')) return dial(false)
  try {
    return await dial(await tlsOptions(settings))
  } catch (error) {
    const plainMayDo = /does not support SSL|pg_hba\.conf/.test(messageOf(error))
    if (plainMayDo && (sslMode === 'prefer' || sslMode === 'allow')) return dial(false)
    throw error
  }
}

/** Destroys the socket, since `end` would wait for a server that hangs. */
export function disconnect(client: pg.Client): void {
  client.connection.stream.destroy()
}

async function tlsOptions({ sslMode, tls, host }: PostgresSettings): Promise<ConnectionOptions> {
  return {
    ...(await readTls(tls)),
    host,
    crl: tls.crl === null ? undefined : await readFile(tls.crl),
    rejectUnauthorized: sslMode.startsWith('verify') || (sslMode === 'require' && tls.ca !== null),
    ...(sslMode !== 'verify-full' && { checkServerIdentity: () => undefined }),
  }
}
