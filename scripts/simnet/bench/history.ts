// Looking things up on a master with a long history.
import { randomBytes } from 'node:crypto'
import { batches } from '../../../src/base/batches.ts'
import { limits } from '../../../src/base/limits.ts'
import { blankProgress, queuedRow } from '../../../src/jobs/rows.ts'
import type { Node } from '../../../src/node/node.ts'
import type { Job, Update } from '../../../src/protocol/history.ts'
import { formatJid } from '../../../src/protocol/jid.ts'
import type { Grant } from '../../../src/protocol/records.ts'
import { encode } from '../../../src/value/codec.ts'
import type { ProcessHost } from '../process-host.ts'
import { quiet } from '../usage.ts'
import { runningPids, withFleet } from './fleets.ts'
import { grantOf, newSigner, pingReport, preparedMaster } from './prepared.ts'
import { count, names, type Options, type Row, scaled } from './rows.ts'
import { expectCount, sampleBoth, timed } from './timing.ts'

const MINIONS = 50
const JOBS_A_WRITE = 100
const LISTED_JOBS = 50
const SIGNATURE_BYTES = 64

/** Nothing checks a signature again once it is stored, so random bytes stand for them. */
function finishedPing(issuer: string, minions: Grant[], submittedAtMs: number): Update {
  const jid = formatJid(submittedAtMs, 0)
  const body = encode(pingReport(jid))
  const signatures = randomBytes(SIGNATURE_BYTES * minions.length)
  const rows = minions.map((grant, index) => {
    const signature = signatures.subarray(index * SIGNATURE_BYTES, (index + 1) * SIGNATURE_BYTES)
    const report = { by: grant.key, body, signature }
    return { ...queuedRow(grant), outcome: 'ok' as const, open: false, revision: 3, report }
  })
  const job: Job = {
    jid,
    issuer,
    issuerId: 'master',
    target: { type: 'glob', expression: '*', delimiter: ':', site: null },
    calls: [{ fun: 'test.ping', words: [], unparsed: [], typed: null }],
    user: 'bench',
    origin: null,
    depth: 0,
    submittedAtMs,
    timeoutMs: limits.startDeadlineMs,
    deliverWithinMs: null,
    rollout: null,
    sites: [['default', minions.length]],
  }
  return { job, isNew: true, rows, progress: { ...blankProgress({ ok: minions.length }), revision: 2, open: false } }
}

/** Gives the jid in the middle of the history. */
async function fill({ membership, master }: Node, jobs: number): Promise<string> {
  const minions = names('minion', MINIONS).map((id) => grantOf(newSigner().key, id, 'default', 'minion'))
  membership.issue(...minions)
  const firstMs = Date.now() - jobs
  for (const some of batches(Array(jobs).keys(), JOBS_A_WRITE)) {
    const updates = some.map((index) => finishedPing(membership.key, minions, firstMs + index))
    await master?.jobStore.record(updates, 'commit')
  }
  return formatJid(firstMs + Math.floor(jobs / 2), 0)
}

async function timeLookup(master: ProcessHost, words: string[], entries: number): Promise<number> {
  const [ms, { stdout }] = await timed(() => master.run('--out=json', ...words))
  expectCount(`entries from ${words.join(' ')}`, Object.keys(JSON.parse(stdout)).length, entries)
  return ms
}

export async function* history(options: Options): AsyncIterable<Row> {
  const jobs = scaled(1_000_000 / MINIONS, options)
  yield* await withFleet(async (fleet) => {
    const [full, oldJid] = await preparedMaster(fleet, (node) => fill(node, jobs))
    const [empty, onlyJid] = await preparedMaster(fleet, (node) => fill(node, 1))
    await quiet(runningPids(fleet))
    const compare = async (name: string, time: (master: ProcessHost, jid: string, held: number) => Promise<number>) => {
      const timers = [() => time(full, oldJid, jobs), () => time(empty, onlyJid, 1)] as const
      const [samples, baseline] = await sampleBoth(options.runs, ...timers)
      const against = [{ peer: 'a store with 1 job', samples: baseline, maxRatio: 2 }]
      return { work: `\`${name}\`, ${count(jobs * MINIONS)} stored results`, unit: 'ms', samples, against } as const
    }
    return [
      await compare('job show', (master, jid) => timeLookup(master, ['job', 'show', jid], MINIONS)),
      await compare('job list', (master, _, held) => timeLookup(master, ['job', 'list'], Math.min(held, LISTED_JOBS))),
      await compare('manage.down', (master) => timeLookup(master, ['run', 'manage.down'], MINIONS)),
    ]
  })
}
