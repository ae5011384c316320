import { expect, test } from 'vitest'
import { selectKeys } from '../../src/protocol/control/key-selection.ts'
import type { KeyView } from '../../src/protocol/control/views.ts'
import { scriptedAgent } from './scripted-agent.ts'

function key(n: number, id: string, state: KeyView['state'], roles: KeyView['roles'] = ['minion']): KeyView {
  const bytes = Buffer.alloc(32, n)
  const fingerprint = bytes.toString('hex').replace(/..(?!$)/g, '$&:')
  return { key: bytes.toString('base64url'), id, state, fingerprint, roles, site: 'default', local: n === 0 }
}

const master = key(0, 'master', 'accepted', ['master'])
const relay = key(1, 'relay', 'accepted', ['relay'])
const holder = key(2, 'web1', 'accepted')
const claimant = key(3, 'web1', 'denied')
const pending = key(4, 'web2', 'pending')
const wouldRule = key(5, 'boss', 'pending', ['master'])
const keys = [master, relay, holder, claimant, pending, wouldRule]

const fleet = () =>
  scriptedAgent(async function* (request) {
    yield {
      type: 'keys',
      keys: request.type === 'key-change' ? keys.filter((one) => request.keys.includes(one.key)) : keys,
    }
  })

test("the list has salt-key's shape, with no master or relay among the minions", async () => {
  const agent = await fleet()
  expect(JSON.parse((await agent.run('key', '-L', '--out=json')).stdout)).toEqual({
    minions: ['web1'],
    minions_pre: ['boss', 'web2'],
    minions_rejected: [],
    minions_denied: ['web1'],
  })
  const { stdout, stderr } = await agent.run('key')
  expect(stdout).toBe('Accepted Keys:\nweb1\nDenied Keys:\nweb1\nUnaccepted Keys:\nboss\nweb2\nRejected Keys:\n')
  expect(stderr).toContain('Relay Keys:\nrelay')
})

test.each([
  [['-A'], [pending]],
  [['-a', 'web*', '--include-all'], [pending]],
  [['-a', 'web1', '--include-denied'], [claimant]],
  [['-d', 'web1'], [holder]],
  [['-d', claimant.fingerprint], [claimant]],
  [['-D'], [holder, pending, wouldRule]],
  [['-d', 'relay'], [relay]],
])('%j takes only the keys that were meant', async (argv, meant) => {
  const agent = await fleet()
  expect((await agent.run('key', ...argv, '-y')).status).toBe(0)
  expect(agent.requests[1]).toMatchObject({ keys: meant.map((one) => one.key) })
})

test.each([
  ['-a', '\n', 0],
  ['-a', '', 1],
  ['-d', '\n', 1],
  ['-d', 'y\n', 0],
])('%s with the answer %j exits %i', async (flag, answer, status) => {
  const agent = await fleet()
  expect((await agent.start(['key', flag, 'web2'], answer).done).status).toBe(status)
  expect(agent.requests.some(({ type }) => type === 'key-change')).toBe(status === 0)
})

test('an id that looks like a fingerprint is not taken for one', () => {
  const { fingerprint } = key(9, 'absent', 'pending')
  expect(selectKeys([key(8, fingerprint, 'pending')], fingerprint, 'accept', ['pending']).chosen).toEqual([])
})

test('of two keys that wait for one id, neither is accepted by that id', () => {
  expect(selectKeys([pending, key(8, 'web2', 'pending')], 'web2', 'accept', ['pending']).chosen).toEqual([])
})

test("a rejected key does not take its id's holder's place unasked", () => {
  const rejected = key(8, 'web1', 'rejected')
  const select = (...states: KeyView['state'][]) => selectKeys([holder, rejected], '*', 'accept', states)
  expect(select('rejected')).toEqual({ chosen: [], passedOver: [expect.stringContaining('would replace')] })
  expect(select('rejected', 'denied').chosen).toEqual([rejected])
})
