// The master's side of a fleet too large to run: real relays feed it reports that were sealed beforehand.
import { writeFileSync } from 'node:fs'
import path from 'node:path'
import { askForOne } from '../../../src/cli/client.ts'
import { ed25519 } from '../../../src/fleet/keys.ts'
import { chacha20Poly1305 } from '../../../src/fleet/sealing.ts'
import { signStatement, unsigned } from '../../../src/fleet/signing.ts'
import { openDataDir } from '../../../src/node/data-dir.ts'
import type { Node } from '../../../src/node/node.ts'
import { formatJid } from '../../../src/protocol/jid.ts'
import { sortable } from '../../../src/store/tables.ts'
import { encode, encodeValue } from '../../../src/value/codec.ts'
import { until } from '../until.ts'
import { memoryMiB, quiet } from '../usage.ts'
import { withFleet } from './fleets.ts'
import { grantOf, newSigner, pingReport, preparedMaster } from './prepared.ts'
import { Processes } from './processes.ts'
import { count, names, type Options, type Row, scaled } from './rows.ts'
import { type Asking, sampleBoth, type Timer, timeJob } from './timing.ts'
import type { Recording, ReplayOrders } from './workers/replay.ts'

const RELAYS = 5
const RUNS = 5
const START_DEADLINE_MS = 60_000
const START_MAX_MS = 300_000
/** A master's next jid follows its last, so one that lies ahead makes the jids known in advance. */
const JIDS_AHEAD_MS = 24 * 3600 * 1000

/** Enrols a site's minions, each with this machine's grains, and records their answers to the coming jobs. */
async function recordSite(node: Node, site: string, size: number, jids: string[]): Promise<Recording> {
  const { membership, journal, tables } = node
  const fleet = membership.roster.founding.digest
  const minions = new Map(names(`${site}-minion`, size).map((id) => [id, newSigner()]))
  const signers = [...minions.values()]
  membership.issue(...[...minions].map(([id, { key }]) => grantOf(key, id, site, 'minion')))
  const grains = { serial: 1, grains: encodeValue(await node.executor().grains(site)) }
  await journal.commit(
    signers.map((signer) => tables.grains.put(signer.key, signStatement(signer, fleet, 'grains', grains))),
    false,
  )
  const upKeys = signers.map((signer) => ({ key: signer.key, up: signer.exchange(membership.key, 'minion').up }))
  const answer = ({ key, up }: { key: string; up: Uint8Array }, jid: string): string => {
    const box = chacha20Poly1305.seal(up, encode({ type: 'report', signed: unsigned(key, 'report', pingReport(jid)) }))
    return Buffer.from(encode({ type: 'sealed-up', box })).toString('base64')
  }
  const reports = Object.fromEntries(jids.map((jid) => [jid, upKeys.map((minion) => answer(minion, jid))]))
  return { keys: signers.map(({ key }) => key), reports }
}

/** The relays get the roster on their disks, which spares each of them a signature check for every minion. */
async function prepare(node: Node, root: string, minions: number): Promise<ReplayOrders['relays']> {
  const { membership, journal, tables } = node
  const lastJidMs = Date.now() + JIDS_AHEAD_MS
  await journal.commit([tables.counters.put('jid', lastJidMs)], false)
  const jids = Array.from({ length: 1 + RUNS }, (_, index) => formatJid(lastJidMs + 1 + index, 0))
  const relays = []
  for (const id of names('relay', RELAYS)) {
    const relay = { id, dataDir: path.join(root, id), recording: path.join(root, `${id}.json`) }
    const data = await openDataDir(relay.dataDir, 2 ** 23)
    membership.issue(grantOf(ed25519.signer(data.seed).key, id, id, 'relay'))
    writeFileSync(relay.recording, JSON.stringify(await recordSite(node, id, minions / RELAYS, jids)))
    relays.push({ relay, data })
  }
  const roster = [...membership.roster.records()].map(({ order, signed }) => tables.roster.put(sortable(order), signed))
  for (const { data } of relays) await data.disk.write(roster, false).finally(data.close)
  return relays.map(({ relay }) => relay)
}

interface Side {
  masterPid: number | undefined
  pids: (number | undefined)[]
  time: Timer
}

function withSide<T>(minions: number, asking: Asking, measure: (side: Side) => Promise<T>): Promise<T> {
  const processes = new Processes()
  return withFleet(async (fleet) => {
    const [master, relays] = await preparedMaster(fleet, (node) => prepare(node, processes.root, minions))
    await processes.worker('replay', { join: master.address, relays } satisfies ReplayOrders)
    // Not `manage.up`: a runner would use up one of the jids that the reports were made for.
    const options = { 'config-dir': master.dir, 'data-dir': undefined, 'log-level': undefined }
    const allUp = async () => (await askForOne(options, { type: 'status' }, 'status')).status.minions?.up === minions
    await until('every minion to be up', allUp, START_MAX_MS)
    const masterPid = master.process?.pid
    const time = () => timeJob(master, minions, asking)
    return measure({ masterPid, pids: [masterPid, ...processes.pids], time })
  }).finally(() => processes.destroy())
}

async function compare(small: Side, large: Side, few: number): Promise<Row[]> {
  const alone = (side: Side) => async () => {
    await quiet([...small.pids, ...large.pids])
    return side.time()
  }
  const [baseline, samples] = await sampleBoth(RUNS, alone(small), alone(large))
  const peakMiB = (side: Side) => [memoryMiB(side.masterPid, 'VmHWM')]
  const peer = `${count(few)} minions`
  const work = `The master's side of ${count(10 * few)} minions`
  return [
    { work, unit: 'ms', samples, against: [{ peer, samples: baseline, maxRatio: 12 }] },
    {
      work: 'Its peak RSS',
      unit: 'MiB',
      samples: peakMiB(large),
      max: 1024,
      against: [{ peer, samples: peakMiB(small) }],
    },
  ]
}

export async function* recorded(options: Options): AsyncIterable<Row> {
  const few = RELAYS * scaled(5000 / RELAYS, options)
  const asking = options.defaultDeadline ? { strict: true } : { timeoutMs: START_DEADLINE_MS }
  yield* await withSide(few, asking, (small) => withSide(10 * few, asking, (large) => compare(small, large, few)))
}
