// What a relay, a minion and a stranger can and cannot do. The agents that misbehave are real ones, with a meddled world.
import '../../src/transport/polyfill.ts'
import { RPC } from '@chainsafe/libp2p-gossipsub/message'
import { noise } from '@chainsafe/libp2p-noise'
import { yamux } from '@chainsafe/libp2p-yamux'
import { tcp } from '@libp2p/tcp'
import { multiaddr } from '@multiformats/multiaddr'
import * as lengthPrefixed from 'it-length-prefixed'
import { createLibp2p } from 'libp2p'
import { expect, onTestFinished, test } from 'vitest'
import { until } from '../../scripts/simnet/until.ts'
import { formatAddress } from '../../src/base/address.ts'
import { limits } from '../../src/base/limits.ts'
import { shortNames } from '../../src/fleet/keys.ts'
import { unsigned } from '../../src/fleet/signing.ts'
import { topicOf } from '../../src/gossip/topics.ts'
import { makeReport } from '../../src/jobs/reports.ts'
import { LINK_PROTOCOL } from '../../src/transport/libp2p-network.ts'
import { decode, encode } from '../../src/value/codec.ts'
import { numbered, outcomes, testbed } from '../support/testbed.ts'

async function relayWithin(bed, master, id, site) {
  const settings = { roles: ['relay'], site, listen: { host: '127.0.0.1', port: 0 } }
  await bed.minions([id], [master.address], await master.token('--role', 'relay'), { settings })
  const agent = bed.crowd.agents.get(id)
  return { agent, address: formatAddress(agent.node.hub.address) }
}

/** Shows `hear` everything that reaches an agent. It drops a link's message when that returns false. */
const tapped = (hear) => (world, id) => ({
  ...world,
  gossip: {
    follow: (sites) => world.gossip.follow(sites),
    receive: (receiver) =>
      world.gossip.receive((site, data) => {
        hear(id, 'gossip', data)
        return receiver(site, data)
      }),
  },
  network: {
    async dial(address) {
      const wire = await world.network.dial(address)
      const listen = wire.listen.bind(wire)
      const message = (ear) => (item) =>
        (item.type === 'down' && hear(id, decode(item.payload).type, item.payload) === false) || ear.message(item)
      wire.listen = (ear) => listen({ ...ear, message: message(ear) })
      return wire
    },
  },
})

test('120 minions on one relay all get a job from its one publication, with no help from a resend', async () => {
  const bed = testbed()
  const master = await bed.master()
  const relay = await relayWithin(bed, master, 'east-1', 'east')
  const ids = numbered('m', 120)
  const gossiped = []
  const adapt = tapped((id, way) => (way === 'gossip' ? gossiped.push(id) : way !== 'offer'))
  await bed.minions(ids, [relay.address], await master.token(), { adapt })
  await until('all to be up', async () => (await master.json('run', 'manage.up')).length === 120)
  await until('all, and the master, to read the topic', () => relay.agent.network.gossip.readers('east') === 121)

  const lines = await master.lines('-t', '30', '*', 'test.echo', 'hello')
  expect(Object.values(lines).map((line) => line.return)).toEqual(ids.map(() => 'hello'))
  expect(gossiped.sort()).toEqual(ids)
})

test("a minion sees neither the arguments of another's job, nor another site's topic", async () => {
  const bed = testbed()
  const master = await bed.master()
  const seen = { a: '', b: '', c: '', spy: '' }
  const note = (id, data) => {
    seen[id] += Buffer.from(data ?? []).toString('latin1')
  }
  const adapt = (world, id) => {
    const open = (...given) => {
      const opened = world.cipher.open(...given)
      note(id, opened)
      return opened
    }
    return { ...tapped((_, __, data) => note(id, data))(world, id), cipher: { ...world.cipher, open } }
  }
  await bed.minions(['a', 'b', 'c'], [master.address], await master.token('--site', 'east'), { adapt })
  await bed.minions(['spy'], [master.address], await master.token('--site', 'west'), { adapt })
  await master.answering(4)
  bed.crowd.agents.get('spy').network.gossip.follow(['west', 'east'])

  await master.run('-L', 'a,b', 'test.echo', 'for-a-and-b')
  await master.run('--site', 'east', '*', 'test.echo', 'for-the-east')
  await master.answering(4)
  const sawWord = (word) => Object.keys(seen).filter((id) => seen[id].includes(word))
  expect(sawWord('for-a-and-b')).toEqual(['a', 'b'])
  expect(sawWord('for-the-east')).toEqual(['a', 'b', 'c'])
})

test('a job that a relay alters or makes up does not run, and a result that it makes up is not taken', async () => {
  const bed = testbed()
  const master = await bed.master()
  const relay = await relayWithin(bed, master, 'east-1', 'east')
  await bed.minions(['web1', 'web2', 'web3'], [relay.address], await master.token())
  await master.answering(3)
  const { hub, membership } = relay.agent.node
  const keyOf = (id) => bed.crowd.agents.get(id).node.membership.key

  const deliver = hub.router.deliver
  const withheld = []
  hub.router.deliver = (key, bytes) =>
    decode(bytes).type === 'offer' ? withheld.push(decode(bytes).signed) : deliver(key, bytes)
  const jid = await master.submit('-t', '60', 'web1', 'cmd.run', `echo genuine >> ${bed.file('runs')}`)
  const genuine = await until('the envelope', () => withheld[0])
  const envelope = decode(genuine.body)
  const calls = [{ fun: 'cmd.run', words: [`echo forged >> ${bed.file('runs')}`], unparsed: [], typed: null }]
  const { sealed: _, ...unsealed } = {
    ...envelope,
    calls,
    boot: decode(hub.router.topology.signedAdverts().find(({ by }) => by === genuine.by).body).boot,
  }
  const madeUp = { ...unsealed, jid: `2${jid.slice(1, 13)}9999${jid.slice(17)}` }
  const forgeries = [
    { ...genuine, body: encode(unsealed) },
    { ...genuine, body: encode({ ...envelope, targets: shortNames([keyOf('web2')]) }) },
    membership.sign('envelope', madeUp),
    { ...membership.sign('envelope', madeUp), by: genuine.by },
  ]
  for (const signed of forgeries) {
    relay.agent.network.gossip.publish('east', encode(signed))
    for (const id of ['web1', 'web2']) deliver(keyOf(id), encode({ type: 'offer', signed }))
  }
  const result = makeReport(jid, 'failed', { reason: 'made up' })
  const neighbour = bed.crowd.agents.get('web2').node.membership
  for (const signed of [
    { ...membership.sign('report', result), by: keyOf('web1') },
    neighbour.sign('report', result),
    unsigned(keyOf('web1'), 'report', result),
  ]) {
    hub.attachments.up(keyOf('web1'), { type: 'up', to: genuine.by, payload: encode({ type: 'report', signed }) })
  }
  bed.crowd.agents
    .get('web2')
    .node.channel.send(genuine.by, { type: 'report', signed: unsigned(keyOf('web1'), 'report', result) })

  // The genuine envelope comes last on each link, twice, and to a minion that is no target as well.
  for (const id of ['web2', 'web1', 'web1']) deliver(keyOf(id), encode({ type: 'offer', signed: genuine }))
  expect(outcomes(await master.lines('job', 'watch', jid))).toEqual({ web1: 'ok' })
  hub.router.deliver = deliver
  await master.run('*', 'cmd.run', 'true')
  expect(bed.appended('runs')).toEqual(['genuine'])
})

test('a stranger never reaches gossipsub, and a bad frame ends its link and nothing else', async () => {
  const bed = testbed()
  const master = await bed.master()
  await bed.minions(['web1'], [master.address], await master.token())
  await master.answering(1)
  const stranger = await createLibp2p({ transports: [tcp()], connectionEncrypters: [noise()], streamMuxers: [yamux()] })
  onTestFinished(() => stranger.stop())
  const dial = () => stranger.dial(multiaddr(`/ip4/127.0.0.1/tcp/${master.address.split(':')[1]}`), { force: true })
  /** Sends bytes, and gives all that came back by the time that the other end hung up. */
  const exchange = async (protocol, bytes) => {
    const stream = await (await dial()).newStream(protocol)
    const forever = async function* () {
      yield bytes
      await new Promise(() => {})
    }
    stream.sink(forever()).catch(() => {})
    let answer = ''
    try {
      for await (const chunk of stream.source) answer += Buffer.from(chunk.subarray()).toString('latin1')
    } catch {}
    return answer
  }
  const frame = (bytes) => lengthPrefixed.encode.single(bytes).subarray()

  const subscription = RPC.encode({ subscriptions: [{ subscribe: true, topic: topicOf('default') }], messages: [] })
  expect(await exchange('/meshsub/1.2.0', frame(subscription)).catch(() => '')).toBe('')
  expect(await exchange(LINK_PROTOCOL, frame(encode([{ type: 'pull', id: 1, serials: [], skip: [] }])))).toContain(
    'out of turn',
  )
  await exchange(LINK_PROTOCOL, frame(Buffer.from('not CBOR at all')))
  await exchange(LINK_PROTOCOL, Uint8Array.of(0xff, 0xff, 0xff, 0x7f))
  expect(master.log()).toContain('a malformed frame')
  expect(master.log()).toContain('past the limit')
  expect(outcomes(await master.lines('*', 'test.ping'))).toEqual({ web1: 'ok' })
})

test("a minion's oversized payload ends its own link, and not its relay's", async () => {
  const bed = testbed()
  const master = await bed.master()
  const relay = await relayWithin(bed, master, 'east-1', 'east')
  await bed.minions(['web1'], [relay.address], await master.token())
  await master.answering(1)
  const [own, uplink] = [bed.crowd.agents.get('web1'), relay.agent].map(({ node }) => node.uplinks()[0].link)

  own.send({ type: 'up', to: uplink.remote, payload: new Uint8Array(limits.frameMaxBytes - 100) })
  await own.ended()
  await master.answering(1)
  expect(uplink.end).toBeNull()
})

test('a site master has no say outside its site, and cannot put itself beyond revoking', async () => {
  const bed = testbed()
  const master = await bed.master()
  const settings = { roles: ['master'], listen: { host: '127.0.0.1', port: 0 } }
  await bed.minions(['rogue'], [master.address], await master.token('--role', 'master', '--site', 'east'), { settings })
  await bed.minions(['west1'], [master.address], await master.token('--site', 'west'))
  await master.answering(1)
  const [rogue, minion] = ['rogue', 'west1'].map((id) => bed.crowd.agents.get(id).node.membership)
  await until('the whole roster', () => rogue.grant(minion.key))

  const posing = {
    type: 'revocation',
    id: 'x',
    site: 'east',
    roles: ['minion'],
    token: null,
    rejected: false,
    keeps: [],
  }
  rogue.issue(...[rogue.key, minion.key].map((key) => ({ ...posing, key, generation: Number.MAX_SAFE_INTEGER })))
  await bed.minions(
    ['east1'],
    [master.address],
    await bed.crowd.agents
      .get('rogue')
      .control({
        type: 'token-make',
        roles: ['minion'],
        site: null,
        id: null,
        ttlMs: null,
        uses: null,
        ephemeralMs: null,
      })
      .next()
      .then(({ value }) => value.token),
  )
  await master.answering(2)

  await master.run('key', '-d', 'rogue', '-y')
  await until('the revocation to reach the minion', () => !minion.grant(rogue.key))
  await master.stop()
  await master.start().ready()
  await master.answering(2)
})
