import { expect, test } from 'vitest'
import { until } from '../../scripts/simnet/until.ts'
import { numbered, outcomes, testbed } from '../support/testbed.ts'

async function fleet(sites, config = {}) {
  const bed = testbed()
  const master = await bed.master('master', config)
  for (const [site, count] of Object.entries(sites)) {
    const relay = await bed.relay(master, `${site}-relay`, site)
    await bed.minions(numbered(site, count), [relay.address], await master.token())
  }
  await master.answering(bed.crowd.agents.size)
  return { bed, master }
}

function tally(lines) {
  const counts = {}
  for (const outcome of Object.values(outcomes(lines))) counts[outcome] = (counts[outcome] ?? 0) + 1
  return counts
}

/** The most that ran at once, by the marks that each run leaves as it begins and ends. */
function peak(marks) {
  let running = 0
  return Math.max(...marks.map((mark) => (mark === 'begin' ? ++running : --running)))
}

test('a batch through syndics: never more than its window at a time, each target once, and the dead one accounted for', async () => {
  const { bed, master } = await fleet({ east: 10, west: 10 })
  await bed.crowd.agents.get('west003').stop()
  const marks = bed.file('marks')
  const job = master.begin(
    '--out=jsonl',
    '-b',
    '25%',
    '*',
    'cmd.run',
    `echo begin >> ${marks}; ${bed.gate('go')}; sleep 0.05; echo end >> ${marks}`,
  )
  await until('a full window', () => bed.appended('marks').length === 5)
  bed.open('go')

  const { status, stderr } = await job.done
  expect(status).toBe(1)
  expect(stderr).toMatch(
    /20 targets: 19 ok, 1 offline[\s\S]*1 offline in west: link to relay west-relay closed.*west003/,
  )
  expect(peak(bed.appended('marks'))).toBe(5)
  expect(bed.appended('marks')).toHaveLength(38)
})

test('Ctrl-C pauses a rollout, which outlives its command and its master', async () => {
  const { bed, master } = await fleet({ east: 3, west: 3 })
  const job = master.begin(
    '--show-jid',
    '-t',
    '30',
    '-b',
    '1',
    '--batch-per-site',
    '*',
    'cmd.run',
    `echo ran >> ${bed.file('runs')}; ${bed.gate('go')}`,
  )
  await until('one in each site', () => bed.appended('runs').length === 2)
  job.process.kill('SIGINT')
  const { status, stderr } = await job.done
  const [jid] = /\d{20}/.exec(stderr)
  expect(status).toBe(130)

  await master.kill()
  bed.open('go')
  await master.start().ready()
  await expect
    .poll(async () => outcomes(await master.lines('job', 'show', jid)), { timeout: 120_000 })
    .toMatchObject({ east001: 'ok', west001: 'ok' })
  expect(tally(await master.lines('job', 'show', jid))).toEqual({ ok: 2, queued: 4 })
  await master.run('job', 'resume', jid)
  expect(tally(await master.lines('job', 'watch', jid))).toEqual({ ok: 6 })
  expect(bed.appended('runs')).toHaveLength(6)
})

test('canaries, failure limits, subsets and batch_safe_limit hold a job back', async () => {
  const { bed, master } = await fleet({ east: 6 }, { batch_safe_limit: 6, batch_safe_size: 1 })
  const failing = async (...options) => tally(await master.lines(...options, '*', 'cmd.run', 'exit 1'))
  expect(await failing('-b', '6', '--canary', '2')).toEqual({ failed: 2, skipped: 4 })
  expect(await failing('-b', '1', '--failhard')).toEqual({ failed: 1, skipped: 5 })
  expect(await failing('-b', '1', '--max-fail', '2')).toEqual({ failed: 3, skipped: 3 })
  expect(await failing('-b', '1', '--max-fail', '50%', '--batch-wait', '10ms')).toEqual({ failed: 4, skipped: 2 })
  expect(await failing('--subset', '2')).toEqual({ failed: 2 })
  expect(tally(await master.lines('-b', '6', '--canary', '2', '*', 'test.ping'))).toEqual({ ok: 6 })

  const marks = bed.file('marks')
  const { stderr } = await master.run('*', 'cmd.run', `echo begin >> ${marks}; sleep 0.05; echo end >> ${marks}`)
  expect(stderr).toContain('batch_safe_limit')
  expect(peak(bed.appended('marks'))).toBe(1)
  for (const wrong of ['0', 'x', '-1', '101%', '1.5']) {
    expect(await master.run(`--batch-size=${wrong}`, '*', 'test.ping')).toMatchObject({ status: 64, stdout: '' })
  }
})

test('a lost target keeps its slot until --lost-wait, and is then named as a failure', async () => {
  const bed = testbed()
  const master = await bed.master()
  const token = await master.token()
  const frozen = bed.minion('a', [master.address], token)
  await bed.minions(['b'], [master.address], token)
  await master.answering(2)
  frozen.signal('SIGSTOP')

  const patient = await master.submit('-t', '1', '-b', '1', '*', 'test.ping')
  const lines = await master.lines('-t', '1', '-b', '1', '--lost-wait', '1', '--failhard', '*', 'test.ping')
  expect(lines).toMatchObject({
    a: { outcome: 'lost', reason: expect.stringContaining('counted as a failure') },
    b: { outcome: 'skipped' },
  })
  expect(outcomes(await master.lines('job', 'show', patient))).toEqual({ a: 'lost', b: 'queued' })
  frozen.signal('SIGCONT')
  await expect
    .poll(async () => outcomes(await master.lines('job', 'show', patient)), { timeout: 120_000 })
    .toEqual({ a: 'refused', b: 'ok' })
})
