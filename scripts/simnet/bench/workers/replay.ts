// Real relays whose minions are recordings: each job that comes down is answered with the reports made for it.
import { readFileSync } from 'node:fs'
import { parseAddress } from '../../../../src/base/address.ts'
import { VERSION } from '../../../../src/base/version.ts'
import { defaultSettings } from '../../../../src/config/settings.ts'
import { readStatement } from '../../../../src/fleet/signing.ts'
import type { Gossip } from '../../../../src/net/world.ts'
import { startAgent } from '../../../../src/node/agent.ts'
import { readChecked } from '../../../../src/protocol/messages.ts'
import { Signed } from '../../../../src/protocol/statements.ts'
import { SILENT } from '../../crowd.ts'
import { obey } from './orders.ts'

export interface Recording {
  keys: string[]
  /** By jid: each minion's payload in base64, in the order of `keys`. */
  reports: Record<string, string[]>
}

export interface ReplayOrders {
  join: string
  /** A relay's site is named after it. `recording` is a JSON file. */
  relays: { id: string; dataDir: string; recording: string }[]
}

function overheard(gossip: Gossip, hear: (envelope: Signed) => void): Gossip {
  return {
    follow: (sites) => gossip.follow(sites),
    publish: (site, data) => gossip.publish(site, data),
    receive: (receiver) =>
      gossip.receive((site, data) => {
        const signed = readChecked(Signed, data)
        if (signed) hear(signed)
        return receiver(site, data)
      }),
  }
}

async function startRelay(join: string, { id, dataDir, recording }: ReplayOrders['relays'][number]): Promise<void> {
  const { keys, reports }: Recording = JSON.parse(readFileSync(recording, 'utf8'))
  const answer = (envelope: Signed): void => {
    const payloads = reports[readStatement('envelope', envelope).jid] ?? []
    for (const [index, key] of keys.entries()) {
      const payload = Buffer.from(payloads[index] ?? '', 'base64')
      node.hub?.attachments.up(key, { type: 'up', to: envelope.by, payload })
    }
  }
  const settings = defaultSettings({ id, dataDir, roles: ['relay'], listen: null, join: [parseAddress(join, 'join')] })
  const { node } = await startAgent(settings, SILENT, (world) => ({
    ...world,
    gossip: overheard(world.gossip, answer),
  }))
  const { nonce } = node
  for (const key of keys) {
    const link = { link: nonce(), boot: nonce(), address: '127.0.0.1:40000' }
    node.hub?.attachments.attach({ key, ...link, version: VERSION, grainsSerial: 1, clone: null })
  }
}

obey<ReplayOrders>(async ({ join, relays }) => {
  for (const relay of relays) await startRelay(join, relay)
})
