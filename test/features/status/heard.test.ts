import { expect, test } from 'vitest'
import { until } from '../../../scripts/simnet/until.ts'
import { testbed } from '../../support/testbed.ts'

test('a host that went silent was last heard before that, and not when its link was given up', async () => {
  const bed = testbed()
  const master = await bed.master()
  const east = await bed.relay(master, 'east-1', 'east')
  const deep = await bed.relay(master, 'east-2', 'east', [east.address])
  const token = await master.token('--site', 'east', '--uses', '2')
  const web1 = bed.minion('web1', [east.address], token)
  bed.minion('web2', [deep.address], token)
  await master.answering(2)
  for (const host of [web1, deep]) host.signal('SIGSTOP')
  const frozenMs = Date.now()
  await until('both to be given up', async () => (await master.status()).minions?.down === 2)

  /** Each time of day in those lines, as seconds after the freeze. */
  const timesIn = async (...words: string[]) => {
    const lines = (await master.run(...words)).stdout.split('\n').filter((line) => /heard|unreachable/.test(line))
    return [...lines.join().matchAll(/(\d\d):(\d\d):(\d\d) UTC/g)].map(([, hour, minute, second]) => {
      const after = Number(hour) * 3600 + Number(minute) * 60 + Number(second) - ((frozenMs / 1000) % 86_400)
      return after > 43_200 ? after - 86_400 : after < -43_200 ? after + 86_400 : after
    })
  }
  // A link is given up no sooner than 10 s after the freeze.
  const expectEarly = async (count: number, ...words: string[]) => {
    const times = await timesIn(...words)
    expect(times.length).toBeGreaterThanOrEqual(count)
    expect(times.filter((time) => time > 5 || time < -30)).toEqual([])
  }
  await expectEarly(2, 'why', 'web1')
  await expectEarly(2, 'why', 'web2')
  await expectEarly(1, 'why', 'east-2')
  await expectEarly(2, 'status')

  await master.stop()
  await master.start().ready()
  await until('east-1 to have told the master again', async () =>
    (await master.run('why', 'web1')).stdout.includes('went silent'),
  )
  await expectEarly(2, 'why', 'web1')
}, 120_000)
