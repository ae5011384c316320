import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { expect, onTestFinished, test } from 'vitest'
import { SILENT } from '../../scripts/simnet/crowd.ts'
import { STOCK_LAYERS } from '../../scripts/simnet/stock-layers.ts'
import { until } from '../../scripts/simnet/until.ts'
import { ed25519 } from '../../src/fleet/keys.ts'
import { Libp2pNetwork } from '../../src/transport/libp2p-network.ts'

const LAYERS = { ours: undefined, stock: STOCK_LAYERS }

async function network(layers) {
  const seed = randomBytes(32)
  const started = await Libp2pNetwork.start(seed, ed25519.signer(seed).key, SILENT, LAYERS[layers])
  onTestFinished(() => started.stop())
  return started
}

function end(wire) {
  const heard = { wire, messages: [], how: null }
  wire.trust()
  wire.listen({
    heard() {},
    message: (message) => heard.messages.push(message),
    closed(how) {
      heard.how = how
    },
  })
  return heard
}

/** Two ends, with a tap between them. It counts what the listener sends, and may change what the dialler does. */
async function linked(dialling, listening) {
  let listener = null
  const { port } = await (await network(listening)).listen({ host: '127.0.0.1', port: 0 }, (wire) => {
    listener = end(wire)
  })
  const tap = { answeredBytes: 0, pass: (bytes, socket) => socket.write(bytes) }
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: '127.0.0.1', port, noDelay: true })
    near.on('data', (bytes) => tap.pass(bytes, far))
    far.on('data', (bytes) => {
      tap.answeredBytes += bytes.length
      near.write(bytes)
    })
    near.on('error', () => {}).on('close', () => far.destroy())
    far.on('error', () => {}).on('close', () => near.destroy())
  }).listen(0, '127.0.0.1')
  onTestFinished(() => void server.close())
  await once(server, 'listening')
  const dialler = end(await (await network(dialling)).dial({ host: '127.0.0.1', port: server.address().port }))
  return { dialler, listener: await until('the link', () => listener), tap }
}

test.each([
  ['ours', 'ours'],
  ['ours', 'stock'],
  ['stock', 'ours'],
])('many windows of data cross whole and in order, from %s layers to %s and back', async (dialling, listening) => {
  const { dialler, listener } = await linked(dialling, listening)
  const payloads = [0, 1, 65_000, 65_519, 65_535, 256 * 1024, 3_000_000, 5].map((size) => randomBytes(size))
  for (const { wire } of [dialler, listener]) for (const payload of payloads) wire.send({ type: 'down', payload })
  for (const { messages } of [dialler, listener]) {
    await until('every message', () => messages.length === payloads.length)
    expect(messages.map(({ payload }, index) => payloads[index].equals(payload))).toEqual(payloads.map(() => true))
  }
})

test.each([
  ['ours', false],
  ['stock', true],
])('with %s layers, a small message gets a packet in return: %s', async (layers, answered) => {
  const { dialler, listener, tap } = await linked(layers, layers)
  /** Gives the bytes that came back, of which a last heartbeat is a part. */
  async function exchange(count) {
    const before = tap.answeredBytes
    for (let sent = 0; sent < count; sent++) {
      const { length } = listener.messages
      dialler.wire.send({ type: 'heartbeat' })
      await until('the heartbeat', () => listener.messages.length > length)
    }
    const { length } = dialler.messages
    listener.wire.send({ type: 'heartbeat' })
    await until('the last heartbeat', () => dialler.messages.length > length)
    return tap.answeredBytes - before
  }
  await exchange(1)
  expect((await exchange(3)) > (await exchange(0))).toBe(answered)
})

test('a packet that comes byte by byte is read, and one that was changed ends the link', async () => {
  const { dialler, listener, tap } = await linked('ours', 'ours')
  let turn = Promise.resolve()
  tap.pass = (bytes, socket) => {
    for (const byte of bytes)
      turn = turn.then(() => new Promise((resolve) => socket.write(Uint8Array.of(byte), () => setTimeout(resolve))))
  }
  dialler.wire.send({ type: 'heartbeat' })
  await until('the heartbeat', () => listener.messages.length === 1)

  tap.pass = (bytes, socket) => socket.write(bytes.map((byte, index) => (index === 20 ? byte ^ 1 : byte)))
  dialler.wire.send({ type: 'heartbeat' })
  await until('both ends to close', () => listener.how && dialler.how)
  expect(listener.messages).toHaveLength(1)
})
