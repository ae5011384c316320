import { expect, test } from 'vitest'
import { limits } from '../../src/base/limits.ts'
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

/** Relays whose censuses are all called alike. */
function relays() {
  const presence = new Presence(() => 'census')
  const serials = new Map()
  return {
    doubtOf: (key) => presence.absence(key)?.doubtUntilMs,
    reach(names, nowMs) {
      for (const name of serials.keys()) if (!names.includes(name)) serials.delete(name)
      presence.routed(new Map(names.map((name) => [name, 'epoch'])), nowMs)
    },
    link(relay, keys, nowMs) {
      const serial = serials.get(relay) ?? 0
      const attached = keys.map((key) => ({ key, link: `${key} ${nowMs}` }))
      serials.set(relay, serial + 1)
      presence.heard(relay, { type: 'presence', census: 'census', serial, attached, departed: [] }, nowMs)
    },
  }
}

test('minions stay in doubt while others that went with them keep coming back, up to a limit', () => {
  const { reach, link, doubtOf } = relays()
  const crowd = Array.from({ length: 100 }, (_, index) => `web${index}`)
  reach(['east', 'west'], 0)
  link('east', crowd, 0)
  link('west', ['db'], 0)
  reach([], 1000)
  reach(['east'], 9000)
  link('east', ['web0'], 9000)
  link('east', ['new'], 12_000)
  expect([doubtOf('web99'), doubtOf('db')]).toEqual([19_000, 19_000])

  for (const [index, key] of crowd.slice(1, -1).entries()) link('east', [key], 13_000 + 8000 * index)
  expect(doubtOf('web99')).toBe(1000 + limits.doubtMaxMs)
})

test("a relay that flaps keeps no other relay's minions in doubt", () => {
  const { reach, link, doubtOf } = relays()
  reach(['east', 'west'], 0)
  link('east', ['web'], 0)
  link('west', ['db'], 0)
  reach(['east'], 1000)
  reach([], 3000)
  reach(['east'], 8000)
  link('east', [], 8000)
  link('east', ['web'], 10_000)
  expect(doubtOf('db')).toBe(1000 + limits.doubtMs)
})
