// The floor: a job's fan-out with libp2p, signatures and synced writes, and nothing else.
// It has no roster, deadline, presence, acknowledgement or schema, and its minions have no disk.
import { randomBytes } from 'node:crypto'
import type { Stream } from '@libp2p/interface'
import { multiaddr } from '@multiformats/multiaddr'
import * as lengthPrefixed from 'it-length-prefixed'
import { pushableV } from 'it-pushable'
import { parseAddress } from '../../../../src/base/address.ts'
import { batches } from '../../../../src/base/batches.ts'
import { SystemClock } from '../../../../src/base/system-clock.ts'
import { ed25519, type Signer } from '../../../../src/fleet/keys.ts'
import { Journal } from '../../../../src/store/journal.ts'
import { LevelDisk } from '../../../../src/store/level-disk.ts'
import { LAYERS, Libp2pNetwork } from '../../../../src/transport/libp2p-network.ts'
import { SILENT } from '../../crowd.ts'
import { STOCK_LAYERS } from '../../stock-layers.ts'
import { obey } from './orders.ts'

export type FloorOrders =
  | { type: 'master'; listen: string; store: string }
  | { type: 'relay'; site: string; listen: string; join: string }
  | { type: 'minions'; groups: { site: string; join: string; size: number }[] }
  /** For the master. It answers once that many reports are stored. */
  | { type: 'job'; sites: string[]; minions: number }

const PROTOCOL = '/floor/1.0.0'
const KEY_CHARS = 43
const HEADER_BYTES = KEY_CHARS + 64
const JOB_ID_BYTES = 16
const BODY_BYTES = 128
const STARTS_AT_ONCE = 16

/** Told `tuned`, it takes muster's short cuts through Noise and yamux. */
const layers = process.argv.includes('tuned') ? { ...STOCK_LAYERS, ...LAYERS } : STOCK_LAYERS

interface Peer {
  network: Libp2pNetwork
  signer: Signer
}

function seal(signer: Signer, body: Uint8Array): Uint8Array {
  return Buffer.concat([Buffer.from(signer.key), signer.sign(body), body])
}

function open(bytes: Uint8Array): { key: string; jobId: Buffer } | undefined {
  const sealed = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
  const key = sealed.toString('latin1', 0, KEY_CHARS)
  const body = sealed.subarray(HEADER_BYTES)
  const genuine = ed25519.verify(key, body, sealed.subarray(KEY_CHARS, HEADER_BYTES))
  return genuine ? { key, jobId: body.subarray(0, JOB_ID_BYTES) } : undefined
}

async function startPeer(): Promise<Peer> {
  const seed = randomBytes(32)
  const signer = ed25519.signer(seed)
  return { signer, network: await Libp2pNetwork.start(seed, signer.key, SILENT, layers) }
}

function multiaddrOf(address: string) {
  const { host, port } = parseAddress(address, 'address')
  return multiaddr(`/ip4/${host}/tcp/${port}`)
}

async function listen({ network }: Peer, address: string, take: (report: Uint8Array) => void): Promise<void> {
  const read = async (stream: Stream): Promise<void> => {
    for await (const frame of lengthPrefixed.decode(stream.source)) take(frame.subarray())
  }
  await network.libp2p.handle(PROTOCOL, ({ connection, stream }) => {
    network.gossip.admit(connection, null)
    // The other end is killed when the benchmark is over.
    read(stream).catch(() => {})
  })
  await network.libp2p.services.transports.manager.listen([multiaddrOf(address)])
}

/** Gives what sends a report up. Reports that wait together share a write. */
async function join({ network }: Peer, address: string, site: string): Promise<(report: Uint8Array) => void> {
  const connection = await network.libp2p.dial(multiaddrOf(address))
  const stream = await connection.newStream(PROTOCOL)
  const reports = pushableV<Uint8Array>()
  async function* writes(): AsyncGenerator<Uint8Array> {
    for await (const waiting of reports) yield Buffer.concat(waiting)
  }
  stream.sink(writes()).catch(() => {})
  network.gossip.follow([site])
  network.gossip.admit(connection, null)
  return (report) => reports.push(lengthPrefixed.encode.single(report).subarray())
}

async function startMinion(site: string, address: string): Promise<void> {
  const peer = await startPeer()
  const send = await join(peer, address, site)
  peer.network.gossip.receive((_, data) => {
    const job = open(data)
    if (job) send(seal(peer.signer, Buffer.concat([job.jobId], BODY_BYTES)))
    return job !== undefined
  })
}

async function startRelay(site: string, address: string, parent: string): Promise<void> {
  const peer = await startPeer()
  await listen(peer, address, await join(peer, parent, site))
  peer.network.gossip.receive((_, data) => open(data) !== undefined)
}

/** Gives what runs a job. */
async function startMaster(address: string, store: string) {
  const peer = await startPeer()
  const journal = new Journal(await LevelDisk.open(store, 8 * 2 ** 20), new SystemClock(), SILENT)
  let stored: (jobId: Buffer, key: string) => void = () => {}
  await listen(peer, address, async (value) => {
    const report = open(value)
    if (!report) return
    await journal.commit([{ key: `${report.jobId.toString('hex')}/${report.key}`, value }], true)
    stored(report.jobId, report.key)
  })
  return (sites: string[], minions: number) =>
    new Promise<void>((resolve) => {
      const id = randomBytes(JOB_ID_BYTES)
      const keys = new Set<string>()
      stored = (jobId, key) => {
        if (jobId.equals(id) && keys.add(key).size === minions) resolve()
      }
      for (const site of sites) {
        peer.network.gossip.publish(site, seal(peer.signer, Buffer.concat([id, Buffer.from(site)], BODY_BYTES)))
      }
    })
}

let runJob: Awaited<ReturnType<typeof startMaster>> | undefined

obey<FloorOrders>(async (orders) => {
  switch (orders.type) {
    case 'master':
      runJob = await startMaster(orders.listen, orders.store)
      return
    case 'relay':
      return startRelay(orders.site, orders.listen, orders.join)
    case 'minions':
      for (const { site, join: address, size } of orders.groups) {
        for (const some of batches(Array(size).keys(), STARTS_AT_ONCE)) {
          await Promise.all(some.map(() => startMinion(site, address)))
        }
      }
      return
    case 'job':
      return runJob?.(orders.sites, orders.minions)
  }
})
