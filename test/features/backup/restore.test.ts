import * as fs from 'node:fs'
import { join } from 'node:path'
import { gunzipSync, gzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { until } from '../../../scripts/simnet/until.ts'
import { restoreBackup } from '../../../src/features/backup/restore.ts'
import { ed25519 } from '../../../src/fleet/keys.ts'
import { frame } from '../../../src/net/control/frames.ts'
import { Tables } from '../../../src/store/tables.ts'
import { outcomes, testbed } from '../../support/testbed.ts'

test('a fleet whose only master was wiped answers again after a restore, and nothing runs twice', async () => {
  const bed = testbed()
  fs.writeFileSync(
    bed.file('react.sls'),
    `note: {local.cmd.run: [tgt: a, arg: ['echo {{ tag }} >> ${bed.file('reacted')}']]}`,
  )
  const master = await bed.master('master', { reactor: [{ 'app/*': [bed.file('react.sls')] }] })
  const data = join(master.dir, 'data')
  await bed.minions(['a', 'b', 'c'], [master.address], await master.token())
  await master.answering(3)
  const { a: large } = await master.lines('a', 'cmd.run', "head -c 4000000 /dev/zero | tr '\\0' x")

  // At the backup the rollout runs on a, and the others are queued. Then it goes on to b, where it outlasts the master.
  const run = `echo run >> ${bed.file('ran')}`
  const step = `if [ -e ${bed.file('first')} ]; then ${run}; ${bed.gate('second')}; else ${run}; ${bed.gate('first')}; fi`
  const rollout = await master.submit('-b', '1', '*', 'cmd.run', step)
  await until('a to run', () => bed.appended('ran').length === 1)
  expect(await master.run('backup', bed.file('backup'))).toMatchObject({ status: 0 })
  expect(fs.statSync(bed.file('backup')).mode & 0o777).toBe(0o600)
  expect((await master.run('backup', bed.file('backup'))).stderr).toMatch(/exists.*--force/)
  expect((await master.run('backup', bed.file('no/backup'))).stderr).toMatch(/the folder .* does not exist/)
  bed.open('first')
  await until('b to run', () => bed.appended('ran').length === 2)
  await bed.minions(['late'], [master.address], await master.token())
  await until('late to answer', async () => (await master.lines('late', 'test.ping')).late?.outcome === 'ok')
  const cursors = await master.run('events', '--since', '1h', '--no-follow', '--out=jsonl')
  const { cursor } = JSON.parse(cursors.stdout.trim().split('\n').at(-1))

  expect((await master.run('restore', bed.file('backup'))).stderr).toMatch(/holds an agent's data/)
  await master.kill()
  fs.rmSync(data, { recursive: true })
  fs.mkdirSync(data, { mode: 0o755 })
  bed.open('second')
  const restored = await master.run('restore', bed.file('backup'))
  expect(restored).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/1 job had open.*sessions and tokens are void/s),
  })
  expect(fs.statSync(join(data, 'store')).mode & 0o777).toBe(0o700)
  await master.start().ready()
  await master.answering(4)

  await until("b's result", async () => (await master.lines('job', 'show', rollout)).b.outcome === 'ok')
  const lines = await master.lines('job', 'show', rollout)
  expect(lines.c).toMatchObject({ outcome: 'lost', reason: expect.stringMatching(/restored from a backup/) })
  expect(outcomes(lines).a).toMatch(/lost|ok/)
  expect(bed.appended('ran')).toHaveLength(2)
  expect((await master.lines('job', 'show', large.jid)).a.return).toHaveLength(4_000_000)

  await master.run('a', 'event.send', 'app/after')
  await until('the reaction', () => bed.appended('reacted').length === 1)
  const resumed = await master.run('events', 'app/*', '--since', cursor, '--no-follow')
  expect(resumed.stdout).toContain('app/after')

  const whole = fs.readFileSync(bed.file('backup'))
  const flipped = Buffer.from(whole)
  flipped[whole.length - 6] ^= 1
  const newer = { type: 'head', format: 1, storeFormat: 2, version: '9.0.0' }
  const spare = bed.host('spare', [])
  expect((await spare.run('backup', join(spare.dir, 'backup'))).stderr).toMatch(/no agent is running/)
  for (const [content, error] of [
    [whole.subarray(0, whole.length / 2), /is damaged/],
    [flipped, /is damaged/],
    [gzipSync(gunzipSync(whole).subarray(0, -frame({ type: 'end' }).length)), /ends too soon/],
    ['hello', /no backup/],
    [gzipSync(frame(newer)), /muster 9.0.0, a newer release/],
  ]) {
    fs.writeFileSync(bed.file('bad'), content)
    expect((await spare.run('restore', bed.file('bad'))).stderr).toMatch(error)
    expect(fs.readdirSync(spare.dir, { recursive: true }).filter((name) => name !== 'data')).toEqual(['muster.yaml'])
  }
})

test("a restore counts as lost only the master's own open jobs", async () => {
  const bed = testbed()
  const [seed, otherSeed] = [Buffer.alloc(32, 1), Buffer.alloc(32, 2)]
  const target = { type: 'glob', expression: '*', delimiter: ':', site: null }
  const job = { target, calls: [], user: 'root', origin: null, depth: 0, submittedAtMs: 0, timeoutMs: 1, sites: [] }
  const { jobs, open } = new Tables(null)
  const entries = [seed, otherSeed, otherSeed].flatMap((each, index) => {
    const jid = `2026011510203005700${index}`
    const issuer = { issuer: ed25519.signer(each).key, issuerId: 'master' }
    const writes = [
      jobs.put(jid, { ...job, ...issuer, jid, deliverWithinMs: null, rollout: null }),
      open.put(jid, true),
    ]
    return writes.map(({ key, value }) => [key, value])
  })
  const head = { type: 'head', format: 1, storeFormat: 1, version: '0.1.0', id: 'master', fleet: '', takenAtMs: 0 }
  const parts = [{ ...head, key: seed.toString('base64url') }, { type: 'entries', entries }, { type: 'end' }]
  fs.writeFileSync(bed.file('backup'), gzipSync(Buffer.concat(parts.map(frame))))
  expect(await restoreBackup(bed.file('backup'), bed.file('data'))).toMatchObject({ openJobs: 1 })
})
