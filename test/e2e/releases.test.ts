// What this release does with the stores and the peers of others.
import * as fs from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { until } from '../../scripts/simnet/until.ts'
import { systemdUnit } from '../../src/cli/systemd-unit.ts'
import { testbed } from '../support/testbed.ts'

/** An agent whose hello has these fields. */
const greeting = (fields) => (world) => ({
  ...world,
  network: {
    listen: (...given) => world.network.listen(...given),
    async dial(address) {
      const wire = await world.network.dial(address)
      const send = wire.send.bind(wire)
      wire.send = (message) => send(message.type === 'hello' ? { ...message, ...fields } : message)
      return wire
    },
  },
})

test('a peer that cannot be understood is named in status and why', async () => {
  const bed = testbed()
  const master = await bed.master()
  const relay = await bed.relay(master, 'east-1', 'east')
  const hub = { roles: ['relay'], site: 'west', listen: { host: '127.0.0.1', port: 0 } }
  const hellos = { newer: {}, wider: {}, alien: {}, 'west-1': {} }
  const adapt = (world, id) => greeting(hellos[id])(world)
  await bed.minions(['newer', 'wider', 'alien'], [relay.address], await master.token(), { adapt })
  await bed.minions(['west-1'], [master.address], await master.token('--role', 'relay'), { settings: hub, adapt })
  await master.answering(3)
  await until('west-1 to link', async () => (await master.run('why', 'west-1')).stdout.includes('it is linked'))

  Object.assign(hellos.newer, { version: '3.0.0', protocols: [2, 3] })
  Object.assign(hellos['west-1'], hellos.newer)
  Object.assign(hellos.wider, { version: '2.0.0', protocols: [1, 2], novelty: true })
  Object.assign(hellos.alien, { roles: 7 })
  for (const { node } of bed.crowd.agents.values()) for (const link of node.links.all()) link.close('moved', 'closed')

  const says = (pattern, ...words) =>
    until(`${words.join(' ')} to say ${pattern}`, async () => {
      const { stdout, stderr } = await master.run(...words)
      return pattern.test(stdout + stderr)
    })
  await says(/muster 3\.0\.0 shares no protocol.*upgrade the older/s, 'why', 'newer')
  await says(/hello cannot be read.*upgrade the older/s, 'why', 'alien')
  await says(/muster 3\.0\.0 shares no protocol.*upgrade the older/s, 'why', 'west-1')
  await says(/newer.*muster 3\.0\.0 shares no protocol/, 'status')
  await says(/west-1 is turned away, as muster 3\.0\.0/, 'status')
  await says(/wider:\s+True/, 'wider', 'test.ping')
  const own = bed.host('newer', [], { data_dir: bed.file('crowd/newer') })
  expect((await own.run('why')).stdout).toMatch(/shares no protocol.*upgrade what it joins/)
})

const unit = systemdUnit({ node: '/node', dist: '/dist', modules: '/modules' })
const FINAL_STATUS = Number(/^RestartPreventExitStatus=(\d+)$/m.exec(unit)?.[1])

test('a store from a newer release is refused untouched, with a status that systemd does not restart', async () => {
  const master = await testbed().master()
  await master.stop()
  const store = join(master.dir, 'data', 'store')
  expect(fs.readFileSync(join(store, 'FORMAT'), 'utf8')).toBe('1\n')
  fs.writeFileSync(join(store, 'FORMAT'), '2\n')
  const contents = () => fs.readdirSync(store).map((name) => [name, fs.readFileSync(join(store, name), 'hex')])
  const before = contents()
  expect(await master.start().exited).toBe(FINAL_STATUS)
  expect(master.log()).toMatch(/has format 2, and this release reads format 1\. Upgrade muster/)
  expect(contents()).toEqual(before)

  fs.writeFileSync(join(store, 'FORMAT'), 'garbage')
  expect(await master.start().exited).toBe(FINAL_STATUS)
  expect(master.log()).toMatch(/is damaged: its FORMAT file/)
})
