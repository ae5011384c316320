import { afterAll, beforeAll, expect, test } from 'vitest'
import type { ProcessHost } from '../../../scripts/simnet/process-host.ts'
import { askPillar } from '../../../src/states/ask-pillar.ts'
import { toDict } from '../../../src/value/value.ts'
import { writeFiles } from '../../states/masterless.ts'
import { callOn } from '../../support/calls.ts'
import { Testbed } from '../../support/testbed.ts'

const bed = new Testbed()
const IDS = ['local', 'liar', 'set', 'state', 'file', 'peer']
let first: ProcessHost
let second: ProcessHost

const agentOf = (id: string) => bed.crowd.agents.get(id)
const on = (id: string, fun: string, ...words: string[]) => callOn(agentOf(id), fun, ...words)
const owner = (id: string) => on(id, 'pillar.get', 'owner')
const job = async (...words: string[]) => expect((await first.run('-t', '120', ...words)).status).toBe(0)
const eventually = (read) => expect.poll(read, { timeout: 120_000, interval: 500 })
const waiting = async (master: ProcessHost, id: string) => Object(await master.json('run', 'grains.waiting', id))[id]

beforeAll(async () => {
  writeFiles(bed.root, {
    'pillar/top.sls': "base: {'G@role:db': [db], 'not G@role:db': [web]}",
    'pillar/db.sls': 'owner: db',
    'pillar/web.sls': 'owner: web\nnext: db\nkernel: "{{ grains.kernelrelease }}"',
    'salt/top.sls': "base: {state: [promote], '*': [other]}",
    'salt/promote.sls': `{% do salt['cmd.run']('echo ran >> ${bed.file('rendered')}') %}\nrole: {grains.present: [value: {{ pillar.next }}]}`,
    'salt/other.sls': "{% if grains.get('role') == 'db' %}db: test.nop{% endif %}\nall: test.nop",
  })
  const config = {
    pillar_roots: { base: [bed.file('pillar')] },
    file_roots: { base: [bed.file('salt')] },
    peer: { peer: ['grains.setval'] },
    peer_run: { '.*': ['.*'] },
  }
  first = await bed.master('m1', config)
  const token = await first.token('--role', 'master')
  second = await bed.listener('m2', ['--master', '--join', first.address, '--token', token], config)
  await bed.minions(IDS, [first.address], await first.token())
  await Promise.all([first.answering(IDS.length), second.answering(IDS.length)])
  await Promise.all(IDS.map(owner))
})
afterAll(() => bed.destroy())

test("a master's own job changes a host's pillar at once, and nothing else does", async () => {
  await job('set', 'grains.setval', 'role', 'db')
  await job('L@state,peer', '-C', 'state.apply')
  await job('file', 'cmd.run', `echo 'role: db' >> ${agentOf('file')?.node.settings.configDir}/grains`)
  await job('file', 'saltutil.refresh_grains')
  expect(await Promise.all(['set', 'state', 'file'].map(owner))).toEqual(['db', 'db', 'db'])
  expect(bed.appended('rendered')).toEqual(['ran'])

  await job('file', 'file.write', `${agentOf('file')?.node.settings.configDir}/grains`, 'role: web')
  await job('file', 'saltutil.refresh_grains')
  expect(await owner('file')).toBe('web')

  await job('peer', 'state.single', 'grains.present', 'role', 'value=db', 'test=True')
  await on('peer', 'publish.publish', 'peer', 'grains.setval', '[role, db]')
  expect([await on('peer', 'grains.get', 'role'), await owner('peer')]).toEqual(['db', 'web'])

  await job('set', 'grains.setval', 'role', 'web')
  expect(await owner('set')).toBe('web')
  await on('set', 'grains.setval', 'role', 'db')
  expect(await owner('set')).toBe('web')
})

test('grains that are only sent along with the request give no other pillar', async () => {
  const ask = (request) => agentOf('liar')?.node.rpc.ask(request, 0, new AbortController().signal)
  const { pillar } = await askPillar(ask, toDict({ role: 'db', kernelrelease: '9.9' }), { pillarenv: null })
  expect(pillar).toEqual(toDict({ owner: 'web', next: 'db', kernel: '9.9' }))
})

test('a change on the host waits on every master, across a restart, until an operator decides on just that change', async () => {
  await on('local', 'grains.setvals', '{role: db, kernelrelease: 7.0.1-new}')
  const grains = { role: { held: null, claimed: 'db' } }
  await eventually(() => waiting(second, 'local')).toMatchObject({ state: 'waiting', grains })
  expect(await on('local', 'pillar.items')).toMatchObject({ owner: 'web', kernel: '7.0.1-new' })
  expect(await first.json('-C', 'local and I@owner:db', '--preview-target')).toEqual([])
  const { change } = await waiting(first, 'local')
  expect(await on('local', 'saltutil.runner', 'grains.accept', `[local, '${change}']`)).toContain('no minion may ask')

  await second.stop()
  await second.start().ready()
  expect((await second.status()).warnings).toEqual([expect.stringMatching(/wait for an operator.* local\b/)])
  expect((await second.run('why', 'local')).stdout).toMatch(
    new RegExp(`claimed as 'db'.*grains.accept local ${change}`, 's'),
  )
  expect(await second.json('run', 'pillar.show_pillar', 'local')).toMatchObject({ owner: 'web' })

  expect((await second.run('run', 'grains.accept', 'local', 'other')).stderr).toContain('has the change other')
  await second.run('run', 'grains.refuse', 'local', change)
  await eventually(() => waiting(first, 'local')).toMatchObject({ state: 'refused' })
  expect((await first.status()).warnings.join()).not.toContain('local')
  expect(await owner('local')).toBe('web')

  expect(await second.json('run', 'grains.accept', 'local', change)).toEqual(['local'])
  await eventually(() => waiting(first, 'local')).toBeUndefined()
  expect(await owner('local')).toBe('db')
  expect((await second.run('audit', '--action', 'grains.*')).stdout).toMatch(/grains\.accept/)
})
