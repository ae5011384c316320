import { expect, onTestFinished, test } from 'vitest'
import { SILENT } from '../../scripts/simnet/crowd.ts'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import { until } from '../../scripts/simnet/until.ts'
import { parseAddress } from '../../src/base/address.ts'
import { defaultSettings } from '../../src/config/settings.ts'
import { digestOf } from '../../src/fleet/signing.ts'
import { startAgent } from '../../src/node/agent.ts'
import { testbed } from '../support/testbed.ts'

test("a relay passes on a master's record of a kind that it does not know, also after its restart", async () => {
  const bed = testbed()
  const addresses = {}
  const start = async (id, role, parent?, token = null) => {
    addresses[id] ??= parseAddress(await freeAddress(), 'listen')
    const join = parent ? [addresses[parent]] : []
    const own = { id, dataDir: bed.file(id), roles: [role], listen: addresses[id], join, token }
    const agent = await startAgent(defaultSettings(own), SILENT)
    onTestFinished(() => agent.stop())
    await until(`${id} has its grant`, () => agent.node.membership.self)
    return agent
  }
  const has = ({ node }, signed) => node.membership.roster.has(digestOf(signed))
  const master = await start('master', 'master')
  const terms = { roles: ['relay'], site: 'east', id: null, ttlMs: null, uses: null, ephemeralMs: null }
  const enrol = async (id, parent) => {
    for await (const { token } of master.control({ type: 'token-make', ...terms }, new AbortController().signal))
      return start(id, 'relay', parent, token)
  }
  const upper = await enrol('upper', 'master')
  const lower = await enrol('lower', 'upper')
  const away = await enrol('away', 'upper')
  await away.stop()

  const sign = ({ node }, record) => node.membership.sign('record', record)
  const later = sign(master, { type: 'quota', site: 'east', jobs: 5 })
  const refused = [
    sign(lower, { type: 'quota', site: 'east', jobs: 6 }),
    { ...sign(master, { type: 'quota', site: 'east', jobs: 7 }), signature: later.signature },
    sign(master, { type: 'grant', key: 'not all of one' }),
  ]
  master.node.hub.router.peers.get(upper.node.membership.key).send({ type: 'records', records: [...refused, later] })
  await until('the lower relay has the record', () => has(lower, later))
  expect(refused.map((signed) => has(upper, signed))).toEqual([false, false, false])

  for (const agent of [master, lower, upper]) await agent.stop()
  await (await start('upper', 'relay', 'master')).stop()
  const again = await start('upper', 'relay', 'master')
  const back = await start('away', 'relay', 'upper')
  await until('the relay that was away has the record', () => has(back, later))
  expect(again.node.tables.damage.warnings()).toEqual([])
  expect((await again.node.tables.unknownRecords.all()).size).toBe(1)
})
