import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { MultistreamSelect } from '../../src/transport/multistream-select.ts'

test('an opening that trickles is read in a few pieces, and arrives whole', async () => {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const dialler = connect({ port: server.address().port, host: '127.0.0.1', noDelay: true })
  const [socket] = await once(server, 'connection')
  onTestFinished(() => {
    for (const end of [dialler, socket]) end.destroy()
    server.close()
  })
  const opening = new MultistreamSelect(socket)
  const begun = opening.answer().then(async (pass) => opening.noiseBegun().then(() => pass))

  const first = Buffer.concat([Buffer.of(0, 32), Buffer.alloc(32, 7)])
  const bytes = Buffer.concat([Buffer.from('\x13/multistream/1.0.0\n\x11/muster/pass/new\n\x07/noise\n'), first])
  const amountsRead = new Set<number>()
  for (const byte of bytes) {
    dialler.write(Uint8Array.of(byte))
    await sleep(2)
    amountsRead.add(socket.bytesRead)
  }
  expect(await begun).toBe('new')
  opening.handOver()
  expect(socket.read()).toEqual(first)
  expect(amountsRead.size).toBeLessThan(bytes.length / 3)
})
