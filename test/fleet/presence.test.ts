import { expect, test } from 'vitest'
import { limits } from '../../src/core/limits.ts'
import { Presence } from '../../src/fleet/presence.ts'

test('a relay that answers a replayed request is asked for a new census', () => {
  let asked = 0
  const presence = new Presence(() => `census ${++asked}`)
  const answer = (census: string): unknown =>
    presence.heard('relay', { type: 'presence', census, serial: 0, attached: [], departed: [] }, 0)
  presence.routed(new Map([['relay', 'first link']]), 0)
  presence.routed(new Map([['relay', 'second link']]), 0)
  answer('census 2')
  expect(presence.awaited()).toEqual([])

  answer('census 1')
  expect(presence.awaited()).toEqual([['relay', 'census 3']])
})

test('minions stay in doubt for as long as others keep coming back, and no longer', () => {
  const presence = new Presence(() => 'census')
  let serial = 0
  const link = (keys: string[], nowMs: number): unknown => {
    const attached = keys.map((key) => ({ key, link: `${key} ${nowMs}` }))
    return presence.heard(
      'relay',
      { type: 'presence', census: 'census', serial: serial++, attached, departed: [] },
      nowMs,
    )
  }
  presence.routed(new Map([['relay', 'first link']]), 0)
  link(['a', 'b', 'c', 'dead'], 0)
  presence.routed(new Map(), 1000)
  presence.routed(new Map([['relay', 'second link']]), 2000)
  serial = 0
  link([], 2000)
  link(['a'], 9000)
  link(['b'], 17_000)
  expect(presence.absence('dead')?.doubtUntilMs).toBe(17_000 + limits.doubtMs)

  link(['new'], 20_000)
  link(['c'], 60_000)
  expect(presence.absence('dead')?.doubtUntilMs).toBe(17_000 + limits.doubtMs)
})
