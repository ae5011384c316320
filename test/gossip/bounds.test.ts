// An admitted relay that writes gossipsub's frames by hand.
import { randomBytes } from 'node:crypto'
import { RPC } from '@chainsafe/libp2p-gossipsub/message'
import * as lengthPrefixed from 'it-length-prefixed'
import { pushable } from 'it-pushable'
import { expect, onTestFinished, test } from 'vitest'
import { SILENT } from '../../scripts/simnet/crowd.ts'
import { until } from '../../scripts/simnet/until.ts'
import { batches } from '../../src/base/batches.ts'
import { limits } from '../../src/base/limits.ts'
import { ed25519 } from '../../src/fleet/keys.ts'
import { topicOf } from '../../src/gossip/topics.ts'
import { Libp2pNetwork } from '../../src/transport/libp2p-network.ts'

async function network() {
  const seed = randomBytes(32)
  const started = await Libp2pNetwork.start(seed, ed25519.signer(seed).key, SILENT)
  onTestFinished(() => started.stop())
  return started
}

async function admittedPeer() {
  const [hub, peer] = await Promise.all([network(), network()])
  const address = await hub.listen({ host: '127.0.0.1', port: 0 }, (wire) => {
    wire.listen({ heard() {}, message() {}, closed() {} })
    wire.trust()
    wire.admit(null)
  })
  const wire = await peer.dial(address)
  const frames = pushable()
  ;(await wire.openStream('/meshsub/1.2.0')).sink(frames).catch(() => {})
  const send = (rpc) =>
    frames.push(lengthPrefixed.encode.single(RPC.encode({ subscriptions: [], messages: [], ...rpc })))
  const subscribe = (sites: string[], subscribe = true) =>
    send({ subscriptions: sites.map((site) => ({ topic: topicOf(site), subscribe })) })
  return { gossip: hub.gossip, wire, send, subscribe }
}

const sites = (prefix: string, count: number) => Array.from({ length: count }, (_, index) => prefix + index)

test('a peer holds a bounded number of topics, each named as a site is, and none once it has left', async () => {
  const { gossip, wire, subscribe } = await admittedPeer()
  subscribe(['x'.repeat(1000)])
  subscribe(sites('never', 100), false)
  subscribe(sites('a', limits.gossipTopicsMax))
  subscribe(sites('b', 100))
  subscribe(['a0'], false)
  subscribe(['last'])
  await until('the last subscription', () => gossip.readers('last') === 1)
  expect([gossip.topicCount, gossip.readers('b0'), gossip.readers('x'.repeat(1000))]).toEqual([
    limits.gossipTopicsMax,
    0,
    0,
  ])
  wire.close()
  await until('its topics to go', () => gossip.topicCount === 0)
})

test('a peer that publishes forgeries without end is no longer heard', async () => {
  const { gossip, send, subscribe } = await admittedPeer()
  let heard = 0
  gossip.follow(['east'])
  gossip.receive(() => ++heard < 0)
  for (const some of batches(sites('', 2 * limits.gossipRefusalsMax), 10))
    send({ messages: some.map((text) => ({ topic: topicOf('east'), data: Buffer.from(text) })) })
  subscribe(['last'])
  await until('the last frame', () => gossip.readers('last') === 1)
  expect(heard).toBe(limits.gossipRefusalsMax)
})
