import { afterAll, beforeAll, expect, test } from 'vitest'
import { writeFiles } from '../../states/masterless.ts'
import { Testbed } from '../../support/testbed.ts'

const bed = new Testbed()
const eventually = (read) => expect.poll(read, { timeout: 120_000, interval: 500 })
const hosts: Record<string, Awaited<ReturnType<Testbed['master']>>> = {}

function writeRoots(id: string, word: string) {
  writeFiles(bed.file(id), {
    'salt/motd': word,
    'salt/same': 'same',
    'salt/.git/index': id,
    'pillar/top.sls': "base: {'*': [data]}",
    'pillar/data.sls': `word: ${word}`,
  })
  return { file_roots: { base: [bed.file(`${id}/salt`)] }, pillar_roots: { base: [bed.file(`${id}/pillar`)] } }
}

const differences = async (id: string) => (await hosts[id].status()).warnings.filter((text) => text.includes('differs'))

beforeAll(async () => {
  const m1 = await bed.master('m1', { ...writeRoots('m1', 'm1'), timeout: 60 })
  const join = async (id: string, flags: string[], token: string[], config: object) =>
    bed.listener(id, [...flags, '--join', m1.address, '--token', await m1.token(...token)], {
      ...writeRoots(id, id),
      timeout: 60,
      ...config,
    })
  hosts.m1 = m1
  hosts.m2 = await join('m2', ['--master', '--minion'], ['--role', 'master,minion'], {})
  const rules = { nodegroups: { web: 'web*' }, peer: { '.*': ['test.ping'] } }
  hosts.east = await join('east', ['--master', '--site', 'east'], ['--role', 'master', '--site', 'east'], rules)
  await bed.minions(['web1'], [hosts.east.address], await m1.token('--site', 'east'))
  await Promise.all([m1.answering(2), hosts.m2.answering(2), hosts.east.answering(1)])
})
afterAll(() => bed.destroy())

const READ = ['cp.get_file_str,pillar.get', 'salt://motd', ',', 'word']

test.each(['m1', 'm2', 'east'])('a job of %s reads its files and pillar, on every target', async (id) => {
  const lines = Object.values(await hosts[id].lines('*', ...READ))
  expect(lines.map((line) => Object.values(line.return))).toEqual(Array(id === 'east' ? 1 : 2).fill([id, id]))
})

test('status names what differs, with no paths on a site master, until it no longer does', async () => {
  const roots = 'file_roots:base (motd); pillar_roots:base (data.sls)'
  await eventually(async () => (await differences('m1')).sort()).toEqual([
    'master east differs from this one in file_roots:base (motd); nodegroups; peer; pillar_roots:base (data.sls)',
    `master m2 differs from this one in ${roots}`,
  ])
  await eventually(() => differences('east')).toContain(
    'master m1 differs from this one in file_roots:base; nodegroups; peer; pillar_roots:base',
  )
  writeRoots('m2', 'm1')
  await eventually(() => differences('m1')).toEqual([expect.stringContaining('master east')])
})

test('a job whose issuer is away waits for it, and takes nothing from a master in reach', async () => {
  const wait = `echo >> ${bed.file('began')} yes; ${bed.gate('go')}; echo >> ${bed.file('reads')} yes`
  writeRoots('m2', 'm2')
  const jid = await hosts.m2.submit('web1', `cmd.run,${READ[0]}`, wait, ',', ...READ.slice(1))
  await eventually(() => bed.appended('began')).toEqual(['yes'])
  await hosts.m2.kill()
  bed.open('go')
  await eventually(() => bed.appended('reads')).toEqual(['yes'])
  await hosts.m2.start().ready()
  await eventually(async () => (await hosts.m2.lines('job', 'show', jid)).web1).toMatchObject({
    outcome: 'ok',
    return: { 'cp.get_file_str': 'm2', 'pillar.get': 'm2' },
  })
})
