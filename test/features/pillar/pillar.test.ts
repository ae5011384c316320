import { existsSync, symlinkSync } from 'node:fs'
import { afterAll, beforeAll, expect, test } from 'vitest'
import type { ProcessHost } from '../../../scripts/simnet/process-host.ts'
import { writeFiles } from '../../states/masterless.ts'
import { outcomes, Testbed } from '../../support/testbed.ts'

const bed = new Testbed()
const pillar = (more: string) => `role: << 'front' if grains.id == 'web1' else 'back' >>\n${more}`
let master: ProcessHost
let web1: ProcessHost

const ping = async (...target: string[]) => outcomes(await master.lines('-t', '60', ...target, 'test.ping'))

beforeAll(async () => {
  writeFiles(bed.root, {
    'pillar/top.sls': "base: {'*': [own]}",
    'pillar/own.sls': pillar(''),
    'stack/main.cfg': "# {{ pillar.get('tier') }}",
    'salt/fleet.sls': 'base: {front: [match: nodegroup, app]}',
    'salt/app.sls': 'a: {test.nop: [name: "<< 1 + 1 >>"]}',
  })
  master = await bed.master('master', {
    file_roots: { base: [bed.file('salt')] },
    pillar_roots: { base: [bed.file('pillar')] },
    ext_pillar: [{ stack: bed.file('stack/main.cfg') }],
    nodegroups: { front: 'I@role:front' },
    peer: { web1: [{ 'I@role:back': ['test.ping'] }] },
    state_top: 'fleet.sls',
    jinja_sls_env: { variable_start_string: '<<', variable_end_string: '>>' },
  })
  const token = await master.token()
  web1 = bed.minion('web1', [master.address], token, { failhard: true, renderer: 'json' })
  await bed.minions(['db1', 'db2'], [master.address], token)
  await master.answering(3)
})
afterAll(() => bed.destroy())

test('a job is aimed by pillar, but not by a minion', async () => {
  expect(await ping('-I', 'role:back')).toEqual({ db1: 'ok', db2: 'ok' })
  expect(await ping('-C', 'N@front or ( J@role:b.ck and *2 )')).toEqual({ web1: 'ok', db2: 'ok' })
  const probe = await web1.run('-C', 'db1 and I@role:back', 'test.ping')
  expect([probe.stdout, probe.stderr]).toEqual(['', expect.stringContaining('submitted on a master')])
  expect(outcomes(await web1.lines('-t', '60', 'db1', 'test.ping'))).toEqual({ db1: 'ok' })
  expect((await web1.run('*', 'test.ping')).stderr).toContain('may not run test.ping on web1')
})

test('a pillar that fails refuses the job, unless the target leaves its minion out', async () => {
  writeFiles(bed.root, { 'pillar/own.sls': pillar("{% if grains.id == 'db2' %}<< nothing >>{% endif %}") })
  expect(await master.run('-C', 'not I@role:front', 'test.ping')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('the pillar of db2 does not compile (own.sls, line 2)'),
  })
  expect(await master.json('-C', 'not I@role:front and not L@db2', '--preview-target')).toEqual(['db1'])
})

test("the master's top file, nodegroups and Jinja options reach a minion", async () => {
  expect(await master.json('-t', '60', 'web1', 'state.show_lowstate')).toMatchObject({ web1: [{ name: '2' }] })
})

test("a minion's own state settings do not count beside a master", async () => {
  writeFiles(bed.root, { 'salt/two.sls': 'a: test.fail_without_changes\nb: test.nop' })
  const { web1: results } = await master.json('-t', '60', 'web1', 'state.apply', 'two')
  expect(Object.values(results)).toMatchObject([{ result: false }, { result: true }])
})

test("a glob in an include does not go on without a link out of the master's roots", async () => {
  writeFiles(bed.root, { 'salt/all.sls': 'include: [far*]', 'far.sls': 'a: test.nop' })
  symlinkSync(bed.file('far.sls'), bed.file('salt/far.sls'))
  expect((await master.run('-t', '60', 'web1', 'state.apply', 'all')).stdout).toContain(
    "'far.sls' is a link that leaves",
  )
})

test("pillar= is refused for a key that the master's stack reads", async () => {
  const { stdout } = await master.run('-t', '60', 'web1', 'state.apply', 'app', 'pillar={tier: big}')
  expect(stdout).toContain("stack reads 'tier'")
})

test('beacons in a pillar are reported', async () => {
  writeFiles(bed.root, { 'pillar/own.sls': pillar('beacons: {load: []}') })
  await master.run('-t', '60', 'web1', 'saltutil.refresh_pillar')
  const { stdout, stderr } = await web1.run('status')
  expect(stdout + stderr).toContain('sets beacons')
})

test('a blackout in the pillar stops every job from its refresh on, also after a restart', async () => {
  const refresh = () => master.run('-t', '60', 'web1', 'saltutil.refresh_pillar')
  writeFiles(bed.root, { 'pillar/own.sls': pillar('minion_blackout: true\nminion_blackout_whitelist: [test.echo]') })
  await refresh()
  await web1.stop()
  await web1.start().ready()
  const jobs = await master.lines('-t', '60', 'web1', 'test.echo,test.ping', 'a', ',')
  expect(jobs.web1?.return).toEqual({ 'test.echo': 'a', 'test.ping': expect.stringContaining('blackout') })
  writeFiles(bed.root, { 'pillar/own.sls': pillar('') })
  await refresh()
  expect(await ping('web1')).toEqual({ web1: 'ok' })
})

test('a minion that starts takes up a blackout with no refresh', async () => {
  await web1.stop()
  writeFiles(bed.root, { 'pillar/own.sls': pillar('minion_blackout: true') })
  await web1.start().ready()
  await expect.poll(() => ping('web1'), { timeout: 60_000, interval: 500 }).toEqual({ web1: 'failed' })
  writeFiles(bed.root, { 'pillar/own.sls': pillar('') })
  await master.run('-t', '60', 'web1', 'saltutil.refresh_pillar')
})

test('a pillar template that loops leaves the master at work', async () => {
  const loop = `{% do salt['file.touch']('${bed.file('looping')}') %}{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}`
  writeFiles(bed.root, { 'pillar/own.sls': pillar(`{% if grains.id == 'db2' %}${loop}{% endif %}`) })
  await master.submit('-t', '60', 'db2', 'pillar.items')
  await expect.poll(() => existsSync(bed.file('looping')), { timeout: 60_000 }).toBe(true)
  expect(await master.json('-t', '60', 'web1', 'pillar.get', 'role')).toEqual({ web1: 'front' })
  await master.kill()
})
