import { once } from 'node:events'
import { createServer } from 'node:http'
import { expect, onTestFinished, test } from 'vitest'
import { until } from '../../../scripts/simnet/until.ts'
import { testbed } from '../../support/testbed.ts'

/** A master that is its own minion, with a webhook that is down. */
async function hooked(config: object) {
  const hook = { status: 503, items: [], authorization: '' }
  const server = createServer(async (request, response) => {
    const items = JSON.parse(Buffer.concat(await request.toArray()).toString())
    hook.authorization = request.headers.authorization
    if (hook.status === 200) hook.items.push(...items)
    response.writeHead(hook.status).end()
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  const url = `http://bot:s3cret@127.0.0.1:${server.address().port}/s3cret`
  const settings = { 'returner.webhook.url': url, log_level: 'trace', ...config }
  const master = await testbed().listener('m', ['--master', '--minion'], settings)
  return { hook, master, lag: async () => (await master.json('status')).returners[0] }
}

test('a webhook that is down delays no job, holds the history back, and catches up after a restart', async () => {
  const { hook, master, lag } = await hooked({ keep_jobs_seconds: 1 })
  const refused = await master.run('m', 'test.ping', '--return', 'etcd')
  expect(refused).toMatchObject({ status: 2, stderr: expect.stringMatching(/etcd is not configured/) })
  const { jid } = (await master.lines('-t', '120', 'm', 'test.echo', 'hi', '--return', 'webhook')).m
  await master.run('-t', '120', 'm', 'test.ping')
  await until('only the other job to be deleted', async () => (await master.json('job', 'list')).length === 1)
  await until('the error', async () => (await lag()).error)
  const { stdout } = await master.run('status')
  expect(stdout).toMatch(/returner webhook \(http:\/\/127.0.0.1:\d+\): 2 to write, \S+ behind; cannot write: .* 503/)

  await master.kill()
  hook.status = 200
  await master.start().ready()
  await until('the job to be written, and then deleted', async () => (await master.json('job', 'list')).length === 0)
  expect(hook.items).toMatchObject([
    { id: jid, type: 'job', data: { fun: 'test.echo', arg: ['hi'] } },
    { id: `${jid}/m`, type: 'result', data: { id: 'm', return: 'hi', success: true } },
  ])
  expect(hook.authorization).toBe(`Basic ${btoa('bot:s3cret')}`)
  expect(master.log() + stdout).not.toContain('s3cret')
  expect(await master.json('audit', '--jid', jid)).toMatchObject([{ action: 'job.run', detail: 'test.echo' }])
})

test('what a full history takes from a returner is counted and logged', async () => {
  const { hook, master, lag } = await hooked({
    master_job_cache: 'webhook',
    keep_jobs_seconds: 1,
    keep_jobs_max_bytes: 1,
  })
  const { jid } = (await master.lines('-t', '120', 'm', 'test.ping')).m
  await until('the loss', async () => (await lag()).dropped === 2)
  expect(master.log()).toMatch(new RegExp(`"error".*${jid}.*keep_jobs_max_bytes`))
  expect(hook.items).toEqual([])
})

test('events go through the whitelist and the blacklist', async () => {
  const filter = { event_return_whitelist: ['salt/job/*'], event_return_blacklist: ['*/new'] }
  const { hook, master, lag } = await hooked({ event_return: 'webhook', ...filter })
  const { jid } = (await master.lines('-t', '120', 'm', 'test.ping')).m
  await until('the event to wait', async () => (await lag()).pending === 1)
  hook.status = 200
  await until('the event', async () => (await lag()).pending === 0)
  expect(hook.items).toMatchObject([
    { type: 'event', tag: `salt/job/${jid}/ret/m`, master: 'm', data: { return: true } },
  ])
})
