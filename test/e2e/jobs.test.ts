import { execFile } from 'node:child_process'
import { mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs'
import path from 'node:path'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { CHILD_ENV, MUSTER_BIN } from '../../scripts/simnet/process-host.ts'
import { until } from '../../scripts/simnet/until.ts'
import { outcomes, testbed } from '../support/testbed.ts'

test('a command crosses two relays, runs once on each target and nowhere else, and outlives a killed master', async () => {
  const bed = testbed()
  const master = await bed.master()
  const upper = await bed.relay(master, 'upper', 'east')
  const lower = await bed.relay(master, 'lower', 'annex', [upper.address])
  const token = await master.token()
  const minions = ['web1', 'web2', 'db1'].map((id) => bed.minion(id, [lower.address], token))
  await master.answering(3)

  const ran = await master.lines('web*', 'cmd.run', `echo $PPID >> ${bed.file('runs')}; echo done`)
  expect(ran).toMatchObject({
    web1: { outcome: 'ok', return: 'done', via: ['upper', 'lower'] },
    web2: { outcome: 'ok', return: 'done', via: ['upper', 'lower'] },
  })

  await master.kill()
  await master.start().ready()
  expect(await master.lines('job', 'show', ran.web1.jid)).toEqual(ran)
  expect((await master.run('job', 'list')).stdout).toContain(ran.web1.jid)
  await master.answering(3)
  expect(bed.appended('runs').sort()).toEqual(
    minions
      .slice(0, 2)
      .map(({ process }) => String(process.pid))
      .sort(),
  )
  expect(await master.json('--site', 'annex', '-G', 'site:annex', 'grains.get', 'site')).toEqual({
    web1: 'annex',
    web2: 'annex',
    db1: 'annex',
  })
})

test('jobs run side by side, and the runners show them in the shapes that Salt does', async () => {
  const bed = testbed()
  const master = await bed.master()
  const token = await master.token()
  bed.minion('web1', [master.address], token)
  const db = bed.minion('db1', [master.address], token)
  await master.answering(2)
  await db.stop()

  const jid = await master.submit('-t', '1', '*', 'cmd.run', `${bed.gate('go')}; echo hi`, 'cwd=/')
  expect(await master.json('web1', 'test.echo', 'meanwhile')).toEqual({ web1: 'meanwhile' })
  const head = {
    Function: 'cmd.run',
    Arguments: [expect.any(String), { __kwarg__: true, cwd: '/' }],
    Target: '*',
    'Target-type': 'glob',
  }
  const active = await until('the job to run', async () => (await master.json('run', 'jobs.active'))[jid])
  expect(active).toMatchObject({ ...head, Running: [{ web1: expect.any(Number) }], Returned: [] })
  expect(await master.json('run', 'jobs.lookup_jid', jid)).toEqual({})

  bed.open('go')
  expect(outcomes(await master.lines('job', 'watch', jid))).toEqual({ web1: 'ok', db1: 'offline' })
  expect(await master.json('run', 'jobs.lookup_jid', jid)).toEqual({ web1: 'hi' })
  expect(await master.json('run', 'jobs.exit_success', jid)).toEqual({ db1: false, web1: true })
  expect((await master.json('run', 'jobs.list_jobs'))[jid]).toMatchObject({
    ...head,
    StartTime: expect.stringMatching(/^\d{4}, \w{3} \d\d [\d:]{8}\.\d{6}$/),
  })
  expect(await master.json('run', 'jobs.list_job', jid)).toMatchObject({
    jid,
    Minions: ['db1', 'web1'],
    Result: { web1: { return: 'hi', retcode: 0, success: true } },
    Outcomes: { db1: { outcome: 'offline', reason: expect.stringContaining('closed as the agent stopped') } },
  })
  expect(await master.json('run', 'jobs.list_job', '20200101000000000000')).toMatchObject({
    Error: expect.any(String),
    Result: {},
  })

  expect(await master.json('run', 'manage.status')).toEqual({ up: ['web1'], down: ['db1'] })
  expect(await master.json('run', 'manage.down', 'tgt=[db1, web1]', 'tgt_type=list')).toEqual(['db1'])
  for (const name of ['up', 'present', 'alived', 'allowed'])
    expect(await master.json('run', `manage.${name}`)).toEqual(['web1'])
  for (const name of ['down', 'not_alived', 'not_reaped'])
    expect(await master.json('run', `manage.${name}`)).toEqual(['db1'])
  expect(await master.json('run', 'manage.present', 'show_ip=True')).toEqual({ web1: '127.0.0.1' })
  expect(await master.json('run', 'manage.versions')).toEqual({
    'Up to date': { web1: expect.any(String) },
    'Minion offline': { db1: false },
    Master: expect.any(String),
  })
})

test('why tells the story of a silent host, from the master and from the host', async () => {
  const bed = testbed()
  const master = await bed.master()
  const relay = await bed.relay(master, 'east-1', 'east')
  const token = await master.token()
  const [web1, web2] = ['web1', 'web2'].map((id) => bed.minion(id, [relay.address], token))
  await master.answering(2)
  await Promise.all([web1.kill(), web2.kill()])
  await until('both to be down', async () => (await master.json('run', 'manage.down')).length === 2)

  const { stdout } = await master.run('why', 'web1')
  for (const part of [
    'accepted',
    'master master > relay east-1 > web1',
    'link to relay east-1 closed',
    'went quiet then: web2',
    'within 2s',
    'test.ping: ok',
    'next',
  ]) {
    expect(stdout).toContain(part)
  }
  expect((await master.run('why', 'wbe1')).stdout).toContain('the nearest id is web1')

  await relay.kill()
  await web1.start().ready()
  await until('the refused dial', async () =>
    /connection refused[\s\S]*the connection:/.test((await web1.run('why')).stdout),
  )
  const stranger = await bed.minion('new1', [master.address], null).ready()
  await until('the pending key', async () =>
    /pending.*muster key -a new1[\s\S]*the key:/.test((await stranger.run('why')).stdout),
  )
})

test('a master can be a minion too, and keeps its secrets to itself', async () => {
  const bed = testbed()
  const master = await bed.listener('boss', ['--master', '--minion', '-l', 'trace'])
  await master.answering(1)
  const token = await master.token()
  expect(await master.json('boss', 'cmd.run', 'echo hunter2')).toEqual({ boss: 'hunter2' })
  expect(await master.json('key', '-L')).toMatchObject({ minions: ['boss'] })
  expect(await master.json('boss', 'test.pnig')).toEqual({ boss: expect.stringContaining("Did you mean 'test.ping'") })
  expect(statSync(path.join(master.dir, 'data', 'key')).mode & 0o777).toBe(0o600)
  expect(await master.stop()).toBe(0)
  expect(master.log()).not.toMatch(new RegExp(`hunter2|${token}`))
  expect(await master.run('boss', 'test.ping')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('no agent'),
  })
})

test.runIf(process.platform === 'linux')('a token that was given as a flag does not stay in ps', async () => {
  const bed = testbed()
  const master = await bed.master()
  const token = await master.token()
  const minion = await bed.minion('web1', [master.address], token).ready()
  const shown = readFileSync(`/proc/${minion.process.pid}/cmdline`, 'utf8')
  expect(shown).toContain(`--join ${master.address} --token ...`)
  expect(shown).not.toContain(token.slice(-20))
  await master.answering(1)
})

test('a port in use is named in one line', async () => {
  const bed = testbed()
  const master = await bed.master()
  const second = bed.host('second', ['--master', '--listen', master.address]).start()
  expect(await second.exited).toBe(2)
  expect(second.log()).toMatch(/^muster: cannot listen on 127\.0\.0\.1:\d+: the port is in use\..*\n$/)
})

test('the demo shows a fleet at work, and leaves nothing behind', async () => {
  const bed = testbed()
  mkdirSync(bed.file('tmp'))
  const { stdout } = await promisify(execFile)(process.execPath, [MUSTER_BIN, 'demo'], {
    env: { ...CHILD_ENV, TMPDIR: bed.file('tmp') },
  })
  expect(stdout).toMatch(/http:\/\/127\.0\.0\.1:\d+\/ui +user: demo +password: \w{18}$/m)
  expect(stdout).toContain("$ muster '*' test.ping")
  expect(stdout.match(/^ {4}True$/gm)).toHaveLength(6)
  expect(stdout.match(/Result: Changed/g)).toHaveLength(10)
  expect(readdirSync(bed.file('tmp'))).toEqual([])
})
