import { expect, test } from 'vitest'
import { until } from '../../scripts/simnet/until.ts'
import { EtcdServer } from './etcd-server.ts'
import { caughtUp, lagOf, oneMaster, tenThousandResults } from './fleet.ts'

const JOBS = '/salt/return/jobs/'
const PASSWORD = 'etcd-s3cret-word'

test('etcd and then a master are killed among 10,000 results, and each key is written once', async () => {
  const etcd = await EtcdServer.create()
  const database = { kill: () => etcd.kill(), start: () => etcd.start(), results: () => etcd.count(JOBS) }
  await tenThousandResults({ master_job_cache: 'etcd', ...etcd.settings }, database)

  const keys = [...(await etcd.read(JOBS))]
  const jids = keys.flatMap(([key]) => (key.endsWith('/.load.p') ? key.slice(0, 20) : []))
  expect(jids).toHaveLength(100)
  expect(keys.filter(([key]) => key.endsWith('/return'))).toHaveLength(10_000)
  expect(keys.filter(([, { version }]) => version !== 1).length).toBe(0)
  const latest = [...(await etcd.read('/salt/return/minions/')).values()].map(({ value }) => value)
  expect(latest).toEqual(Array(100).fill(`\xb4${jids.at(-1)}`))
})

test('--return etcd works from a profile at the trace level, and the password is nowhere', async () => {
  const etcd = await EtcdServer.create()
  await etcd.requireLogin(PASSWORD)
  const profile = { ...etcd.settings, 'etcd.username': 'root', 'etcd.password': PASSWORD, 'etcd.ttl': 3600 }
  const config = { 'etcd.returner': 'mine', 'etcd.returner_root': '/fleet', mine: profile, log_level: 'trace' }
  const master = await oneMaster(config)
  const ping = () => master.run('*', 'test.ping', '--return', 'etcd', '-l', 'trace', '-t', '120')
  const first = await ping()
  await caughtUp(master)

  const keys = await etcd.read('/fleet/')
  const jid = keys.get('minions/web1').value.slice(1)
  expect(first.status).toBe(0)
  expect(keys.get(`jobs/${jid}/web1/return`).value).toBe('\xa4true')
  expect(keys.get(`jobs/${jid}/web1/fun`).value).toBe('\xab"test.ping"')
  expect(JSON.parse(keys.get(`jobs/${jid}/.load.p`).value.slice(2))).toMatchObject({ jid, fun: 'test.ping', tgt: '*' })
  expect([...keys.values()].every(({ lease }) => lease)).toBe(true)

  // A restart ends the master's login.
  await etcd.kill()
  await etcd.start()
  await ping()
  await caughtUp(master)
  expect(await etcd.count('/fleet/jobs/')).toBe(2 * (keys.size - 1))
  const shown = [first, await master.run('status'), await master.run('audit'), master.log()]
  expect(JSON.stringify(shown)).not.toContain(PASSWORD)
})

test('a wrong password is reported with its cause, and is not shown', async () => {
  const etcd = await EtcdServer.create()
  await etcd.requireLogin('another')
  const master = await oneMaster({
    ...etcd.settings,
    etcd: { username: 'root', password: PASSWORD },
    log_level: 'trace',
  })
  expect((await master.run('-t', '120', '*', 'test.ping', '--return', 'etcd')).status).toBe(0)
  expect(await until('a refusal', async () => (await lagOf(master)).error)).toMatch(
    /authentication failed.*etcd.password/,
  )
  expect(master.log()).not.toContain(PASSWORD)
})

test('a client certificate with a common name is named as the cause, and one without works', async () => {
  const etcd = await EtcdServer.create({ certificates: true })
  await etcd.requireLogin(PASSWORD)
  const pinged = async (subject: string) => {
    const master = await oneMaster({ ...etcd.settingsWith(subject), etcd: { username: 'root', password: PASSWORD } })
    await master.run('-t', '120', '*', 'test.ping', '--return', 'etcd')
    return master
  }
  const refused = await pinged('/CN=root')
  expect(await until('a refusal', async () => (await lagOf(refused)).error)).toMatch(/etcd.client_cert.*common name/)
  await caughtUp(await pinged('/O=muster'))
  expect(await etcd.count(JOBS)).toBeGreaterThan(0)
})

test('a result that is too large is reduced and marked, and blocks none behind it', async () => {
  const etcd = await EtcdServer.create()
  const config = { ...etcd.settings, 'etcd.encode_values': false, master_job_cache: 'etcd', event_return: 'etcd' }
  const master = await oneMaster(config)
  for (const size of [1_700_000, 2_500_000, 12_000_000, 3])
    await master.run('-t', '120', '--out=quiet', 'web1', 'cmd.run', `head -c ${size} /dev/zero | tr '\\0' x`)
  await caughtUp(master)

  const keys = [...(await etcd.read(JOBS))]
  const values = (field: string) => keys.flatMap(([key, { value }]) => (key.endsWith(field) ? [JSON.parse(value)] : []))
  expect(values('/return')).toEqual([...Array(3).fill(expect.stringMatching(/left out: it is too large/)), 'xxx'])
  expect(values('/muster_reduced')).toHaveLength(3)
  expect(await etcd.count('/salt/return/events/salt/job/')).toBe(8)
})
