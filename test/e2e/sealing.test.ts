// What a relay that keeps everything can read, and what it gains by lying. All are real agents, with a tap in the relay.
import * as fs from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import type { ProcessHost } from '../../scripts/simnet/process-host.ts'
import { until } from '../../scripts/simnet/until.ts'
import { formatAddress } from '../../src/base/address.ts'
import { readStatement } from '../../src/fleet/signing.ts'
import { openEnvelope } from '../../src/net/sealing/envelopes.ts'
import { decode, encode } from '../../src/value/codec.ts'
import { markedMaster, sendMarkers } from '../support/markers.ts'
import { outcomes, Testbed } from '../support/testbed.ts'

const bed = new Testbed()
const carried: Uint8Array[] = []
const published = []
const agent = (id) => bed.crowd.agents.get(id)
const keyOf = (id) => agent(id).node.membership.key
const readable = () => [
  ...new Set(
    Buffer.concat(carried)
      .toString('latin1')
      .match(/marker-[a-z]+/g),
  ),
]
let master: ProcessHost
let relayAddress = ''
/** Changes what the relay passes on. */
let meddle = (message) => message

const tap = (world) => ({
  ...world,
  gossip: {
    follow: (sites) => world.gossip.follow(sites),
    receive: (receiver) =>
      world.gossip.receive((site, data) => {
        carried.push(data)
        published.push(decode(data))
        return receiver(site, data)
      }),
  },
})

beforeAll(async () => {
  master = await markedMaster(bed)
  const settings = { roles: ['relay'], site: 'east', listen: { host: '127.0.0.1', port: 0 } }
  await bed.minions(['east-1'], [master.address], await master.token('--role', 'relay'), { settings, adapt: tap })
  const { node, network } = agent('east-1')
  const { router } = node.hub
  const pass = router.pass.bind(router)
  router.pass = (message) => {
    carried.push(message.payload)
    pass(meddle(message))
  }
  const openBulk = network.openBulk.bind(network)
  network.openBulk = async (wire) => {
    const stream = await openBulk(wire)
    const read = stream.read.bind(stream)
    stream.read = async function* (request, ...rest) {
      carried.push(request)
      for await (const chunk of read(request, ...rest)) {
        carried.push(chunk)
        yield chunk
      }
    }
    return stream
  }
  relayAddress = formatAddress(node.hub.address)
  await bed.minions(['web1', 'web2', 'web3'], [relayAddress], await master.token())
  await master.answering(3)
})

afterAll(() => bed.destroy())

test('a relay can read nothing that it carries or caches', async () => {
  await sendMarkers(bed, master)
  const folder = bed.file('crowd/east-1')
  const files = fs.readdirSync(folder, { recursive: true }).map((name) => join(folder, name))
  expect(files.filter((file) => file.includes('carried/sealed/')).length).toBeGreaterThan(1)
  for (const file of files) if (fs.statSync(file).isFile()) carried.push(fs.readFileSync(file))
  expect(Buffer.concat(carried).length).toBeGreaterThan(4_000_000)
  expect(readable()).toEqual([])
})

test("a site's job is one publication, which neither a later host nor a revoked one can read", async () => {
  const siteKeyOf = (id) =>
    new Promise((resolve) => {
      const { channel } = agent(id).node
      channel.onClock((_, { siteKey }) => resolve(siteKey))
      for (const key of channel.reach().keys()) channel.askTime(key)
    })
  const publish = async (count) => {
    const lines = await master.lines('-t', '60', '*', 'test.echo', 'marker-site')
    expect(Object.values(lines).map((line) => line.return)).toEqual(Array(count).fill('marker-site'))
    // An earlier ping's publication may come late, and so may this one, if a resend has overtaken it.
    const own = () => published.filter((signed) => readStatement('envelope', signed).jid === lines.web1.jid)
    await until('the publication', () => own().length > 0)
    expect(own().length).toBe(1)
    return own()[0]
  }
  const reads = (id, signed, siteKey) =>
    openEnvelope(agent(id).node, readStatement('envelope', signed), signed.by, siteKey)?.calls[0].words

  const first = await publish(3)
  const earlyKey = await siteKeyOf('web1')
  await bed.minions(['late'], [relayAddress], await master.token())
  await master.answering(4)
  const lateKey = await siteKeyOf('late')
  const second = await publish(4)
  expect(reads('late', first, lateKey)).toBeUndefined()
  expect(reads('late', second, lateKey)).toEqual(['marker-site'])
  expect(reads('web1', second, earlyKey)).toEqual(['marker-site'])
  expect(await siteKeyOf('east-1')).toBeUndefined()

  await master.run('key', '-d', 'late', '-y')
  // With no resend to fall back on, the others must fetch the new key and open the publication itself.
  meddle = (message) => (decode(message.payload).type === 'offer' ? { ...message, to: [] } : message)
  expect(reads('late', await publish(3), lateKey)).toBeUndefined()
  meddle = (message) => message
  expect(readable()).toEqual([])
})

test('a relay that makes both ends look old gets nothing in plain text', async () => {
  const { channel } = agent('web1').node
  let probes = 0
  meddle = (message) => {
    const { box: _, ...payload } = decode(message.payload)
    if (payload.type === 'offer' && decode(payload.signed.body).probe) probes++
    return payload.type === 'time-wanted' ? { ...message, payload: encode(payload) } : message
  }
  const { attachments } = agent('east-1').node.hub
  attachments.attach({ ...attachments.get(keyOf('web1')), version: '0.1.0' })
  const [masterKey] = channel.reach().keys()
  await new Promise((resolve) => {
    channel.onClock(resolve)
    channel.askTime(masterKey)
  })
  expect(channel.predatesSealing(masterKey)).toBe(false)

  const jid = await master.submit('-t', '120', 'web1', 'test.echo', 'marker-downgrade')
  await until('a second probe', () => probes > 1)
  expect(readable()).toEqual([])
  meddle = (message) => message
  expect(outcomes(await master.lines('job', 'watch', jid))).toEqual({ web1: 'ok' })
  expect(readable()).toEqual([])
})

test("a minion seals nothing to a relay or another site's master that is passed off as its master", async () => {
  const settings = { roles: ['master'], listen: { host: '127.0.0.1', port: 0 } }
  await bed.minions(['west'], [master.address], await master.token('--role', 'master', '--site', 'west'), { settings })
  const { membership, channel } = agent('web2').node
  await until('the grant of the other master', () => agent('west').node.membership.self)
  membership.learn(
    [...agent('west').node.membership.roster.records()].map(({ signed }) => signed),
    null,
  )
  expect(membership.grant(keyOf('west'))?.master?.scoped).toBe(true)

  const [genuine] = channel.reach().keys()
  const masters = [keyOf('east-1'), keyOf('west'), genuine].map((key) => ({ key, epoch: 'e', direct: true }))
  const sentTo = new Set()
  channel.setRoute('link', { name: 'false', masters, send: ({ to }) => sentTo.add(to) })
  for (const { key } of masters) channel.receive(encode({ type: 'grains-wanted', master: key }))
  expect([...sentTo]).toEqual([genuine])
})
