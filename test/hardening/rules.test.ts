// The security rules, against a minion, a relay and a site master that misbehave. All are real agents in this process.
import { mkdirSync, statSync, writeFileSync } from 'node:fs'
import path from 'node:path'
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { SILENT } from '../../scripts/simnet/crowd.ts'
import { until } from '../../scripts/simnet/until.ts'
import { formatAddress } from '../../src/base/address.ts'
import { limits } from '../../src/base/limits.ts'
import type { Reply } from '../../src/features/control.ts'
import { loadSettings } from '../../src/features/settings.ts'
import { shortNames } from '../../src/fleet/keys.ts'
import { signStatement, verifyStatement } from '../../src/fleet/signing.ts'
import { oneTimeKey } from '../../src/net/sealing/one-time.ts'
import type { Wire, World } from '../../src/net/world.ts'
import { type Agent, startAgent } from '../../src/node/agent.ts'
import { decodeValue, encode, encodeValue } from '../../src/value/codec.ts'
import { toDict } from '../../src/value/value.ts'
import { Testbed } from '../support/testbed.ts'

const bed = new Testbed()
const worlds = new Map<string, World>()
const warnings: string[] = []
const NEVER = new AbortController().signal
const TERMS = { roles: ['minion'], site: null, id: null, ttlMs: null, uses: null, ephemeralMs: null }
const LIES = toDict({ id: 'web2', site: 'west', role: 'db' })
let master: Agent
let acceptWire: (wire: Wire) => void

const nodeOf = (id: string) => (id === 'master' ? master : bed.crowd.agents.get(id)).node
const memberOf = (id: string) => nodeOf(id).membership
const keyOf = (id: string) => memberOf(id).key
const glob = (expression: string) => ({ type: 'glob', expression, delimiter: ':', site: null })
const echo = (word: string) => [{ fun: 'test.echo', words: [word], unparsed: [], typed: null }]

async function all(replies: AsyncIterable<Reply>) {
  const list = []
  for await (const reply of replies) list.push(reply)
  return list
}

const asOwner = (request) => all(master.control(request, NEVER))
const asMinion = (id: string, request) => all(nodeOf(id).rpc.ask(request, 0, NEVER))
const hasClock = (id: string) => nodeOf(id).channel.clocks.of(keyOf('master')).boot !== undefined

function exec(target, word: string) {
  const rest = { deliverWithinMs: null, rollout: null, subset: null, safeLimit: null, safeWindow: null }
  const submission = { target, calls: echo(word), timeoutMs: 120_000, ...rest }
  return { type: 'exec', submission, user: 'root', depth: 0, detach: false, stream: false }
}

/** `liar` claims another's id and site in its grains. */
function adapt(world: World, id: string): World {
  worlds.set(id, world)
  if (id !== 'liar') return world
  return {
    ...world,
    createExecutor: (settings) => Object.assign(world.createExecutor(settings), { grains: async () => LIES }),
  }
}

beforeAll(async () => {
  const files = {
    'muster.yaml':
      'id: master\nroles: [master]\nlisten: 127.0.0.1:0\npillar_roots: {base: [.]}\npeer: {liar: [test.echo]}',
    'top.sls': "base: {'G@id:web2': [web2], 'G@site:west': [web2], 'G@site:east': [own], 'G@role:db': [own]}",
    'web2.sls': 'secret: 1',
    'own.sls': 'own: {{ grains.id }}',
  }
  mkdirSync(bed.file('master'))
  for (const [name, text] of Object.entries(files)) writeFileSync(bed.file(`master/${name}`), text)
  const log = { ...SILENT, warn: (fields, message) => warnings.push(`${message} ${JSON.stringify(fields)}`) }
  master = await startAgent(loadSettings(bed.file('master')).settings, log, (world) => {
    const listen = (address, accept) => {
      acceptWire = accept
      return world.network.listen(address, accept)
    }
    return { ...world, network: { dial: (address) => world.network.dial(address), listen } }
  })
  const join = async (ids: string[], parent: string, role: string, site: string) => {
    const [{ token }] = await asOwner({ type: 'token-make', ...TERMS, roles: [role], site })
    const settings = role === 'minion' ? {} : { roles: [role], listen: { host: '127.0.0.1', port: 0 } }
    await bed.minions(ids, [formatAddress(nodeOf(parent).hub.address)], token, { settings, adapt })
    await until(`${ids} to be enrolled`, () => ids.every((id) => memberOf(id).self))
  }
  await Promise.all([
    join(['relay'], 'master', 'relay', 'east').then(() => join(['liar', 'web2'], 'relay', 'minion', 'east')),
    join(['rogue'], 'master', 'master', 'east'),
    join(['west1'], 'master', 'minion', 'west'),
  ])
  const isReady = (id: string) =>
    hasClock(id) &&
    memberOf(id).grant(keyOf('rogue')) &&
    master.node.master.presenceTracker.presence.links(keyOf(id))[0]
  await until('the minions to be up', () => ['liar', 'web2', 'west1'].every(isReady))
})

afterAll(async () => {
  await bed.crowd.stop()
  await master?.stop()
  await bed.destroy()
})

/** Whether a minion takes an acknowledgement, after which it would forget its result. */
function takesAck(id: string, signer: string, named: string) {
  const { minion, channel } = nodeOf(id)
  const usual = minion.onAck
  minion.onAck = vi.fn()
  const ack = { jid: '20240101000000000001', targets: shortNames([keyOf(named)]), boot: '', nowMs: 0 }
  channel.receive(encode({ type: 'ack', signed: memberOf(signer).sign('ack', ack) }))
  const taken = vi.mocked(minion.onAck).mock.calls.length > 0
  minion.onAck = usual
  return taken
}

describe('a signature', () => {
  const check = (fleet: string, purpose, signed) =>
    verifyStatement(worlds.get('web2').signatures, fleet, purpose, signed)
  const both = { serial: 1, grains: new Uint8Array(), entries: [] }

  test('holds for one purpose', () => {
    const signed = signStatement(worlds.get('web2').identity, 'ours', 'grains', both)
    expect([check('ours', 'grains', signed)?.serial, check('ours', 'mine', signed)]).toEqual([1, undefined])
  })

  test('holds in one fleet', () => {
    expect(
      check('theirs', 'grains', signStatement(worlds.get('web2').identity, 'ours', 'grains', both)),
    ).toBeUndefined()
  })
})

describe('a relay', () => {
  test("cannot acknowledge a result in a master's place", () => {
    expect([takesAck('web2', 'master', 'web2'), takesAck('web2', 'relay', 'web2')]).toEqual([true, false])
  })

  test("cannot hand a minion another's acknowledgement", () => {
    expect(takesAck('web2', 'master', 'liar')).toBe(false)
  })

  /** Passes up requests that a minion signed, and counts the jobs that come of them. */
  async function jobsFrom(word: string, changes: object[]) {
    const { boot, clock } = master.node
    const request = encode(exec(glob('web2'), word))
    const ask = { to: keyOf('master'), id: word, boot, atMs: clock.now(), request, depth: 0, next: 0 }
    for (const change of changes) {
      const payload = encode({ type: 'ask', signed: memberOf('liar').sign('ask', { ...ask, ...change }) })
      nodeOf('relay').hub.attachments.up(keyOf('liar'), { type: 'up', to: keyOf('master'), payload })
    }
    // This one takes the same way, and so is served after them.
    await asMinion('liar', exec(glob('web2'), 'after'))
    const [{ jobs }] = await asOwner({ type: 'job-list', limit: 100 })
    return jobs.filter(({ calls }) => calls[0].words[0] === word).length
  }

  test("cannot have a minion's request served twice", async () => {
    expect(await jobsFrom('twice', [{}, {}])).toBe(1)
  })

  test('cannot take a request to a master that it was not meant for', async () => {
    expect(await jobsFrom('astray', [{ to: keyOf('rogue') }])).toBe(0)
  })

  test('cannot hold a request back for later', async () => {
    expect(await jobsFrom('stale', [{ atMs: master.node.clock.now() - 60_000 }])).toBe(0)
  })

  test("cannot draw another site's minion to itself", async () => {
    const { attachments } = nodeOf('relay').hub
    const linksOf = (id: string) => master.node.master.presenceTracker.presence.links(keyOf(id))
    const genuine = attachments.get(keyOf('web2'))
    attachments.attach({ ...genuine, key: keyOf('west1') })
    attachments.attach({ ...genuine, version: 'told' })
    await until('its word on its own minion', () => linksOf('web2')[0]?.version === 'told')
    expect(linksOf('west1').map(({ node }) => node)).not.toContain(keyOf('relay'))
  })
})

describe('a site master', () => {
  test('starts no job in another site, even if the job gets there', () => {
    const number = String(memberOf('rogue').self.master.number).padStart(3, '0')
    const jid = `20240101000000000${number}`
    const timing = { boot: 'unknown', startByMs: 0, windowMs: 0 }
    const targets = shortNames([keyOf('web2'), keyOf('west1')])
    const envelope = { jid, targets, ...timing, calls: echo('x'), user: '', depth: 0, stream: false, cancel: null }
    const takes = (id: string) => {
      const offered = vi.spyOn(nodeOf(id).minion.recent, 'offered')
      nodeOf(id).channel.receive(encode({ type: 'offer', signed: memberOf('rogue').sign('envelope', envelope) }))
      return offered.mock.calls.some(([taken]) => taken.jid === jid)
    }
    expect([takes('web2'), takes('west1')]).toEqual([true, false])
  })

  test('acknowledges no result of another site', () => {
    expect([takesAck('web2', 'rogue', 'web2'), takesAck('west1', 'rogue', 'west1')]).toEqual([true, false])
  })
})

describe('a stranger', () => {
  test('asks to enrol at a bounded rate', () => {
    const { clock } = master.node
    const frozen = vi.spyOn(clock, 'now').mockReturnValue(clock.now())
    onTestFinished(() => frozen.mockRestore())
    const claim = { by: keyOf('web2'), body: new Uint8Array(), signature: new Uint8Array() }
    const empty = { fleet: null, version: '', boot: '', grants: [], holds: [], proof: null, grainsSerial: 0 }
    const hello = { type: 'hello', protocols: [0, 999], roles: ['minion'], purpose: 'link', claim, ...empty }
    const answers = Array.from({ length: 2 * limits.enrolmentsPerSecond }, (_, index) => {
      const wire = { remote: `key ${index}`, address: '', backlogBytes: 0, listen: vi.fn(), send: vi.fn(), close() {} }
      acceptWire(wire)
      wire.listen.mock.calls[0][0].message(hello)
      return wire.send.mock.calls[0][0].text
    })
    expect(answers[0]).toBe('its key has no grant')
    expect(answers.slice(limits.enrolmentsPerSecond)).toEqual(
      Array(limits.enrolmentsPerSecond).fill('too many keys are enrolling there at once'),
    )
  })

  test('cannot claim an id that would lead out of a folder', () => {
    const { identity, signatures } = worlds.get('web2')
    const isTaken = (id: string) => {
      const signed = signStatement(identity, '', 'claim', { key: identity.key, id, site: null, roles: ['minion'] })
      return verifyStatement(signatures, '', 'claim', signed) !== undefined
    }
    expect(['web.1', '..', '../x', 'a/../../x', 'a\\b', '/etc', 'a\0', 'a\n'].filter(isTaken)).toEqual(['web.1'])
  })

  test("cannot read a host's key", () => {
    expect(statSync(path.join(master.node.settings.dataDir, 'key')).mode & 0o777).toBe(0o600)
  })
})

describe('a minion', () => {
  async function pillarOfLiar() {
    const { key, unseal } = oneTimeKey()
    const [reply] = await asMinion('liar', { type: 'pillar', pillarenv: null, grains: encodeValue(LIES), sealTo: key })
    return decodeValue(unseal(reply))
  }

  test("gets no other host's pillar by claiming its id or site", async () => {
    expect(await pillarOfLiar()).toEqual(toDict({ own: 'liar' }))
  })

  test("is no target by claiming another's id or site", async () => {
    const { grains } = master.node.master
    const held = () => grains.of(memberOf('master').grant(keyOf('liar')))
    await until('its grains', () => held().has('role'))
    expect([held().get('id'), held().get('site')]).toEqual(['liar', 'east'])
  })

  test("gets none of an operator's requests served", async () => {
    const deleting = { type: 'key-change', action: 'delete', keys: [keyOf('west1')], replacing: [], user: 'root' }
    for (const request of [{ type: 'job-list', limit: 10 }, { type: 'token-make', ...TERMS }, deleting])
      await expect(asMinion('liar', request)).rejects.toThrow('that needs a master')
  })

  test("loses its link over a message that is a relay's to send", async () => {
    const { link } = nodeOf('west1').uplinks()[0]
    link.send({ type: 'roster-digests', digests: new Uint8Array() })
    await link.ended()
    expect(warnings).toContainEqual(expect.stringMatching(/sent what it may not.*roster-digests/))
  })

  test('that is revoked has nothing that it signed believed, whoever brings it', async () => {
    const signed = memberOf('liar').sign('mine', { serial: 1, entries: [] })
    expect(memberOf('master').open('mine', signed)).toBeDefined()
    await asOwner({ type: 'key-change', action: 'delete', keys: [keyOf('liar')], replacing: [], user: 'root' })
    expect(memberOf('master').open('mine', signed)).toBeUndefined()
  })
})
