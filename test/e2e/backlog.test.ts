import { once } from 'node:events'
import net from 'node:net'
import { Transform } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { parseAddress } from '../../src/base/address.ts'
import { countOutcomes } from '../../src/protocol/outcome.ts'
import { numbered, testbed } from '../support/testbed.ts'

const BYTES_PER_MS = 200

/** Another address for `target`, which is slow on the way there. */
async function thinLink(target: string) {
  const server = net.createServer((near) => {
    const far = net.connect(parseAddress(target, 'target'))
    const throttle = new Transform({
      transform: (piece, _, done) => void sleep(piece.length / BYTES_PER_MS).then(() => done(null, piece)),
    })
    near.pipe(throttle).pipe(far).pipe(near)
    for (const socket of [near, far]) socket.on('error', () => {}).on('close', () => [near.destroy(), far.destroy()])
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  return `127.0.0.1:${server.address().port}`
}

test("with the default deadline, a ping whose answers wait behind another job's results loses only the frozen host", async () => {
  const bed = testbed()
  const master = await bed.master()
  const relay = await bed.relay(master, 'east-1', 'east', [await thinLink(master.address)])
  const token = await master.token()
  await bed.minions(numbered('web', 4), [relay.address], token)
  const frozen = bed.minion('web9', [relay.address], token)
  await master.answering(5)

  const flood = `head -c 400000 /dev/zero | tr -c x x; echo >> ${bed.file('done')} done`
  await master.submit('-t', '60', 'web0*', 'cmd.run', flood)
  await expect.poll(() => bed.appended('done'), { timeout: 60_000 }).toHaveLength(4)
  frozen.signal('SIGSTOP')
  onTestFinished(() => frozen.signal('SIGCONT'))
  const lines = await master.lines('*', 'test.ping')
  expect(countOutcomes(Object.values(lines))).toEqual({ ok: 4, lost: 1 })
})
