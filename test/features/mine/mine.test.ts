import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { until } from '../../../scripts/simnet/until.ts'
import { LevelDisk } from '../../../src/store/level-disk.ts'
import { Tables } from '../../../src/store/tables.ts'
import { cable } from '../../support/cable.ts'
import { callOn, mining } from '../../support/calls.ts'
import { testbed } from '../../support/testbed.ts'

const PATIENCE = { timeout: 120_000 }

test("a mine that differs by site: mine.get in one site sees the other's data, also while its site master is cut off", async () => {
  const bed = testbed()
  mkdirSync(bed.file('tree'))
  const write = (name: string, text: string) => writeFileSync(bed.file(`tree/${name}`), text)
  write('top.sls', 'base: {west2: [mined], west1: [peers]}')
  write('mined.sls', 'mine_functions: {role: [{mine_function: test.echo}, from the pillar]}')
  write('peers.sls', "roles: {{ salt['saltutil.runner']('mine.get', tgt='east*', fun='role') | json }}")
  write('show.sls', "{% for id in salt['mine.get']('*', 'role') %}\n{{ id }}: test.nop\n{% endfor %}")
  const roots = { base: [bed.file('tree')] }
  const top = await bed.master('top', { pillar_roots: roots, file_roots: roots })
  const wan = await cable(top.address)
  const token = await top.token('--role', 'master,relay', '--site', 'east')
  const site = await bed.listener('east-boss', ['--master', '--relay', '--join', wan.address, '--token', token])
  const role = { role: { mine_function: 'grains.get', key: 'role' } }
  const westToken = await top.token('--site', 'west')
  await bed.minions(['east1'], [site.address], await site.token(), { settings: mining({ role: 'web' }, role) })
  await bed.minions(['west1'], [top.address], westToken, { settings: mining({ role: 'db' }, role) })
  await bed.minions(['west2'], [top.address], westToken)
  const on = (id: string, fun: string, ...words: string[]) => callOn(bed.crowd.agents.get(id), fun, ...words)

  const everyone = { east1: 'web', west1: 'db', west2: 'from the pillar' }
  await expect.poll(() => on('east1', 'mine.get', '*', 'role'), PATIENCE).toEqual(everyone)
  await expect.poll(() => on('west2', 'mine.get', '*', 'role'), PATIENCE).toEqual(everyone)
  expect(await on('west1', 'mine.get', 'west*', 'role', 'exclude_minion=True')).toEqual({ west2: 'from the pillar' })
  expect(await on('west1', 'pillar.get', 'roles')).toEqual({ east1: 'web' })
  expect(Object.keys(Object(await on('west1', 'state.show_sls', 'show')))).toEqual(['east1', 'west1', 'west2'])
  expect(await on('west1', 'mine.valid')).toEqual({ role: { 'grains.get': [{ key: 'role' }] } })

  const onlyWeb = ['allow_tgt=role:web', 'allow_tgt_type=grain']
  expect(await on('west1', 'mine.send', 'password', 'hush', 'mine_function=test.echo', ...onlyWeb)).toBe(true)
  expect(await on('east1', 'mine.get', 'west1', 'role,password')).toEqual({
    role: { west1: 'db' },
    password: { west1: 'hush' },
  })
  expect(await on('west2', 'mine.get', '*', 'password')).toEqual({})
  expect(await on('west2', 'mine.get', 'I@roles:east1:w*', 'role', 'compound')).toContain(
    'cannot be searched by pillar',
  )
  expect(await on('west2', 'mine.send', 'test.echo', 'x'.repeat(300_000))).toContain('at most 256 KiB')
  expect(await top.json('run', 'mine.update', 'west*')).toEqual({ west1: true, west2: true })

  await on('west1', 'mine.send', 'test.ping')
  await expect.poll(() => site.json('run', 'mine.get', 'west1', 'test.ping'), PATIENCE).toEqual({ west1: true })
  wan.cut()
  await until('the top to be missed', () => bed.crowd.agents.get('east1')?.node.channel.reach().size === 1)
  expect(await on('east1', 'mine.get', 'role:db', 'password', 'grain')).toEqual({ west1: 'hush' })
  await on('east1', 'mine.send', 'test.echo', 'while cut off')
  await on('east1', 'mine.delete', 'role')
  await top.run('key', '-d', 'west2', '-y')

  wan.heal()
  const after = { role: { west1: 'db' }, 'test.echo': { east1: 'while cut off' } }
  await expect.poll(() => site.json('run', 'mine.get', '*', 'role,test.echo'), PATIENCE).toEqual(after)
  await expect.poll(() => on('west1', 'mine.get', '*', 'role,test.echo'), PATIENCE).toEqual(after)
  await on('west1', 'mine.flush')
  expect(await on('west1', 'mine.get', '*', 'role')).toEqual({})
})

test('a site master holds only the entries that its site may read, also of those that it had stored whole', async () => {
  const bed = testbed()
  const top = await bed.master('top')
  const token = await top.token('--role', 'master,relay', '--site', 'east')
  const site = await bed.listener('east-boss', ['--master', '--relay', '--join', top.address, '--token', token])
  await bed.minions(['west1'], [top.address], await top.token('--site', 'west'))
  await top.answering(1)
  const west = bed.crowd.agents.get('west1')
  const [forWest, forEast] = [crypto.randomUUID(), crypto.randomUUID()]
  const send = (name: string, ...words: string[]) =>
    callOn(west, 'mine.send', name, 'mine_function=test.echo', ...words)
  const seen = () => site.json('run', 'mine.get', '*', 'open')
  await send('west', forWest, 'allow_tgt=west*')
  await send('east', forEast, 'allow_tgt=east1')
  await send('open', 'one')
  await expect.poll(seen, PATIENCE).toEqual({ west1: 'one' })

  const store = join(site.dir, 'data/store')
  const withTables = async <T>(use: (tables: Tables, disk: LevelDisk) => Promise<T>) => {
    await site.stop()
    const disk = await LevelDisk.open(store, 2 ** 20)
    return use(new Tables(disk), disk).finally(() => disk.close())
  }
  const held = (tables: Tables) => Promise.all([tables.mine.all(), tables.mineExtracts.all()])
  const names = async (tables: Tables) => {
    const [whole, extracts] = await held(tables)
    return [whole.size, [...extracts.values()].flatMap(({ entries }) => entries.map(({ name }) => name))]
  }
  const isOnDisk = (text: string) => readdirSync(store).some((file) => readFileSync(join(store, file)).includes(text))
  expect(await withTables(names)).toEqual([0, ['open']])

  const { membership } = west.node
  const entries = [
    {
      name: 'west',
      allow: { type: 'glob', expression: 'west*', delimiter: ':', site: null },
      value: Buffer.from(forWest),
    },
  ]
  await withTables((tables, disk) =>
    disk.write([tables.mine.put(membership.key, membership.sign('mine', { serial: 1, entries }))], true),
  )
  expect(isOnDisk(forWest)).toBe(true)
  await site.start().ready()
  expect(isOnDisk(forWest)).toBe(false)

  await bed.minions(['east1'], [site.address], await site.token())
  await expect.poll(() => isOnDisk(forEast), PATIENCE).toBe(true)
  expect(await withTables(names)).toEqual([0, ['east', 'open']])
})
