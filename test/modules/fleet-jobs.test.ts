import { expect, test } from 'vitest'
import { MusterError } from '../../src/base/errors.ts'
import type { Reply, Request } from '../../src/features/control.ts'
import { encodeValue } from '../../src/value/codec.ts'
import { call, minion } from './minion.ts'

function master(...replies: unknown[]) {
  const requests: Request[] = []
  async function* askMaster(request: Request) {
    requests.push(request)
    yield* replies as Reply[]
  }
  return { askMaster, requests }
}

const job = { type: 'job', job: { jid: '1' } }
const up = { id: 'web1', outcome: 'ok', reason: null, retcode: 0, value: encodeValue(true) }
const down = { id: 'db1', outcome: 'offline', reason: 'link closed', retcode: null, value: null }

test("saltutil.cmd returns in Salt's shape, and leaves the words to the callee", async () => {
  const { askMaster, requests } = master(job, {
    type: 'targets',
    targets: [{ ...up, outcome: 'sent', value: null }, up],
  })
  const { value, failure } = await minion().execute(call('saltutil.cmd', '*', 'cmd.run', 'echo a,b'), { askMaster })
  expect([value, failure]).toEqual([{ web1: { ret: true, retcode: 0, jid: '1' } }, null])
  expect(requests).toMatchObject([{ submission: { target: { expression: '*' }, calls: [{ words: ['echo a,b'] }] } }])
})

test('publish.publish accounts for a target that did not return', async () => {
  expect(
    await minion().execute(
      call('publish.publish', '*', 'test.ping'),
      master(job, { type: 'targets', targets: [up, down] }),
    ),
  ).toEqual({
    value: { db1: 'Minion did not return. [offline: link closed]', web1: true },
    retcode: 1,
    failure: '1 of 2 targets of job 1 are not ok',
  })
})

test("a runner's value comes back, and a denial fails with its text", async () => {
  const { execute } = minion()
  const answer = master({ type: 'value', value: encodeValue(['web1']), retcode: 0 })
  expect((await execute(call('saltutil.runner', 'manage.up'), answer)).value).toEqual(['web1'])
  const askMaster = () => {
    throw new MusterError('failed', 'no peer_run rule allows it')
  }
  expect((await execute(call('publish.runner', 'manage.up'), { askMaster })).failure).toBe('no peer_run rule allows it')
})

test('saltutil.running leaves itself out, and kill_job cancels', async () => {
  const { execute } = minion()
  const running = () => ['1', '2'].map((jid) => ({ jid, calls: [call('test.sleep', '25')], user: 'root', pid: 7 }))
  expect((await execute(call('saltutil.running'), { jid: '1', running })).value).toMatchObject([
    { jid: '2', fun: 'test.sleep' },
  ])
  expect((await execute(call('saltutil.kill_job', '2'), { cancel: (jid) => jid === '2' })).value).toContain('cancelled')
})
