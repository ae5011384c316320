import { expect, test } from 'vitest'
import { testbed } from '../support/testbed.ts'

test('saltutil.cmd on a minion: it works under the peer rules, or names the rule that is missing', async () => {
  const bed = testbed()
  const peer = { minion1$: ['grains\\..*', 'saltutil.cmd', { 'web*': ['test.echo'] }] }
  const master = await bed.master('master', { peer, peer_run: { minion1$: ['manage.up'] } })
  const relay = await bed.relay(master, 'east-1', 'east')
  const token = await master.token()
  const minion = bed.minion('minion1', [relay.address], token)
  await bed.minions(['web1', 'db1'], [relay.address], token)
  await master.answering(3)

  const everyone = Object.fromEntries(
    ['minion1', 'web1', 'db1'].map((id) => [id, { ret: { id, site: 'east' }, retcode: 0 }]),
  )
  expect(await master.json('minion1', 'saltutil.cmd', '*', 'grains.items')).toMatchObject({ minion1: everyone })
  expect(await minion.json('call', 'saltutil.cmd', '*', 'grains.items')).toMatchObject({ local: everyone })
  expect(await minion.json('call', 'publish.publish', 'web*', 'test.echo', 'hi')).toEqual({ local: { web1: 'hi' } })
  expect(await minion.json('call', 'saltutil.runner', 'manage.up')).toEqual({ local: ['db1', 'minion1', 'web1'] })
  const { web1 } = await minion.lines('web1', 'test.echo', 'forwarded')
  expect(web1.return).toBe('forwarded')
  const shown = await master.run('job', 'list')
  expect(shown.stdout.split('\n').find((line) => line.includes(web1.jid))).toContain('minion1')

  const denied = async (host, ...words) => {
    const { status, stdout, stderr } = await host.run(...words)
    expect(status).not.toBe(0)
    return stdout + stderr
  }
  const record = `echo ran >> ${bed.file('runs')}`
  expect(await denied(minion, '*', 'cmd.run', record)).toContain("peer: {'minion1': ['cmd.run']}")
  expect(await denied(minion, '*', 'grains.get,cmd.run', 'id', ',', record)).toContain('may not run cmd.run')
  expect(await denied(minion, '*', 'test.echo', 'hi')).toContain('may not run test.echo on db1')
  expect(await denied(master, 'web1', 'saltutil.cmd', '*', 'grains.items')).toContain('web1 may not run grains.items')
  expect(await denied(minion, 'call', 'publish.runner', 'manage.down')).toContain(
    "peer_run: {'minion1': ['manage.down']}",
  )
  expect(await denied(minion, 'run', 'manage.up')).toMatch(/needs a master.*peer_run.*call saltutil\.runner/)
  expect(await denied(minion, 'key', '-L')).toContain('needs a master')
  expect(bed.appended('runs')).toEqual([])

  const nest = (depth) =>
    depth === 0
      ? { tgt: 'minion1', fun: 'grains.items' }
      : { tgt: 'minion1', fun: 'saltutil.cmd', kwarg: nest(depth - 1) }
  const chain = (depth) => [
    'minion1',
    'saltutil.cmd',
    'minion1',
    'saltutil.cmd',
    `kwarg=${JSON.stringify(nest(depth))}`,
  ]
  expect((await master.run(...chain(2))).status).toBe(0)
  expect(await denied(master, ...chain(3))).toContain('only 4 deep')
})
