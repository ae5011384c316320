import { expect, test } from 'vitest'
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
