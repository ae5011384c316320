// What each release stored must open in every later one. scripts/sample-stores.ts made the samples, whose keys guard nothing.
import * as fs from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import { until } from '../../scripts/simnet/until.ts'
import { testbed } from '../support/testbed.ts'

const SAMPLES = join(import.meta.dirname, '../fixtures/stored')
const releases = fs.readdirSync(SAMPLES)
const forEver = { keep_jobs_seconds: 0, keep_audit_seconds: 0 }
const jidsOf = (release) => JSON.parse(fs.readFileSync(join(SAMPLES, release, 'jids.json'), 'utf8'))

test.each(releases)('the data directories of release %s open, whole', async (release) => {
  const bed = testbed()
  const start = async (role, id, flags, config = {}) => {
    const address = await freeAddress()
    const host = bed.host(id, role === 'minion' ? flags : [`--${role}`, '--listen', address, ...flags], config, address)
    fs.cpSync(join(SAMPLES, release, role), join(host.dir, 'data'), { recursive: true })
    return host.start().ready()
  }
  const master = await start('master', 'master', [], forEver)
  const jids = jidsOf(release)
  const result = async (name) => (await master.lines('job', 'show', jids[name])).web1
  const printed = async (...words) => (await master.run(...words)).stdout

  expect(await printed('--out=json', 'job', 'show', jids.values)).toMatch(/"b": 1\.0,\s+"a": 9007199254740993/)
  expect(await result('failed')).toMatchObject({ outcome: 'failed', retcode: 3, return: 'no', via: ['east-1'] })
  expect((await result('held')).outcome).toBe('queued')
  expect(await master.json('key', '-L')).toMatchObject({ minions: ['web1'], minions_pre: ['stranger'] })
  expect(await printed('--preview-target', '-G', 'tier:gold')).toContain('web1')
  expect(await printed('user', 'list')).toContain('operator')
  expect(await printed('audit', '--jid', jids.failed)).toContain('cmd.run')
  expect(await master.json('run', 'mine.get', 'web1', 'greeting')).toEqual({ web1: 'hello' })

  const relay = await start('relay', 'east-1', ['--join', master.address])
  const minion = await start('minion', 'web1', ['--join', relay.address])
  await until('the result that the minion held', async () => (await result('untaken')).return === 'kept')
  await until('the job that the master held', async () => (await result('held')).return === 'held')
  const events = () => printed('events', 'app/*', '--since', '2020-01-01T00:00', '--no-follow')
  await until('the event that waited', async () => /app\/before.*app\/waiting/s.test(await events()))
  expect((await minion.run('call', 'schedule.list')).stdout).toContain('yearly')
})

test.each(releases)('a backup of release %s is restored', async (release) => {
  const address = await freeAddress()
  const master = testbed().host('master', ['--master', '--listen', address], forEver)
  expect((await master.run('restore', join(SAMPLES, release, 'master.backup'))).status).toBe(0)
  await master.start().ready()
  expect((await master.lines('job', 'show', jidsOf(release).failed)).web1).toMatchObject({ retcode: 3, return: 'no' })
})
