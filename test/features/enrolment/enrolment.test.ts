import { writeFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { until } from '../../../scripts/simnet/until.ts'
import { outcomes, testbed } from '../../support/testbed.ts'

const listed = (master, section, id) =>
  until(`${id} in ${section}`, async () => (await master.json('key', '-L'))[section].includes(id))
const lastLine = (host) => host.log().trim().split('\n').at(-1)

test('no job reaches a pending key, until it is accepted; a deleted one comes back pending, whatever its token', async () => {
  const bed = testbed()
  const master = await bed.master()
  const relay = await bed.relay(master, 'east-1', 'east')
  const token = await master.token()
  const member = bed.minion('web1', [relay.address], token)
  bed.minion('new1', [relay.address], null)
  await listed(master, 'minions_pre', 'new1')
  await master.answering(1)

  const record = `echo $PPID >> ${bed.file('runs')}`
  expect(outcomes(await master.lines('*', 'cmd.run', record))).toEqual({ web1: 'ok' })
  expect(outcomes(await master.lines('-L', 'new1', 'cmd.run', record))).toEqual({ new1: 'offline' })
  await master.run('key', '-a', 'new1', '-y')
  await master.answering(2)
  expect(bed.appended('runs')).toEqual([String(member.process.pid)])

  await master.run('key', '-d', 'web1', '-y')
  await listed(master, 'minions_pre', 'web1')
  await until('it says so itself', async () => (await member.run('why')).stdout.includes('no longer accepted'))
  expect(outcomes(await master.lines('*', 'test.ping'))).toEqual({ new1: 'ok' })
  await master.run('key', '-r', 'web1', '-y')
  await listed(master, 'minions_rejected', 'web1')
  await master.run('key', '-a', 'web1', '--include-rejected', '-y')
  await master.answering(2)
})

test('a token that is foreign, expired, spent, revoked, malformed or for another role gets one line, and no job', async () => {
  const bed = testbed()
  const [master, other] = await Promise.all([bed.master(), bed.master('other')])
  const [once, revoked] = await Promise.all([master.token('--uses', '1'), master.token()])
  await master.run('key', 'token', 'revoke', revoked)
  const first = bed.minion('first', [master.address], once)
  await master.answering(1)

  const cases = [
    [await other.token(), /the token is for another fleet/],
    [await master.token('--ttl', '1ms'), /the token expired .* ago\. Make a new one/],
    [once, /used up/],
    [revoked, /was revoked/],
    [once.slice(0, -3), /the token is malformed/],
    [await master.token('--role', 'relay'), /the token is for a relay/],
  ]
  for (const [index, [token, cause]] of cases.entries()) {
    const minion = bed.minion(`bad${index}`, [master.address], token)
    expect(await minion.exited).not.toBe(0)
    expect(lastLine(minion)).toMatch(cause)
    expect(minion.log()).not.toMatch(/^\s+at /m)
  }
  expect(await master.json('key', '-L')).toEqual({
    minions: ['first'],
    minions_pre: [],
    minions_rejected: [],
    minions_denied: [],
  })

  await first.stop()
  first.start()
  await master.answering(1)
})

test('a second key that claims an id never disturbs the first, and a re-imaged host comes back with one token', async () => {
  const bed = testbed()
  const master = await bed.master()
  const token = await master.token()
  const original = bed.minion('web1', [master.address], token, { grains: { image: 'old' } })
  await master.answering(1)
  bed.minion('web1', [master.address], token, { grains: { image: 'impostor' } })
  await listed(master, 'minions_denied', 'web1')
  await master.run('key', '-A', '-y')
  expect(await master.json('web1', 'grains.get', 'image')).toEqual({ web1: 'old' })

  await original.kill()
  await until('web1 to be down', async () => (await master.json('run', 'manage.down')).length === 1)
  const held = await master.submit('--deliver-within', '1h', 'web1', 'cmd.run', `echo ran >> ${bed.file('runs')}`)
  bed.minion('web1', [master.address], await master.token('--id', 'web1'), { grains: { image: 'new' } })
  await master.answering(1)
  expect(await master.json('-G', 'image:new', 'grains.get', 'image')).toEqual({ web1: 'new' })
  expect(outcomes(await master.lines('job', 'show', held))).toEqual({ web1: 'offline' })
  expect(bed.appended('runs')).toEqual([])
})

test('autosign_file and autoreject_file decide on keys that come with no token', async () => {
  const bed = testbed()
  writeFileSync(bed.file('sign'), '# web hosts\r\nweb*\r\ndb\\d+\r\n')
  writeFileSync(bed.file('reject'), 'web-bad\n')
  const master = await bed.master('master', { autosign_file: bed.file('sign'), autoreject_file: bed.file('reject') })
  await bed.minions(['web1', 'db7', 'db7x', 'web-bad'], [master.address], null)
  await expect
    .poll(() => master.json('key', '-L'), { timeout: 120_000 })
    .toEqual({ minions: ['db7', 'web1'], minions_pre: ['db7x'], minions_rejected: ['web-bad'], minions_denied: [] })
})

test('an ephemeral host is deleted once it has been down for its time, but not while its relay is out of reach', async () => {
  const bed = testbed()
  const master = await bed.master()
  const relay = await bed.relay(master, 'east-1', 'east')
  const token = await master.token('--ephemeral', '2s')
  await bed.minions(['behind'], [relay.address], token)
  await bed.minions(['gone1', 'gone2'], [master.address], token)
  await bed.minions(['lasting'], [master.address], await master.token())
  await master.answering(4)
  const accepted = () => expect.poll(async () => (await master.json('key', '-L')).minions, { timeout: 120_000 })

  await relay.kill()
  await Promise.all(['gone1', 'lasting'].map((id) => bed.crowd.agents.get(id).stop()))
  await accepted().toEqual(['behind', 'gone2', 'lasting'])
  // This waits until the minion behind the relay is no longer expected back, so that its time could begin to count.
  expect(await master.json('run', 'manage.down', 'removekeys=True')).toEqual(['behind', 'lasting'])
  await bed.crowd.agents.get('gone2').stop()
  await accepted().toEqual(['behind'])
})

test('a relay that is restarted without its flag is told what it was enrolled as', async () => {
  const bed = testbed()
  const master = await bed.master('master', { auto_accept: true })
  const relay = await bed.relay(master, 'east-1', 'east')
  await until('its grant', async () => (await relay.run('why')).stdout.includes('granted as relay'))
  await relay.stop()
  relay.flags = ['--join', master.address]
  expect(await relay.start().exited).toBe(1)
  expect(lastLine(relay)).toContain('it is enrolled as a relay, and asks to be a minion')
})
