import fc from 'fast-check'
import * as v from 'valibot'
import { expect, test } from 'vitest'
import { VirtualDisk } from '../../scripts/simnet/seeded/disk.ts'
import { Life } from '../../scripts/simnet/seeded/life.ts'
import { VirtualNetwork } from '../../scripts/simnet/seeded/network.ts'
import { Stage } from '../../scripts/simnet/seeded/stage.ts'
import { Tally } from '../../scripts/simnet/seeded/tally.ts'
import { VirtualWire } from '../../scripts/simnet/seeded/wire.ts'
import { Condition } from '../../src/base/condition.ts'
import { Links } from '../../src/net/links/links.ts'
import { ReplicatedLog } from '../../src/net/replication/replicated-log.ts'
import { ReplicatedMap } from '../../src/net/replication/replicated-map.ts'
import { Journal } from '../../src/store/journal.ts'
import { Table } from '../../src/store/table.ts'
import { feedKey } from '../../src/store/tables.ts'
import { decode } from '../../src/value/codec.ts'
import { holds } from '../support/property.ts'

const KEYS = ['a', 'b', 'c', 'd']
const grant = (key) => ({ key, id: key, site: 'default', master: { scoped: false } })
const quiet = { debug() {}, info() {}, warn() {}, error() {} }

/** Each feed holds the numbers from 1 up. A batch has two at most, so that most pulls resume in mid-feed. */
async function openLog(host, hub, disk, skipsOthers) {
  const [entries, serials] = [new Table(disk, 'data', v.number()), new Table(disk, 'serial', v.number())]
  const [heads, grown] = [await serials.all(), new Condition(host.clock)]
  const append = async (origin, numbers) => {
    const puts = numbers.map((number) => entries.put(feedKey(origin, number), number))
    await host.journal.commit([...puts, serials.put(origin, numbers.at(-1))], true)
    heads.set(origin, numbers.at(-1))
    grown.notify()
  }
  let lastId = 0
  new ReplicatedLog(host, hub, {
    messages: ['pull', 'changes'],
    heads: () => heads,
    grown,
    pull: (_, others) => ({ type: 'pull', id: ++lastId, serials: [...heads], skip: skipsOthers ? others : [] }),
    answers: skipsOthers ? (batch, pull) => batch.id === pull.id : undefined,
    positions: ({ serials, skip }) => [...serials, ...skip.map((key) => [key, Infinity])],
    async read([{ origin, after, last }], _, { id }) {
      const wanted = [after + 1, after + 2].filter((serial) => serial <= last)
      return { type: 'changes', id, origin, numbers: await entries.getMany(wanted.map((n) => feedKey(origin, n))) }
    },
    origins: ({ origin }) => [origin],
    async store({ origin, numbers }, _, mayTake) {
      const news = numbers.filter((number) => number > (heads.get(origin) ?? 0))
      if (mayTake(origin) && news.length > 0) await append(origin, news)
    },
  })
  const { key } = host.membership
  return () => append(key, [(heads.get(key) ?? 0) + 1]).catch(() => {})
}

/** Any master writes any key. The value is its own version. */
async function openMap(host, hub, disk, onDiskOnly) {
  const map = new ReplicatedMap(host, hub, {
    table: new Table(disk, 'data', v.number()),
    write: (writes) => host.journal.syncEventually(writes),
    onDiskOnly,
    versionOf: (value) => value,
    bytesOf: () => 8,
    isFor: () => true,
    held: (serials) => ({ type: 'grains-held', serials }),
    shared: (entries) => ({ type: 'grains-shared', entries }),
  })
  host.links.on('grains-held', ({ serials }, link) => map.catchUp(link, serials))
  host.links.on('grains-shared', ({ entries }, link) => map.merge(entries, link))
  await map.load()
  return (key, version) => map.merge([[key, version]], null)
}

/** Four masters on the seeded simulation's clock, disks and wires, with nothing but one replicated structure. */
class Masters {
  constructor(seed, open) {
    this.stage = new Stage(seed, new Tally())
    this.network = Object.assign(new VirtualNetwork(this.stage), { checksFrames: false })
    this.open = open
    /** The highest value that any disk has synced under each name. */
    this.synced = new Map()
    this.all = KEYS.map((key) => ({ key, disk: new VirtualDisk(this.stage, (writes) => this.note(writes)) }))
  }

  note(writes) {
    for (const { key, value } of writes) this.synced.set(key, Math.max(this.synced.get(key) ?? 0, decode(value)))
  }

  async start(master) {
    const { key } = master
    const life = new Life(this.stage.timeline)
    const clock = { now: () => this.stage.nowMs, after: (ms, action) => life.after(ms, action) }
    const [disk, peers, listeners] = [master.disk.open(life), new Map(), []]
    const roster = { grant, everMaster: grant }
    const membership = { key, self: grant(key), roster, grant, idOf: String, onChange() {} }
    const links = new Links(clock, quiet)
    const host = { clock, log: quiet, membership, links, journal: new Journal(disk, clock, quiet) }
    const hub = { router: { peers }, onMasterLink: (listener) => listeners.push(listener) }
    const { port } = this.network.plug({ id: key, key, life, latencyMaxMs: 40 })
    const opening = this.open(host, hub, disk)
    await this.stage.timeline.run(100)
    Object.assign(master, { life, port, peers, listeners, links, write: await opening })
  }

  link(a, b) {
    if (a === b || a.peers.has(b.key) || b.peers.has(a.key)) return
    const wire = new VirtualWire(this.network, a.port, b.port)
    for (const [master, end] of [
      [a, wire],
      [b, wire.other],
    ]) {
      const link = Object.assign(master.links.open(end, true), { kind: 'master' })
      master.peers.set(link.remote, link)
      link.onEnd(() => master.peers.delete(link.remote))
      for (const listener of master.listeners) listener(link)
    }
  }

  async play({ action, who, whom, ms }, step) {
    const [a, b] = [this.all[who], this.all[whom]]
    const { timeline } = this.stage
    if (action === 'write') void a.write(b.key, step + 1)
    if (action === 'link') this.link(a, b)
    if (action === 'lose') for (const wire of a.port.wires) if (wire.remote === b.key) wire.reset()
    if (action === 'partition')
      timeline.after(
        50 * ms,
        this.network.partition((...ends) => ends.includes(a.key)),
      )
    if (action === 'fill disk') {
      a.disk.full = true
      timeline.after(10 * ms, () => Object.assign(a.disk, { full: false }))
    }
    if (action === 'restart') {
      a.life.alive = false
      this.network.unplug(a.key, true)
      a.disk.crash(true)
      await this.start(a)
    }
    await timeline.run(ms)
  }
}

const index = fc.nat(KEYS.length - 1)
const ACTIONS = ['write', 'write', 'write', 'link', 'link', 'lose', 'partition', 'fill disk', 'restart']
const steps = fc.array(fc.record({ action: fc.constantFrom(...ACTIONS), who: index, whom: index, ms: fc.nat(200) }), {
  minLength: 20,
  maxLength: 60,
})

test.each([
  ['log', openLog],
  ['map', openMap],
])('the replicas of a %s come to hold all that any of them synced, whatever befell them', async (_, open) => {
  const property = fc.asyncProperty(fc.nat(), fc.boolean(), steps, async (seed, variant, plan) => {
    const masters = new Masters(seed, (...parts) => open(...parts, variant))
    const { all, stage } = masters
    for (const master of all) await masters.start(master)
    for (const [at, step] of plan.entries()) await masters.play(step, at)
    await stage.timeline.run(40_000)
    for (const [at, master] of all.slice(1).entries()) masters.link(all[at], master)
    await stage.timeline.run(1000)
    // Every link but those of a chain goes silent, so the last writes have to find another way, of up to three hops.
    for (const wire of masters.network.wires())
      wire.deaf = Math.abs(KEYS.indexOf(wire.port.key) - KEYS.indexOf(wire.remote)) > 1
    for (const [at, master] of all.entries()) void master.write(master.key, plan.length + at + 1)
    await stage.timeline.run(40_000)

    expect(masters.synced.size).toBeGreaterThanOrEqual(KEYS.length)
    for (const { disk } of all)
      expect(new Map([...disk.current].map(([name, value]) => [name, decode(value)]))).toEqual(masters.synced)
  })
  await holds(property, 40)
})
