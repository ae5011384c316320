// Output past what a report holds, by each way that it can leave a host.
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import type { ProcessHost } from '../../../scripts/simnet/process-host.ts'
import { until } from '../../../scripts/simnet/until.ts'
import { Testbed } from '../../support/testbed.ts'

const SIZE = 7_000_000
const print = (size = SIZE) => `head -c ${size} /dev/zero | tr '\\0' x`
const PLUG_IN = `export default ({ declare, text }) =>
  declare({ name: 'own.run', help: '', params: { line: text() }, run: ({ line }, { call }) => call('cmd.run', [line]) })`

const bed = new Testbed()
let master: ProcessHost
let web1: ProcessHost

/** The length of the longest row of x's that the command prints. */
async function printed(host: ProcessHost, ...words: string[]): Promise<number> {
  const { status, stdout, stderr } = await host.run('--out=json', ...words)
  expect({ status, stderr: status === 0 ? '' : stderr + stdout.slice(-300) }).toEqual({ status: 0, stderr: '' })
  return Math.max(...stdout.split(/[^x]+/).map(({ length }) => length))
}

beforeAll(async () => {
  const rules = { timeout: 60, peer: { web1: ['cmd.run'] }, peer_run: { web1: ['jobs.lookup_jid'] } }
  master = await bed.master('master', rules)
  mkdirSync(bed.file('modules'))
  writeFileSync(join(bed.file('modules'), 'own.mjs'), PLUG_IN)
  web1 = bed.minion('web1', [master.address], await master.token(), { module_dirs: [bed.file('modules')] })
  await master.answering(1)
})
afterAll(() => bed.destroy())

test('muster call brings it whole, also past a frame of the control socket', async () => {
  expect(await printed(web1, 'call', 'cmd.run', print(70_000_000))).toBe(70_000_000)
  expect(await printed(web1, 'call', '--local', 'cmd.run', print())).toBe(SIZE)
})

test('a state, a template and a plug-in get it whole', async () => {
  expect(await printed(master, 'web1', 'state.single', 'cmd.run', `name=${print()}`)).toBe(SIZE)
  expect(await printed(master, 'web1', 'own.run', print())).toBe(SIZE)
  const template = `string={{ salt['cmd.run']('yes | head -c ${SIZE}') | length }} long`
  expect(await master.json('web1', 'slsutil.renderer', template)).toEqual({ web1: `${SIZE - 1} long` })
})

test('so do runners, and a minion that asks for the job', async () => {
  const { jid = '', return: value } = (await web1.lines('web1', 'cmd.run', print())).web1 ?? {}
  expect(String(value)).toHaveLength(SIZE)
  expect(await printed(web1, 'call', 'publish.publish', 'web1', 'cmd.run', print())).toBe(SIZE)
  expect(await printed(master, 'run', 'jobs.list_job', jid)).toBe(SIZE)
  expect(await printed(web1, 'call', 'publish.runner', 'jobs.lookup_jid', jid)).toBe(SIZE)
})

test("a scheduled run's waits on its minion, across a restart", async () => {
  await master.stop()
  const args = `job_args=${JSON.stringify([`yes x | tr -d '\\n' | head -c ${SIZE}; echo ran >>${bed.file('ran')}`])}`
  await web1.run('call', 'schedule.add', 'big', 'function=cmd.run', args, 'seconds=3600', 'run_on_start=True')
  await until('the run', () => bed.appended('ran').length > 0)
  await web1.run('call', 'schedule.delete', 'big')
  await web1.stop()
  await master.start().ready()
  web1.start()
  const jid = await until(
    'its job',
    async () => /(\d{20}).*schedule:big/.exec((await master.run('job', 'list')).stdout)?.[1],
  )
  expect(await printed(master, 'job', 'show', jid)).toBe(SIZE)
})
