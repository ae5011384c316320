import { writeFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { outcomes, testbed } from '../support/testbed.ts'

const eventually = (read) => expect.poll(read, { timeout: 120_000 })

test('a host is retried once, however the retry is repeated, and the jobs name each other', async () => {
  const bed = testbed()
  const master = await bed.master('m1', { timeout: 60 })
  const token = await master.token()
  await bed.minions(['a'], [master.address], token)
  await master.answering(1)
  const { a } = await master.lines('-L', 'a,b', 'cmd.run', `echo ran >> ${bed.file('runs')}; false`)
  const retry = (jid: string, ...flags: string[]) => master.run('job', 'retry', jid, ...flags)

  const both = await Promise.all([1, 2].map(() => retry(a.jid, '--async', '--out=json')))
  const started = both.map(({ stdout }) => JSON.parse(stdout))
  expect(started).toEqual([1, 2].map(() => ({ jid: expect.stringMatching(/^\d{20}$/), retry_of: a.jid })))
  const jids = started.map(({ jid }) => jid).sort()
  const [first = '', second = ''] = jids
  expect(outcomes(await master.lines('job', 'watch', first))).toEqual({ a: 'failed', b: 'offline' })
  expect(outcomes(await master.lines('job', 'watch', second))).toEqual({ b: 'offline' })
  expect((await master.run('job', 'show', a.jid)).stderr).toContain(`Retried by: ${first}, ${second}`)
  expect((await master.run('job', 'show', first)).stderr).toContain(`Retry of: ${a.jid}`)
  expect((await master.lines('job', 'show', a.jid)).a).toMatchObject({ retries: jids })
  expect(bed.appended('runs')).toHaveLength(2)

  await master.stop()
  await master.start().ready()
  await bed.minions(['b'], [master.address], token)
  await master.answering(2)
  expect(outcomes(await master.lines('job', 'retry', second))).toEqual({ b: 'failed' })
  expect(outcomes(await master.lines('job', 'retry', first))).toEqual({ a: 'failed' })
  for (const jid of [a.jid, first, second])
    expect(await retry(jid)).toMatchObject({ status: 2, stderr: expect.stringContaining('--again') })
  expect(bed.appended('runs')).toHaveLength(4)
  expect(outcomes(await master.lines('job', 'retry', a.jid, '--again'))).toEqual({ a: 'failed', b: 'failed' })
})

test('a host runs only the first of two retries, whether their masters act at once or know nothing of each other', async () => {
  const bed = testbed()
  const first = await bed.master('m1', { timeout: 60 })
  const token = await first.token('--role', 'master')
  const second = await bed.listener('m2', ['--master', '--join', first.address, '--token', token], { timeout: 60 })
  const minion = bed.minion('a', [first.address, second.address], await first.token())
  await Promise.all([first.answering(1), second.answering(1)])
  const { a } = await first.lines('a', 'cmd.run', `echo ran >> ${bed.file('runs')}; false`)
  await eventually(async () => outcomes(await second.lines('job', 'show', a.jid))).toEqual({ a: 'failed' })

  const raced = (await first.lines('a', 'cmd.run', `echo ran >> ${bed.file('races')}; false`)).a.jid
  await eventually(async () => outcomes(await second.lines('job', 'show', raced))).toEqual({ a: 'failed' })
  await Promise.all([first, second].map((master) => master.run('job', 'retry', raced)))
  expect(bed.appended('races')).toHaveLength(2)

  await second.stop()
  await first.answering(1)
  const retried = await first.lines('job', 'retry', a.jid)
  await Promise.all([first.stop(), minion.stop()])
  await Promise.all([second.start().ready(), minion.start().ready()])
  await second.answering(1)
  expect((await second.lines('job', 'retry', a.jid)).a).toMatchObject({
    outcome: 'refused',
    reason: expect.stringContaining(`retry ${retried.a.jid} of the same job came first`),
  })
  expect(bed.appended('runs')).toHaveLength(2)
  expect(outcomes(await second.lines('job', 'retry', a.jid, '--again'))).toEqual({ a: 'failed' })
})

test('--async gives programs a document, and people the sentence', async () => {
  const bed = testbed()
  const master = await bed.master('m1')
  const submit = async (...flags: string[]) => (await master.run('--async', ...flags, '-L', 'a', 'test.ping')).stdout
  expect(await submit()).toMatch(/^Executed command with job ID: \d{20}\n$/)
  expect(await submit('--out=jsonl')).toMatch(/^\{"jid": "\d{20}"\}\n$/)
  expect(await submit('--out=yaml')).toMatch(/^jid: '\d{20}'\n$/)
  await submit('--out=json', '--out-file', bed.file('jid'))
  expect(JSON.parse(bed.appended('jid').join(''))).toEqual({ jid: expect.any(String) })
  writeFileSync(bed.file('source'), 'text')
  const copied = await master.run('cp', '--async', '--out=json', '-L', 'a', bed.file('source'), bed.file('copy'))
  expect(JSON.parse(copied.stdout)).toEqual({ jid: expect.any(String) })
  expect(await master.run('--async', '--out=json', 'none', 'test.ping')).toMatchObject({ status: 2, stdout: '{}\n' })
})
