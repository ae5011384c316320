import { mkdirSync, writeFileSync } from 'node:fs'
import path from 'node:path'
import { expect, test } from 'vitest'
import type { ProcessHost } from '../../scripts/simnet/process-host.ts'
import { until } from '../../scripts/simnet/until.ts'
import { testbed } from '../support/testbed.ts'

function write(host: ProcessHost, files: Record<string, string>) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(host.dir, name)), { recursive: true })
    writeFileSync(path.join(host.dir, name), text)
  }
}

async function reload(host: ProcessHost, config: string | object) {
  const count = () => host.log().match(/reloaded the config|was not reloaded/g)?.length ?? 0
  const before = count()
  write(host, { 'muster.d/more.conf': typeof config === 'string' ? config : JSON.stringify(config) })
  host.signal('SIGHUP')
  await until('the reload', () => count() > before)
}

test('SIGHUP reloads the config, and SIGUSR2 stops the agent, and neither ends a job', async () => {
  const bed = testbed()
  const master = await bed.master()
  const web1 = bed.minion('web1', [master.address], await master.token(), { colour: 'red', grains: { role: 'old' } })
  await master.answering(1)
  const returned = async (...words: string[]) => (await master.lines('-t', '120', ...words)).web1?.return
  const warnings = async (host: ProcessHost) => (await host.json('status')).warnings
  expect(await returned('web1', 'pillar.items')).toEqual({})
  const command = `echo started >>${bed.file('log')}; ${bed.gate('gate')}`
  const job = master.lines('-t', '120', 'web1', 'cmd.run,config.get', command, ',', 'colour')
  await until('the job to start', () => bed.appended('log').length > 0)

  write(master, {
    'files/motd': 'hello',
    'pillar/top.sls': "base: {'*': [port]}",
    'pillar/port.sls': 'port: 80',
    'react.sls': `note: {local.cmd.run: {tgt: web1, arg: ['echo reacted >>${bed.file('log')}']}}`,
  })
  const config = {
    nodegroups: { webs: 'G@role:web' },
    file_roots: { base: ['files'] },
    pillar_roots: { base: ['pillar'] },
    reactor: [{ 'deploy/done': [path.join(master.dir, 'react.sls')] }],
  }
  await reload(master, config)
  const routines = {
    schedule: {
      tick: { function: 'cmd.run', args: [`echo ticked >>${bed.file('log')}`], hours: 1, run_on_start: true },
    },
    mine_functions: { 'test.echo': ['mined'] },
  }
  await reload(web1, {
    ...routines,
    colour: 'blue',
    grains: { role: 'web' },
    log_file: 'own.log',
    process_count_max: 1,
  })
  await until('the new grain', async () => (await returned('-N', 'webs', 'config.get', 'colour')) === 'blue')
  expect(await returned('web1', 'cp.get_file_str', 'salt://motd')).toBe('hello')
  expect(await returned('web1', 'pillar.items')).toEqual({ port: 80 })
  await web1.run('call', 'event.send', 'deploy/done')
  await until('the reaction', () => bed.appended('log').includes('reacted'))
  await until('the schedule', () => bed.appended('log').includes('ticked'))
  await until('the mine', async () => (await master.json('run', 'mine.get', '*', 'test.echo')).web1 === 'mined')
  expect(await warnings(master)).toEqual([])
  expect(await warnings(web1)).toEqual(['this host needs a restart for changes to: process_count_max'])
  expect(await returned('web1', 'file.read', path.join(web1.dir, 'own.log'))).toMatch(
    /"process_count_max","msg":"these changes need a restart/,
  )

  for (const name of ['large', 'larger', 'largest']) await returned('web1', 'grains.setval', name, 'x'.repeat(100_000))
  await until('the warning', async () => (await warnings(web1)).join().includes('grains are larger than 256 KiB'))
  await returned('web1', 'grains.delkey', 'largest')
  await until('the warning to end', async () => (await warnings(web1)).length === 1)

  await reload(master, 'nodegroups: {}\ntimeout: soon\n')
  expect(await warnings(master)).toEqual([expect.stringMatching(/old one stays: .*more.conf, line 2: timeout/)])
  expect(await returned('-N', 'webs', 'test.ping')).toBe(true)

  // A rule is judged against the rest of the config, and only then does any of it count.
  await master.run('user', 'add', 'ann', '--no-password')
  const rightsOfAnn = async () => (await master.json('user', 'list'))[0].eauth
  await reload(master, { external_auth: { auto: { ann: [{ 'N@webs': ['test.ping'] }] } } })
  expect(await warnings(master)).toEqual([expect.stringContaining("the access rule of ann for 'N@webs'")])
  expect(await rightsOfAnn()).toEqual([])
  await reload(master, { ...config, external_auth: { auto: { ann: [{ 'N@webs': ['test.ping'] }] } } })
  expect(await warnings(master)).toEqual([])
  expect(await rightsOfAnn()).toEqual(['auto'])

  for (const host of [web1, master]) host.signal('SIGUSR2')
  await until('the signal to be heard', () => web1.log().includes('as soon as it runs no job'))
  expect(await returned('web1', 'cmd.run', 'echo still here')).toBe('still here')
  bed.open('gate')
  // The job kept the config that it started with.
  expect((await job).web1).toMatchObject({ outcome: 'ok', return: { 'config.get': 'red' } })
  expect(await Promise.all([web1.exited, master.exited])).toEqual([0, 0])
})
