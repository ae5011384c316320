// Connections that say nothing, or not enough, against a real master with few open files to spare.
import { randomBytes } from 'node:crypto'
import { readdirSync } from 'node:fs'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { SILENT } from '../../scripts/simnet/crowd.ts'
import { FaultProxy } from '../../scripts/simnet/network/fault-proxy.ts'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import type { ProcessHost } from '../../scripts/simnet/process-host.ts'
import { STOCK_LAYERS } from '../../scripts/simnet/stock-layers.ts'
import { until } from '../../scripts/simnet/until.ts'
import { parseAddress } from '../../src/base/address.ts'
import { ed25519 } from '../../src/fleet/keys.ts'
import { passOf } from '../../src/fleet/passes.ts'
import { Libp2pNetwork } from '../../src/transport/libp2p-network.ts'
import { flood, STALLS, type Stall } from '../support/flood.ts'
import { Testbed } from '../support/testbed.ts'

const FILES_MAX = 400
const FLOOD = 250

const bed = new Testbed()
let master: ProcessHost
let metrics: string
let api: string
let pass: string

beforeAll(async () => {
  const address = await freeAddress()
  metrics = await freeAddress()
  api = await freeAddress()
  master = bed.host('master', ['--master', '--listen', address, '--metrics', metrics, '--api', api], {}, address)
  master.wrapper = ['sh', '-c', `ulimit -n ${FILES_MAX} && exec "$@"`, 'sh']
  await master.start().ready()
  await bed.minions(['web1'], [address], await master.token())
  await master.answering(1)
  const { roster, key } = bed.crowd.agents.get('web1').node.membership
  pass = passOf(roster.heldGrant(key))
})

afterAll(() => bed.destroy())

async function network(layers?) {
  const seed = randomBytes(32)
  const started = await Libp2pNetwork.start(seed, ed25519.signer(seed).key, SILENT, layers)
  onTestFinished(() => started.stop())
  return started
}

/** Resolves once the master has had to make room. */
async function overflow(address: string, stall: Stall) {
  const seen = flood(address, FLOOD, stall)
  onTestFinished(seen.stop)
  await until('the flood to overflow', () => seen.closed > 0)
}

/** One dial, with no second try to hide a refusal. */
async function dialOnce(from: Libp2pNetwork, address: string, shown?: string) {
  const wire = await from.dial(parseAddress(address, 'address'), shown)
  expect(wire.remote).toBe(bed.crowd.agents.get('web1').node.membership.roster.founding.record.key)
}

test.each(['silent', 'header', 'trickle', 'playedBack'] as const)(
  'a flood that is %s keeps out no dialler, not even stock libp2p',
  async (kind) => {
    await overflow(master.address, STALLS[kind])
    await dialOnce(await network(STOCK_LAYERS), master.address)
  },
)

test.each(['negotiated', 'halfNoise'] as const)(
  'a far member outlasts a flood that is %s, and files stay free',
  async (kind) => {
    const far = await freeAddress()
    const proxy = new FaultProxy(parseAddress(master.address, 'address'), 100)
    await proxy.listen(parseAddress(far, 'address'))
    onTestFinished(() => proxy.close())
    await overflow(master.address, STALLS[kind])
    await dialOnce(await network(), far, pass)
    if (process.platform === 'linux')
      expect(readdirSync(`/proc/${master.process?.pid}/fd`).length).toBeLessThan(FILES_MAX * 0.6)
    await master.answering(1)
  },
)

test.each(['token', 'none'])('a far host that is not enrolled outlasts half-finished handshakes: %s', async (shown) => {
  const far = await freeAddress()
  const proxy = new FaultProxy(parseAddress(master.address, 'address'), 300)
  await proxy.listen(parseAddress(far, 'address'))
  onTestFinished(() => proxy.close())
  const token = shown === 'token' ? await master.token() : null
  // A flood can copy what a host with no token shows, but not a token's pass.
  await overflow(master.address, token ? STALLS.halfNoiseWithPass : STALLS.halfNoise)
  const host = bed.minion(`new-${shown}`, [far], token)
  onTestFinished(async () => void (await host.stop()))
  await until('its key', async () => (await master.run('key', '-L')).stdout.includes(host.id))
  expect(host.log()).not.toContain('ended during the handshake')
})

test('keys that finish Noise and say no hello give way, and no linked minion does', async () => {
  const stranger = await network()
  const wires = []
  for (let count = 0; count < FILES_MAX / 2; count++)
    wires.push(await stranger.dial(parseAddress(master.address, 'address')))
  await until('the first to be ended', () => stranger.libp2p.getConnections().length < wires.length)
  await dialOnce(await network(STOCK_LAYERS), master.address)
  expect(bed.crowd.agents.get('web1').node.uplinks()[0].link.end).toBeNull()
  expect(await stranger.libp2p.peerStore.all()).toEqual([])
  // No one reads these wires, so each would linger when it is closed.
  for (const connection of stranger.libp2p.getConnections()) connection.abort(new Error('the test is over'))
})

test.each<[string, Stall]>([
  ['nothing', STALLS.silent],
  ['half a header', (socket) => socket.write('GET / HTTP/1.1\r\nHost: x\r\n')],
  ['half a body', (socket) => socket.write('POST /login HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\na')],
])('the API and the metrics answer while more connections than they hold send %s', async (_, stall) => {
  for (const [address, page, status] of [
    [api, '', 401],
    [metrics, 'healthz', 200],
  ] as const) {
    const seen = flood(address, FILES_MAX / 8 + 5, stall)
    onTestFinished(seen.stop)
    await until('the flood to overflow', () => seen.closed > 0)
    expect((await fetch(`http://${address}/${page}`, { headers: { connection: 'close' } })).status).toBe(status)
  }
})
