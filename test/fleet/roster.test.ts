import { expect, test } from 'vitest'
import { limits } from '../../src/base/limits.ts'
import { Roster } from '../../src/fleet/roster.ts'

let count = 0
const held = (by, record) => ({ digest: `record-${++count}`, signed: { by }, record, order: count })
const grant = (key, site, more = {}) => ({
  type: 'grant',
  key,
  id: key,
  site,
  roles: ['minion'],
  generation: 1,
  master: null,
  token: null,
  ...more,
})
const master = (key, site, scoped) => grant(key, site, { roles: ['master'], master: { number: count, scoped } })
const revocation = ({ key, site, roles }, keeps = []) => ({
  type: 'revocation',
  key,
  id: key,
  site,
  roles,
  generation: 2,
  token: null,
  keeps,
})

function fleet(...records) {
  const roster = new Roster(held('founder', master('founder', 'default', false)))
  for (const record of records) roster.add(record)
  return roster
}

test('a site master decides only on the plain minions of its own site', () => {
  const roster = fleet(
    held('founder', master('east', 'east', true)),
    held('founder', master('west', 'west', true)),
    held('west', grant('w1', 'west')),
    held('east', grant('w1', 'east', { generation: 9 })),
    held('east', revocation(grant('w1', 'east'))),
    held('east', grant('w2', 'west')),
    held('east', grant('relay', 'east', { roles: ['relay'] })),
  )
  expect(['w1', 'w2', 'relay'].map((key) => roster.grant(key)?.site)).toEqual(['west', undefined, undefined])
})

test('a revocation wins, in whichever order the records come', () => {
  const records = [held('founder', grant('web1', 'east')), held('founder', revocation(grant('web1', 'east')))]
  for (const order of [records, records.toReversed()]) expect(fleet(...order).holder('web1')).toBeUndefined()
})

test('of what a revoked master signed, only what its revocation keeps stays valid', () => {
  const second = held('founder', master('second', 'default', false))
  const [kept, unseen] = ['kept', 'unseen'].map((key) => held('founder', grant(key, 'east')))
  const retirement = held('second', revocation(master('founder', 'default', false), [second.digest, kept.digest]))
  for (const roster of [fleet(second, kept, unseen, retirement), fleet(second, retirement, kept, unseen)]) {
    expect([...roster.members()].map(({ id }) => id).sort()).toEqual(['kept', 'second'])
  }
})

test("records of unknown kinds are bounded for each signer, and go with their signer's revocation", () => {
  const roster = fleet(held('founder', master('east', 'east', true)))
  const takes = (by, length) =>
    roster.add({ ...held(by, { type: 'unknown' }), signed: { by, body: { length } } }).added.length === 1
  const most = limits.unknownRecordMaxBytes
  expect(takes('east', most + 1)).toBe(false)
  const taken = Array.from({ length: 100 }, () => takes('east', most)).filter(Boolean)
  expect(taken).toHaveLength(limits.unknownRecordsMaxBytes / most - 1)
  expect(takes('founder', most)).toBe(true)

  roster.add(held('founder', revocation(master('east', 'east', true))))
  expect(takes('east', 1)).toBe(false)
  const left = [...roster.records()].filter(({ record }) => record.type === 'unknown')
  expect(left.map(({ signed }) => signed.by)).toEqual(['founder'])
})
