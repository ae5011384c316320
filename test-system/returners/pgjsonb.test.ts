import { execFileSync } from 'node:child_process'
import { chownSync, statSync } from 'node:fs'
import path from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { findPostgres, Postgres } from '../../scripts/simnet/postgres.ts'
import { until } from '../../scripts/simnet/until.ts'
import { caughtUp, lagOf, oneMaster, replySwallower, tenThousandResults, twoMasters } from './fleet.ts'

async function postgres() {
  const database = await Postgres.create(findPostgres())
  onTestFinished(() => database.destroy())
  return database
}

const cached = (database: Postgres, more = {}) => ({ master_job_cache: 'pgjsonb', ...database.settings, ...more })

test('the database and then a master are killed among 10,000 results, and each is there once', async () => {
  const database = await postgres()
  const results = () => database.count('salt_returns')
  await tenThousandResults(cached(database), { kill: () => database.kill(), start: () => database.start(), results })

  expect(await database.count('(SELECT DISTINCT jid, id FROM salt_returns) AS once')).toBe(10_000)
  expect(await results()).toBe(10_000)
  expect(await database.count('jids')).toBe(100)
  expect(database.log()).toContain('automatic recovery')
  expect(database.log()).not.toMatch(/duplicate key/)
})

test('a commit whose reply is lost is not made again, by a master that goes on or by one that is killed', async () => {
  const database = await postgres()
  const proxy = await replySwallower(database.port, 'COMMIT\0')
  proxy.swallowing = false
  const more = { 'returner.pgjsonb.port': proxy.port, event_return: 'pgjsonb', event_return_whitelist: ['salt/job/*'] }
  const master = await oneMaster(cached(database, more), ['web1', 'web2'])
  const loseReply = async (restart: () => unknown) => {
    await until('a commit', () => proxy.swallowed > 0)
    proxy.swallowed = 0
    await restart()
  }
  const revive = async () => {
    await master.kill()
    await master.start().ready()
  }

  proxy.swallowing = true
  await master.run('-t', '120', '*', 'test.ping')
  // The first is for the results, and the second for the events, unless the job was still running.
  for (const restart of [proxy.cut, proxy.cut, revive, proxy.cut]) await loseReply(restart)
  proxy.swallowing = false
  await revive()
  await caughtUp(master)

  expect(await database.query('SELECT id FROM salt_returns ORDER BY id')).toEqual([{ id: 'web1' }, { id: 'web2' }])
  const events = await database.query('SELECT tag, master_id FROM salt_events ORDER BY tag')
  expect(events.map(({ tag, master_id }) => `${master_id} ${tag.replace(/\d{20}/, 'JID')}`)).toEqual(
    ['new', 'ret/web1', 'ret/web2'].map((end) => `master salt/job/JID/${end}`),
  )
})

test('a master is gone for good, and the other writes its results', async () => {
  const database = await postgres()
  await database.stop()
  const [first, second] = await twoMasters(database.settings, 3)
  await first.run('-t', '120', '*', 'test.echo', 'not this one')
  await first.run('-t', '120', '*', 'test.echo', 'hi', '--return', 'pgjsonb')
  await until('the job and its results to be shared', async () => (await lagOf(second)).pending === 4)
  await first.kill()
  await database.start()
  await caughtUp(second)

  const rows = await database.query('SELECT * FROM salt_returns ORDER BY id')
  expect(rows.map(({ id }) => id)).toEqual(['web001', 'web002', 'web003'])
  const full_ret = { id: 'web001', return: 'hi', retcode: 0, success: true, fun: 'test.echo', fun_args: ['hi'] }
  expect(rows[0]).toMatchObject({ fun: 'test.echo', return: 'hi', success: 'true', full_ret })
  const load = { fun: 'test.echo', arg: ['hi'], tgt: '*', tgt_type: 'glob', ret: 'pgjsonb' }
  expect(await database.query('SELECT * FROM jids')).toMatchObject([{ jid: rows[0].jid, load }])
})

test('what jsonb or a column cannot hold is reduced and marked, and a large result is whole', async () => {
  const database = await postgres()
  await database.query(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN IF NEW.return = '"poison"' THEN RAISE program_limit_exceeded; END IF; RETURN NEW; END $$;
    CREATE TRIGGER refuse BEFORE INSERT ON salt_returns FOR EACH ROW EXECUTE FUNCTION refuse()`)
  const master = await oneMaster(cached(database))
  const longName = `test.${'x'.repeat(60)}`
  const jobs = [
    ['cmd.run', "printf 'a\\000b'"],
    ['cmd.run', "printf 'a\\377b'"],
    ['test.echo', 'poison'],
    [longName],
    ['cmd.run', "head -c 5000000 /dev/zero | tr '\\0' x"],
  ]
  for (const words of jobs) await master.run('-t', '120', '--out=quiet', 'web1', ...words)
  await caughtUp(master)

  const rows = await database.query(
    "SELECT fun, return, full_ret->'muster_reduced' AS mark FROM salt_returns ORDER BY jid",
  )
  expect(rows.slice(0, 4)).toMatchObject([
    { return: 'a\ufffdb', mark: [expect.stringContaining('NUL')] },
    { return: 'a\ufffdb', mark: [expect.stringContaining('bytes')] },
    { return: expect.stringContaining('left out'), mark: [expect.stringContaining('54000')] },
    { fun: longName.slice(0, 50), mark: [expect.stringContaining(longName)] },
  ])
  expect([rows[4].return.length, rows[4].mark]).toEqual([5_000_000, null])
})

test("a fault of the server's own costs no result", async () => {
  const database = await postgres()
  await database.query(`CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE internal_error; END $$;
    CREATE TRIGGER fail BEFORE INSERT ON salt_returns FOR EACH ROW EXECUTE FUNCTION fail()`)
  const master = await oneMaster(cached(database))
  await master.run('-t', '120', '*', 'test.ping')
  expect(await until('the fault', async () => (await lagOf(master)).error)).toBe('internal_error')
  await database.query('DROP TRIGGER fail ON salt_returns')
  await caughtUp(master)
  expect(await database.query('SELECT return FROM salt_returns')).toEqual([{ return: true }])
})

test('a wrong password and a missing table are each reported once, and stop nothing else', async () => {
  const database = await postgres()
  await database.query('ALTER TABLE salt_events RENAME TO elsewhere')
  await database.query("CREATE ROLE muster SUPERUSER LOGIN PASSWORD 'another'")
  const login = { 'returner.pgjsonb.user': 'muster', event_return: 'pgjsonb', log_level: 'trace' }
  const master = await oneMaster(cached(database, login))
  expect((await master.run('-t', '120', '*', 'test.ping')).status).toBe(0)
  await until('several tries', () => database.log().split('FATAL:  password authentication failed').length > 4)
  const { stdout } = await master.run('status')
  expect(stdout).toMatch(/returner pgjsonb .* behind; cannot write: password authentication failed for user "muster"/)

  await database.query(`ALTER ROLE muster PASSWORD '${Postgres.PASSWORD}'`)
  await until('the result', async () => (await database.count('salt_returns')) === 1)
  await until('the table to be missed', async () => /"salt_events" does not exist/.test((await lagOf(master)).error))
  await database.query('ALTER TABLE elsewhere RENAME TO salt_events')
  await caughtUp(master)

  expect(await database.count("salt_events WHERE tag LIKE 'salt/job/%'")).toBe(2)
  expect(master.log().match(/password authentication failed|does not exist/g)).toHaveLength(2)
  expect(master.log() + stdout).not.toContain(Postgres.PASSWORD)
})

test('sslmode checks the certificate as libpq does', async () => {
  const database = await postgres()
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => path.join(database.dir, name))
  const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=db.example'.split(' ')
  execFileSync('openssl', [...request, '-keyout', key, '-out', cert], { stdio: 'pipe' })
  chownSync(key, statSync(database.dir).uid, -1)
  await database.stop()
  await database.start('--ssl=on', `--ssl_key_file=${key}`, `--ssl_cert_file=${cert}`)
  const tryMode = async (sslmode: string) => {
    const master = await oneMaster(cached(database, { 'returner.pgjsonb': { sslmode, sslrootcert: cert } }))
    await master.run('-t', '120', '*', 'test.ping')
    return master
  }

  await caughtUp(await tryMode('verify-ca'))
  expect(await database.count('pg_stat_ssl WHERE ssl')).toBe(1)
  const strict = await tryMode('verify-full')
  expect(await until('a refusal', async () => (await lagOf(strict)).error)).toMatch(/does not match/)
})
