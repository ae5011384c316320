// A fleet of the last release is upgraded in the manual's order, with jobs open, and does its work at every step.
import * as fs from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { freeAddress } from '../../scripts/simnet/ports.ts'
import { MUSTER_BIN } from '../../scripts/simnet/process-host.ts'
import { until } from '../../scripts/simnet/until.ts'
import { VERSION } from '../../src/base/version.ts'
import { outcomes, testbed } from '../../test/support/testbed.ts'

const LAST_RELEASE_BIN = process.env.LAST_RELEASE_BIN ?? ''
const MINIONS = ['east-2', 'hq-1', 'web1', 'web2', 'web3']
const each = (value, ids = MINIONS) => Object.fromEntries(ids.map((id) => [id, value]))
const returns = (lines) => Object.fromEntries(Object.entries(lines).map(([id, line]) => [id, line.return]))

test('the last release upgrades from the top down, with jobs open', { timeout: 900_000 }, async () => {
  const bed = testbed()
  const put = (name, text) => {
    fs.mkdirSync(join(bed.file(name), '..'), { recursive: true })
    fs.writeFileSync(bed.file(name), text)
    return bed.file(name)
  }
  put('pillar/top.sls', "base: {'*': [app]}")
  put('pillar/app.sls', 'port: 6432')
  put(
    'srv/app.sls',
    `${bed.file('made')}-{{ grains.id }}: {file.managed: [source: 'salt://app.conf', template: jinja]}`,
  )
  const served = {
    file_roots: { base: [bed.file('srv')] },
    pillar_roots: { base: [bed.file('pillar')] },
    file_recv: true,
  }

  /** As a package does: the link `bin` names the release, and the agent is started again when it has left by itself. */
  const start = async (id, flags, config = {}) => {
    const address = flags.some((flag) => /^--(master|relay)$/.test(flag)) ? await freeAddress() : ''
    const host = bed.host(id, address ? [...flags, '--listen', address] : flags, config, address)
    host.entry = [join(host.dir, 'bin')]
    fs.symlinkSync(LAST_RELEASE_BIN, host.entry[0])
    const supervise = () => host.start().exited.then((status) => status === 0 && supervise())
    void supervise()
    return host.ready()
  }
  const isUpgraded = (host) => until(`${host.id} to be upgraded`, async () => (await host.status()).version === VERSION)
  const upgrade = async (host) => {
    fs.rmSync(host.entry[0])
    fs.symlinkSync(MUSTER_BIN, host.entry[0])
    host.signal('SIGTERM')
    await isUpgraded(host)
  }

  const first = await start('hq-1', ['--master', '--minion'], served)
  const joining = async (hosts, ...flags) => {
    const token = await first.token(...flags)
    return ['--join', hosts.map(({ address }) => address).join(), '--token', token]
  }
  const second = await start('hq-2', ['--master', ...(await joining([first], '--role', 'master'))], served)
  const masters = [first, second]
  const inEast = (role) => joining(masters, '--role', role, '--site', 'east')
  const site = await start('east-1', ['--master', '--relay', ...(await inEast('master,relay'))], served)
  const relay = await start('east-2', ['--relay', '--minion', ...(await inEast('relay,minion'))])
  const minions = []
  for (const [id, through] of [
    ['web1', [relay]],
    ['web2', [site]],
    ['web3', [relay, site]],
  ])
    minions.push(await start(id, await joining(through, '--site', 'east')))

  let round = 0
  const works = async (master) => {
    const word = `round-${++round}`
    await master.answering(MINIONS.length)
    const all = async (...words) => returns(await master.lines('-t', '60', '*', ...words))
    expect(await all('cmd.run', `echo ${word}`)).toEqual(each(word))
    put('srv/app.conf', `${word} {{ pillar.port }}`)
    await all('state.apply', 'app')
    for (const id of MINIONS) expect(fs.readFileSync(`${bed.file('made')}-${id}`, 'utf8')).toBe(`${word} 6432`)
    await master.run('cp', '-t', '60', 'web1', put('source', word), bed.file('copy'))
    expect(fs.readFileSync(bed.file('copy'), 'utf8')).toBe(word)
    const { web1 } = await master.lines('-t', '60', 'web1', 'cmd.run', 'yes 1234567 | head -n 500000')
    expect(web1.return.length).toBe(3_999_999)
  }
  await works(first)

  const webs = minions.map(({ id }) => id)
  const counted = (name) => `echo $PPID >> ${bed.file(name)}; ${bed.gate(`${name}-gate`)}; echo done`
  const running = await first.submit('-t', '60', 'web*', 'cmd.run', counted('running'))
  const rollout = await second.submit('-t', '60', '-b', '1', 'web*', 'cmd.run', counted('rollout'))
  await until('the jobs to run', () => bed.appended('running').length === 3 && bed.appended('rollout').length === 1)
  await first.run('backup', bed.file('backup'))

  await upgrade(first)
  for (const master of masters) await works(master)
  const secret = await first.lines(
    '-t',
    '60',
    'web1',
    'cmd.run',
    `TOKEN=s3cret printenv TOKEN >> ${bed.file('secret')}; false`,
  )
  const { jid } = secret.web1
  await until('the job to be shared', async () => (await second.run('job', 'show', jid)).stderr.includes('1 failed'))
  expect((await second.run('job', 'retry', jid)).stderr).toContain('only its upgraded issuer can retry it')
  await upgrade(second)
  expect((await second.run('job', 'retry', jid)).stderr).toContain('only master hq-1 holds')
  await first.run('job', 'retry', jid)
  expect(bed.appended('secret')).toEqual(['s3cret', 's3cret'])
  await upgrade(site)
  await works(second)
  await upgrade(relay)
  await works(first)

  bed.open('running-gate')
  bed.open('rollout-gate')
  expect(returns(await first.lines('job', 'watch', running))).toEqual(each('done', webs))
  expect(returns(await second.lines('job', 'watch', rollout))).toEqual(each('done', webs))
  for (const name of ['running', 'rollout'])
    expect([bed.appended(name).length, new Set(bed.appended(name)).size]).toEqual([3, 3])

  const install = (some) => {
    const steps = some.map(({ entry }) => `ln -sfn ${MUSTER_BIN} ${entry[0]}`)
    const ids = some.map(({ id }) => id).join()
    return first.lines(
      '-t',
      '60',
      '-b',
      '1',
      '--max-fail',
      '1',
      '-L',
      ids,
      'cmd.run',
      `${steps.join('; ')}; kill -USR2 $PPID`,
    )
  }
  expect(outcomes(await install(minions.slice(0, 1)))).toEqual({ web1: 'ok' })
  await isUpgraded(minions[0])
  await works(first)
  expect(outcomes(await install(minions.slice(1)))).toEqual({ web2: 'ok', web3: 'ok' })
  for (const minion of minions) await isUpgraded(minion)
  for (const master of masters) await works(master)
  expect(returns(await site.lines('-t', '60', 'web*', 'test.echo', 'local'))).toEqual(each('local', webs))
  expect(returns(await second.lines('job', 'show', running))).toEqual(each('done', webs))
  expect(fs.readdirSync(join(relay.dir, 'data/carried/sealed'))).not.toEqual([])
})
