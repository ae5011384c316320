import { Socket } from 'node:net'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { expect, onTestFinished, test, vi } from 'vitest'
import { FairPool, sourceOf } from '../../src/base/fair-pool.ts'
import { limits } from '../../src/base/limits.ts'
import { HandshakePacer } from '../../src/transport/handshake-pacer.ts'
import { PendingConnections } from '../../src/transport/pending-connections.ts'

test('the oldest of the source that holds most goes first, and asking again makes one the newest', () => {
  const shares = new FairPool<string>()
  for (const item of ['a1', 'b1', 'b2', 'b3', 'c1', 'c2', 'b1']) shares.add(item, item[0])
  const order = Array.from({ length: 7 }, () => {
    const item = shares.firstToGo()
    shares.delete(item)
    return item
  })
  expect(order).toEqual(['b2', 'c1', 'b3', 'a1', 'c2', 'b1', undefined])
})

test('a source is an IPv4 address or an IPv6 /64, whatever its port', () => {
  const addresses = ['10.0.0.1:5', '::ffff:10.0.0.1', '[2001:db8::1]:5', '2001:db8:0:0:1:2:3:4', '2001:db8:0:1::1']
  expect(addresses.map(sourceOf)).toEqual(['10.0.0.1', '10.0.0.1', '2001:db8:0:0', '2001:db8:0:0', '2001:db8:0:1'])
})

test('a crowd starts a round at a time, members first, and each address of strangers has its turn', async () => {
  const pacer = new HandshakePacer()
  const started: (string | null)[] = []
  const crowd = ['lone', ...Array(50).fill('flood'), ...Array(50).fill(null)]
  const all = Promise.all(
    crowd.map((source) => new Promise((resolve) => pacer.join(source, () => resolve(started.push(source))))),
  )
  await nextTurn()
  expect(started).toEqual([...Array(limits.handshakesPerRound).fill(null), 'lone', 'flood'])
  await all
})

test('however many files there are, strangers are bounded, and a pass keeps only its newest connection', () => {
  const pending = new PendingConnections(Infinity)
  const enter = () => {
    const socket = new Socket()
    sockets.push(socket)
    return pending.enter(socket)
  }
  const sockets: Socket[] = []
  onTestFinished(() => sockets.forEach((socket) => void socket.destroy()))
  const [earlier, member, further] = [enter(), enter(), enter()]
  for (const incoming of [earlier, member]) pending.recognise(incoming, 'key')
  pending.advance(further, 'shaking')
  for (let count = 0; count < limits.strangersMax + 100; count++) enter()
  expect(pending.size).toBe(limits.strangersMax + 1)
  expect([earlier, member, further].map(({ socket }) => socket.destroyed)).toEqual([true, false, false])
})

test('stalled handshakes are held, and then ended a few at a time', () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] })
  onTestFinished(() => void vi.useRealTimers())
  const pending = new PendingConnections(Infinity)
  for (let count = 0; count < 300; count++) pending.advance(pending.enter(new Socket()), 'shaking')
  vi.advanceTimersByTime(limits.handshakeMaxMs - 1)
  expect(pending.size).toBe(300)
  vi.advanceTimersByTime(1000)
  expect(pending.size).toBeGreaterThanOrEqual(300 - limits.stallsEndedPerSecond)
  vi.advanceTimersByTime(10 * limits.handshakeMaxMs)
  expect(pending.size).toBe(0)
})
