// The event log and a minion's outbox at their limits, which are made small here.

import { expect, test, vi } from 'vitest'
import { freeAddress } from '../../../scripts/simnet/ports.ts'
import { until } from '../../../scripts/simnet/until.ts'
import { parseAddress } from '../../../src/base/address.ts'
import { enrolmentOptions } from '../../../src/features/enrolment/index.ts'
import { Events } from '../../../src/features/events/bus.ts'
import { EventOutbox } from '../../../src/features/events/outbox.ts'
import type { Agent } from '../../../src/node/agent.ts'
import { callOn } from '../../support/calls.ts'
import { testbed } from '../../support/testbed.ts'

vi.mock('../../../src/base/limits.ts', async (original) => {
  const real = await original<typeof import('../../../src/base/limits.ts')>()
  return { ...real, limits: { ...real.limits, eventLogMaxBytes: 20_000, eventOutboxMaxEvents: 3 } }
})

async function read(master: Agent, since: string) {
  const query = { since, follow: false, matches: (tag: string) => tag.startsWith('app/') }
  const seen = { tags: [], gaps: [] }
  for await (const { events, gap } of master.node.parts.get(Events).read(query, new AbortController().signal)) {
    seen.tags.push(...events.map(({ tag }) => tag))
    if (gap) seen.gaps.push(gap)
  }
  return seen
}

test('a full outbox refuses an event and loses none, and a full log tells the reader that it has passed', async () => {
  const bed = testbed()
  const address = await freeAddress()
  const startMaster = async () => {
    const settings = {
      roles: ['master'],
      listen: parseAddress(address, 'listen'),
      ...enrolmentOptions.given({ autoAccept: true }),
    }
    await bed.minions(['m'], [], null, { settings })
    return bed.crowd.agents.get('m')
  }
  let master = await startMaster()
  const { cursor } = master.node.parts.get(Events)
  await bed.minions(['web1'], [address], null)
  const send = (tag: string) => callOn(bed.crowd.agents.get('web1'), 'event.send', tag)
  const arrived = (tag: string) => until(tag, async () => (await read(master, cursor)).tags.includes(tag))
  const drained = () =>
    until('an empty outbox', () => bed.crowd.agents.get('web1').node.parts.get(EventOutbox).size === 0)
  await send('app/0')
  await drained()

  await master.stop()
  for (const tag of ['app/1', 'app/2', 'app/3']) expect(await send(tag)).toBe(true)
  expect(await send('app/4')).toContain('this host is full of events')
  master = await startMaster()
  await drained()
  expect(await send('app/5')).toBe(true)
  await arrived('app/5')
  expect(await read(master, cursor)).toEqual({ tags: ['app/0', 'app/1', 'app/2', 'app/3', 'app/5'], gaps: [] })

  const events = master.node.parts.get(Events)
  const tags = Array.from({ length: 10 }, (_, index) => `app/large/${index}`)
  for (const tag of tags) await events.publish(tag, { text: 'x'.repeat(5000) })
  await until('the log to be trimmed', async () => {
    await events.log.trim()
    return (await read(master, cursor)).tags.length <= 3
  })
  await master.stop()
  master = await startMaster()
  for (const since of [cursor, '1h'])
    expect(await read(master, since)).toEqual({ tags: tags.slice(-3), gaps: [expect.stringContaining('were skipped')] })
})
