import { afterAll, beforeAll, expect, test } from 'vitest'
import { writeFiles } from '../../states/masterless.ts'
import { Testbed } from '../../support/testbed.ts'

const bed = new Testbed()
let master: Awaited<ReturnType<Testbed['master']>>

beforeAll(async () => {
  writeFiles(bed.root, {
    'salt/app.sls': `app: {cmd.run: [name: "echo {{ grains.id }} {{ pillar.version }} >> $DIR/ran"]}`,
    'salt/clean.sls': 'clean: test.nop',
    'salt/odd.sls': "odd: {test.configurable_test_state: [changes: false, result: {{ grains.id != 'web2' }}]}",
    'salt/loop.sls': 'again: {salt.runner: [name: state.orch, mods: loop]}',
    'pillar/top.sls': "base: {'*_master': [release]}",
    'pillar/release.sls': 'release: stable',
  })
  const roots = { file_roots: { base: [bed.file('salt')] }, pillar_roots: { base: [bed.file('pillar')] } }
  master = await bed.master('master', roots)
  await bed.minions(['db1', 'web1', 'web2'], [master.address], await master.token())
  await master.answering(3)
})
afterAll(() => bed.destroy())

function orchestrate(sls: string, ...words: string[]) {
  writeFiles(bed.root, { 'salt/plan.sls': sls })
  return master.run('run', 'state.orchestrate', 'plan', ...words)
}

/** The results by ID. */
async function steps(sls: string, ...words: string[]) {
  const { stdout, status } = await orchestrate(sls, '--out=json', ...words)
  const { data, outputter, retcode } = JSON.parse(stdout)
  expect([outputter, retcode]).toEqual(['highstate', status])
  const results: {
    __id__: string
    result: boolean | null
    comment: string
    changes: { ret?: Record<string, unknown> }
  }[] = Object.values(data.master_master)
  return Object.fromEntries(results.map((each) => [each.__id__, each]))
}

const DEPLOY = `
web: {salt.state: [tgt: 'web*', sls: [app], pillar: {version: {{ pillar.version }}}, batch: 1, timeout: 60, require: [salt: db]]}
db: {salt.state: [tgt: db1, sls: app, pillar: {version: {{ pillar.release }}}, timeout: 60, test: false]}
mark: {salt.function: [name: cmd.run, tgt: db1, arg: ['echo done >> $DIR/ran'], timeout: 60]}`

test('steps run in the order of their requisites, and a test run changes nothing', async () => {
  const tried = await steps(DEPLOY, 'pillar={version: 7}', 'test=True')
  expect(Object.values(tried).map(({ result }) => result)).toEqual([null, null, null])
  expect(bed.appended('ran')).toEqual([])

  const { stdout, stderr, status } = await orchestrate(DEPLOY, 'pillar={version: 7}')
  const ran = bed.appended('ran')
  expect([ran[0], ran.slice(1, 3).sort(), ran[3]]).toEqual(['db1 stable', ['web1 7', 'web2 7'], 'done'])
  expect(stdout).toMatch(/^master_master:\n-+\n {10}ID: db\n/)
  expect(stdout).toContain('Comment: States ran successfully. Updating web1, web2.')
  expect(stdout).toContain(`\n${' '.repeat(14)}Summary for web2\n`)
  expect(stderr).toMatch(/state\.sls web: job \d{20}, 2 targets/)
  expect(status).toBe(0)
})

test('a target that is not ok fails its step by name, unless it is excused', async () => {
  const odd = "tgt: 'web*', sls: odd, timeout: 60"
  const gone = 'name: test.ping, tgt: [web1, gone], tgt_type: list, timeout: 60'
  const results = await steps(`
odd: {salt.state: [${odd}]}
after: {salt.runner: [name: manage.up, require: [salt: odd]]}
named: {salt.state: [${odd}, fail_minions: web2]}
counted: {salt.state: [${odd}, allow_fail: 1]}
gone: {salt.function: [${gone}]}
unexpected: {salt.function: [${gone}, expect_minions: false]}
nobody: {salt.state: [tgt: nobody, sls: clean]}
denied: {salt.function: [name: file.file_exists, tgt: '*', arg: [$DIR/none], subset: 1, timeout: 60]}
clean: {salt.state: [tgt: db1, sls: clean, timeout: 60]}`)
  const passed = Object.keys(results).filter((id) => results[id]?.result)
  expect(passed).toEqual(['named', 'counted', 'unexpected', 'clean'])
  expect(results.odd?.comment).toBe('Run failed on minions: web2\nweb2: failed: 1 of 1 states failed: odd')
  expect(results.gone?.comment).toContain('minions: gone\ngone: offline: no accepted key has this id')
  expect(Object.values(results.denied?.changes.ret ?? {})).toEqual([false])
  expect(results.clean?.changes).toEqual({})
})

test('a large return is read whole', async () => {
  const { large } = await steps(
    `large: {salt.function: [name: cmd.run, tgt: db1, arg: ['head -c 4000000 /dev/zero | tr -c x x'], timeout: 60]}`,
  )
  expect(large?.changes.ret?.db1).toHaveLength(4_000_000)
})

test('a file that is at fault runs nothing, and one that calls itself ends', async () => {
  const broken = await orchestrate('first: test.nop\n{{ nothing }}')
  expect([broken.status, broken.stdout]).toEqual([1, expect.stringContaining('> 2 | {{ nothing }}')])
  const loop = await master.run('run', 'state.orch', 'loop')
  expect([loop.status, loop.stdout]).toEqual([1, expect.stringContaining('may nest only 4 deep')])
})

test('a wait sees the events of an earlier step, and each event ends one wait', async () => {
  const wait = "name: 'salt/job/*/ret/*', id_list: [web1, web2]"
  const { first, again } = await steps(`
ping: {salt.function: [name: test.ping, tgt: 'web*', timeout: 60]}
between: test.nop
first: {salt.wait_for_event: [${wait}, timeout: 60]}
again: {salt.wait_for_event: [${wait}, timeout: 0.2]}`)
  expect(first).toMatchObject({ result: true, changes: { minions_seen: expect.arrayContaining(['web1', 'web2']) } })
  expect(again).toMatchObject({ result: false, comment: 'Timeout value reached. No event came for web1, web2.' })
})

test('a step calls a wheel function or a runner, and on a minion a wheel step is refused', async () => {
  const { keys, up, wrong } = await steps(`
keys: {salt.wheel: [name: key.name_match, match: 'db*']}
up: {salt.runner: [name: manage.up]}
wrong: {salt.wheel: [name: key.nothing]}`)
  expect([keys?.changes, up?.changes]).toEqual([{ return: { minions: ['db1'] } }, { return: ['db1', 'web1', 'web2'] }])
  expect(wrong?.result).toBe(false)
  const { stdout } = await master.run('-t', '60', 'db1', 'state.single', 'salt.wheel', 'key.list_all')
  expect(stdout).toContain('salt.wheel works only on a master')
})

test('failhard stops the batch and all later steps, but for those that answer the failure', async () => {
  const note = (word: string) => `name: cmd.run, tgt: db1, arg: ['echo ${word} >> $DIR/rescued'], timeout: 60`
  const results = await steps(`
page: {salt.function: [${note('page')}, onfail: [salt: web, salt: later], require: [salt: undo]]}
web: {salt.state: [tgt: [web2, web1], tgt_type: list, sls: odd, batch: 1, failhard: true, timeout: 60]}
later: {salt.function: [${note('later')}]}
undo: {salt.function: [${note('undo')}, onfail: [salt: web]]}
undo_later: {salt.function: [${note('undo_later')}, onfail: [salt: later]]}
blocked: {salt.function: [${note('blocked')}, onfail: [salt: web], require: [salt: later]]}`)
  expect(bed.appended('rescued')).toEqual(['undo', 'page'])
  expect(Object.keys(results)).toEqual(['web', 'undo', 'page', 'blocked'])
  expect(results.web?.comment).toContain('web1: skipped')
  expect(results.blocked?.result).toBe(false)
})

test("canary and max_fail stop a step's rollout, by what the step calls a failure", async () => {
  const odd = 'tgt: [web2, web1, db1], tgt_type: list, sls: odd, timeout: 60'
  const no = "name: file.file_exists, tgt: '*', arg: [$DIR/none], timeout: 60"
  const results = await steps(`
canary: {salt.state: [${odd}, canary: 1, allow_fail: 5]}
none: {salt.state: [${odd}, batch: 1, max_fail: 0]}
some: {salt.state: [${odd}, batch: 1, max_fail: 50%, allow_fail: 1]}
excused: {salt.state: [${odd}, batch: 1, max_fail: 0, fail_minions: web2]}
false_canary: {salt.function: [${no}, canary: 1]}
false_batch: {salt.function: [${no}, batch: 1, max_fail: 1]}
unbatched: {salt.state: [${odd}, max_fail: 1]}`)
  expect(Object.keys(results).filter((id) => results[id]?.result)).toEqual(['some', 'excused'])
  expect(results.canary?.comment).toContain('db1, web1: skipped: the rollout stopped: a canary did not succeed')
  expect(results.none?.comment).toContain('db1, web1: skipped: the rollout stopped: 1 failed, and none may')
  expect(results.false_canary?.comment).toContain('web1, web2: skipped')
  expect(results.false_batch?.comment).toContain('\nweb2: skipped')
  expect(results.unbatched?.comment).toContain('max_fail can stop only a rollout')
})
