import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { afterAll, beforeAll, expect, test } from 'vitest'
import type { ProcessHost } from '../../../scripts/simnet/process-host.ts'
import { until } from '../../../scripts/simnet/until.ts'
import { formatAddress } from '../../../src/base/address.ts'
import { credentialsOf, provenFleet } from '../../../src/fleet/credentials.ts'
import { fleetFingerprint, parseFleetFingerprint } from '../../../src/fleet/fleet-fingerprint.ts'
import { ed25519 } from '../../../src/fleet/keys.ts'
import { Testbed } from '../../support/testbed.ts'

const bed = new Testbed()
const listen = { host: '127.0.0.1', port: 0 }
/** The type of each message that has reached the other fleet's master. */
const overheard: string[] = []
let master: ProcessHost
let fingerprint: string

const nodeOf = (id: string) => bed.crowd.agents.get(id).node
const addressOf = (id: string) => formatAddress(nodeOf(id).hub.address)

function overhearing(world) {
  const tapped = (accept) => (wire) => {
    const hear = wire.listen.bind(wire)
    wire.listen = (ear) => hear({ ...ear, message: (message) => overheard.push(message.type) && ear.message(message) })
    accept(wire)
  }
  return { ...world, network: { listen: (address, accept) => world.network.listen(address, tapped(accept)) } }
}

beforeAll(async () => {
  master = await bed.master()
  fingerprint = (await master.run('key', '--finger-fleet')).stdout.trim()
  const token = await master.token('--role', 'relay')
  await bed.minions(['relay'], [master.address], token, { settings: { roles: ['relay'], listen } })
  await bed.minions(['other'], [], null, { settings: { roles: ['master'], listen }, adapt: overhearing })
  await until('the relay to be enrolled', () => nodeOf('relay').membership.self)
})

afterAll(() => bed.destroy())

test('a host with no token shows the fingerprint that its master does, while it is still pending', async () => {
  expect(parseFleetFingerprint(fingerprint)).toBe((await master.status()).fleet)
  const host = bed.minion('unpinned', [addressOf('relay')], null)
  await until('its log to show it', () => host.log().includes(fingerprint))
  expect((await host.run('status')).stdout).toMatch(new RegExp(`not enrolled[^]*fleet fingerprint: ${fingerprint}`))
  expect((await host.run('why')).stdout).toContain(fingerprint)
  expect((await host.run('key', '--finger-fleet')).stderr).toMatch(/has not joined a fleet/)
})

test('given the fingerprint by import-salt, a host passes over another fleet and joins its own', async () => {
  const host = bed.host('pinned', [])
  mkdirSync(bed.file('salt'))
  writeFileSync(bed.file('salt/minion'), 'id: pinned\nmaster_finger: aa:bb\n')
  const words = ['import-salt', bed.file('salt'), '--force', '--join', `${addressOf('other')},${addressOf('relay')}`]
  expect((await host.run(...words, '-n')).stderr).toMatch(/master_finger names Salt's key.*--fleet-fingerprint/)
  expect((await host.run(...words, '--fleet-fingerprint', fingerprint.toUpperCase())).status).toBe(0)
  expect(readFileSync(`${host.dir}/muster.yaml`, 'utf8')).toContain(fingerprint)
  host.start()
  await until('its key to be accepted', async () => (await master.run('key', '-y', '-a', 'pinned')).status === 0)
  await master.answering(1)
  expect(overheard).not.toContain('hello')

  await host.stop()
  host.flags = ['--fleet-fingerprint', fleetFingerprint(nodeOf('other').membership.fleet)]
  expect(await host.start().exited).not.toBe(0)
  expect(host.log()).toContain(`but this host is in the fleet ${fingerprint}`)
})

test('another fleet hears no hello, and the agent exits with both fingerprints', async () => {
  const host = bed.host('astray', ['--join', addressOf('other'), '--fleet-fingerprint', fingerprint]).start()
  expect(await host.exited).not.toBe(0)
  const theirs = fleetFingerprint(nodeOf('other').membership.fleet)
  expect(host.log()).toContain(`another fleet, whose fingerprint is ${theirs}, and fleet_fingerprint is ${fingerprint}`)
  expect(new Set(overheard)).toEqual(new Set(['credentials-wanted', 'goodbye']))
})

test('a slip of one digit, or a cut, is refused as mistyped', async () => {
  const slips = [...fingerprint].map(
    (char, at) => fingerprint.slice(0, at) + (char === '0' ? '1' : '0') + fingerprint.slice(at + 1),
  )
  const cuts = [...fingerprint].map((_, at) => fingerprint.slice(0, at))
  // One slip in 65,536 has the right checksum by chance.
  expect([...slips, ...cuts].filter((text) => parseFleetFingerprint(text)).length).toBeLessThan(2)
  const host = bed.host('typo', ['--join', master.address], { fleet_fingerprint: fingerprint.slice(0, -1) }).start()
  expect(await host.exited).not.toBe(0)
  expect(host.log()).toMatch(/muster.yaml, line 3: fleet_fingerprint: .*cut short or mistyped/)
})

test("a copy of a relay's credentials proves nothing for another key", () => {
  const { roster, key, fleet } = nodeOf('relay').membership
  const stranger = nodeOf('other').membership
  const copied = credentialsOf(roster, key)
  expect(provenFleet(ed25519, copied, key)).toBe(fleet)
  expect(provenFleet(ed25519, copied, stranger.key)).toBeUndefined()
  expect(provenFleet(ed25519, { ...copied, grants: [stranger.roster.founding.signed] }, stranger.key)).toBeUndefined()
})
