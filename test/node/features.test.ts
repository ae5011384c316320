import * as v from 'valibot'
import { expect, onTestFinished, test } from 'vitest'
import { SILENT } from '../../scripts/simnet/crowd.ts'
import { defaultSettings } from '../../src/config/settings.ts'
import { defineFeature } from '../../src/features/feature.ts'
import { FEATURES } from '../../src/features/list.ts'
import { always, defineRpc } from '../../src/features/rpc.ts'
import { startAgent } from '../../src/node/agent.ts'
import { bareCall } from '../../src/protocol/calls.ts'
import { ALL_PERMISSIONS, minionCaller, OWNER } from '../../src/protocol/control/caller.ts'
import { tagged } from '../../src/protocol/control/rpc.ts'
import { decodeValue } from '../../src/value/codec.ts'
import { testbed } from '../support/testbed.ts'

/** A master that is its own minion. */
async function agentWith(features) {
  const own = { id: 'one', dataDir: testbed().file('data'), roles: ['master', 'minion'] }
  const settings = defaultSettings({ ...own, listen: { host: '127.0.0.1', port: 0 } })
  const agent = await startAgent(settings, SILENT, undefined, features)
  onTestFinished(() => agent.stop())
  async function ask(request, caller = OWNER) {
    const replies = []
    for await (const reply of agent.node.master.serve(request, new AbortController().signal, caller))
      replies.push(reply)
    return replies
  }
  async function run(fun: string, more = {}) {
    const target = { type: 'glob', expression: '*', delimiter: ':', site: null }
    const unset = { deliverWithinMs: null, rollout: null, subset: null, safeLimit: null, safeWindow: null }
    const submission = { target, calls: [bareCall(fun)], timeoutMs: 120_000, ...unset, ...more }
    const replies = await ask({ type: 'exec', submission, user: 'root', detach: false, stream: false })
    const { outcome, value } = replies.flatMap(({ targets = [] }) => targets).at(-1)
    return [outcome, value && decodeValue(value)]
  }
  const status = async () => (await ask({ type: 'status' }))[0].status
  await expect.poll(async () => (await status()).minions?.up, { timeout: 120_000 }).toBe(1)
  return { agent, ask, run, status }
}

const without = (name: string) => FEATURES.filter((feature) => feature.name !== name)

test('an agent without the mine runs jobs, and knows nothing of the mine', async () => {
  const { run, ask } = await agentWith(without('mine'))
  expect(await run('test.ping')).toEqual(['ok', true])
  expect(await run('mine.flush')).toEqual(['failed', expect.stringContaining("'mine.flush' is not available")])
  await expect(ask({ type: 'run', call: bareCall('mine.update'), user: 'root' })).rejects.toThrow('is not available')
  await expect(ask({ type: 'mine-get' })).rejects.toThrow("cannot take the request's type")
})

test('an agent without returners runs jobs, and refuses one that asks for a returner', async () => {
  const { run, status } = await agentWith(without('returners'))
  expect(await run('test.ping')).toEqual(['ok', true])
  await expect(run('test.ping', { returners: ['webhook'] })).rejects.toThrow('this master has no returners')
  expect((await status()).returners).toEqual([])
})

test('an agent does not start without a feature that another needs', async () => {
  await expect(agentWith(without('events'))).rejects.toThrow('the feature enrolment needs events before it in the list')
})

test('a request is served only to the kinds of caller that have a rule, and only if it fits its schema', async () => {
  const echo = (type: string, allow) => async () =>
    defineRpc({
      request: tagged(type, { text: v.string() }),
      replies: [tagged('echo', { text: v.string() })],
      allow,
      host: ({ text }) => [{ type: 'echo', text }],
    })
  const rules = { none: {}, owner: { owner: always }, user: { user: always }, minion: { minion: always } }
  const requests = Object.fromEntries(Object.entries(rules).map(([type, allow]) => [type, echo(type, allow)]))
  const { agent, ask } = await agentWith([...FEATURES, defineFeature({ name: 'echo', requests })])
  const callers = {
    owner: OWNER,
    user: { kind: 'user', name: 'alice', permissions: ALL_PERMISSIONS, minion: null },
    minion: minionCaller({ grant: agent.node.membership.self, depth: 0, path: [], sealed: true }),
  }

  for (const type of Object.keys(rules))
    for (const [kind, caller] of Object.entries(callers)) {
      const answer = expect(ask({ type, text: 'hi' }, caller), `${type} by ${kind}`)
      if (kind === type) await answer.resolves.toEqual([{ type: 'echo', text: 'hi' }])
      else await answer.rejects.toMatchObject({ kind: 'unavailable' })
    }
  await expect(ask({ type: 'owner', text: 7 })).rejects.toThrow("cannot take the request's text")
})
