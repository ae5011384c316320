// Masters whose stores are filled beforehand, for sizes that would take hours to reach by running jobs.
import { generateKeyPairSync, sign } from 'node:crypto'
import path from 'node:path'
import { defaultSettings } from '../../../src/config/settings.ts'
import type { Signer } from '../../../src/fleet/keys.ts'
import { type KeyExchange, keyExchange } from '../../../src/fleet/sealing.ts'
import { makeReport } from '../../../src/jobs/reports.ts'
import { startAgent } from '../../../src/node/agent.ts'
import type { Node } from '../../../src/node/node.ts'
import type { Role } from '../../../src/protocol/names.ts'
import type { Grant } from '../../../src/protocol/records.ts'
import type { Report } from '../../../src/protocol/statements.ts'
import { encodeValue } from '../../../src/value/codec.ts'
import { SILENT } from '../crowd.ts'
import { freeAddress } from '../ports.ts'
import type { ProcessFleet } from '../process-fleet.ts'
import type { ProcessHost } from '../process-host.ts'

/** Founds a fleet in this process, lets `fill` write to its store, and then starts the master as a process of its own. */
export async function preparedMaster<T>(
  fleet: ProcessFleet,
  fill: (node: Node) => Promise<T>,
): Promise<[ProcessHost, T]> {
  const address = await freeAddress()
  const master = fleet.host('master', ['--master', '--listen', address], {}, address)
  const dataDir = path.join(master.dir, 'data')
  const agent = await startAgent(defaultSettings({ id: 'master', dataDir, roles: ['master'], listen: null }), SILENT)
  const filled = await fill(agent.node).finally(agent.stop)
  return [await master.start().ready(), filled]
}

/** Many times quicker than making a key from a seed. */
export function newSigner(): Signer {
  const { publicKey, privateKey } = generateKeyPairSync('ed25519')
  // Not as a JWK: Node.js 20 can deadlock on that export of a key which it has just generated.
  const key = publicKey.export({ type: 'spki', format: 'der' }).subarray(-32).toString('base64url')
  const exchange: KeyExchange = (...peer) =>
    keyExchange(privateKey.export({ type: 'pkcs8', format: 'der' }).subarray(-32), key)(...peer)
  return { key, sign: (bytes) => sign(null, bytes, privateKey), exchange }
}

export function grantOf(key: string, id: string, site: string, role: Role): Grant {
  return { type: 'grant', key, id, site, roles: [role], generation: 1, master: null, token: null, ephemeralMs: null }
}

export function pingReport(jid: string): Report {
  return makeReport(jid, 'ok', { retcode: 0, value: encodeValue(true), durationMs: 1 })
}
