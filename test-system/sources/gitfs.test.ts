import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { chmodSync, existsSync, readdirSync, readFileSync, renameSync, statSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { masterless, writeFiles } from '../../test/states/masterless.ts'
import { outcomes, testbed } from '../../test/support/testbed.ts'
import { repository } from './repository.ts'

const PATIENCE = { timeout: 120_000 }

test('remotes are laid over the roots, by branch and tag, and no link leads out of one', async () => {
  const bed = testbed()
  const [main, formula] = [repository(bed.file('main')), repository(bed.file('a formula'))]
  writeFiles(bed.root, { 'salt/both': 'roots', outside: 'private', 'main/states/run': '' })
  chmodSync(bed.file('main/states/run'), 0o700)
  symlinkSync(bed.file('outside'), bed.file('main/states/absolute'))
  symlinkSync('../../../../../key', bed.file('main/states/climbing'))
  symlinkSync(bed.root, bed.file('main/states/folder'))
  symlinkSync('../shared', bed.file('main/states/inside'))
  main.commit({
    'states/both': 'git',
    'states/a.swp': '',
    'states/text': 'one\n',
    shared: 'shared',
    '.gitattributes': '* text eol=crlf',
  })
  main.git('tag', '--annotate', '--message=tag', 'v1')
  main.git('branch', 'private')
  main.git('switch', '--create', 'fix/$(a);b')
  main.commit({ 'states/text': 'two\n' })
  formula.commit({ 'nginx/init.sls': '' })
  const master = await bed.listener('boss', ['--master', '--minion'], {
    fileserver_backend: ['roots', 'git'],
    file_roots: { base: [bed.file('salt')] },
    gitfs_remotes: [
      { [main.url]: [{ root: 'states' }] },
      { [formula.dir]: [{ root: 'nginx' }, { mountpoint: 'salt://web/nginx' }] },
    ],
    gitfs_saltenv_blacklist: ['priv*'],
    gitfs_update_interval: 1,
    file_ignore_glob: ['*.swp'],
  })
  await master.answering(1)
  const read = async (path: string) =>
    Object(await master.json('-t', '60', 'boss', 'cp.get_file_str', `salt://${path}`)).boss

  expect(await master.json('run', 'fileserver.envs')).toEqual(['base', 'fix/$(a);b', 'v1'])
  expect(await master.json('run', 'fileserver.file_list')).toEqual([
    'both',
    'inside',
    'run',
    'text',
    'web/nginx/init.sls',
  ])
  expect(await master.json('run', 'fileserver.file_list', 'backend=roots')).toEqual(['both'])
  expect(await master.json('run', 'fileserver.dir_list')).toEqual(['web', 'web/nginx'])
  expect(await Promise.all(['both', 'both?saltenv=v1', 'inside', 'text', 'text?saltenv=fix/$(a);b'].map(read))).toEqual(
    ['roots', 'git', 'shared', 'one\n', 'two\n'],
  )
  for (const path of ['absolute', 'climbing', 'folder/outside'])
    expect(await read(path)).toContain('is a link that leaves')
  expect(await read('text?saltenv=private')).toContain('is not in the environment')
  await master.run(
    '-t',
    '60',
    'boss',
    'state.single',
    'file.managed',
    bed.file('run'),
    'source=salt://run',
    'mode=keep',
  )
  expect(statSync(bed.file('run')).mode & 0o777).toBe(0o755)

  main.git('branch', '--move', 'next')
  await expect.poll(() => master.json('run', 'fileserver.envs'), PATIENCE).toEqual(['base', 'next', 'v1'])
})

/** A rollout over a1, a2 and a3, in which each waits at a gate and then writes what it read. */
function rollout() {
  const bed = testbed()
  const repo = repository(bed.file('repo'))
  const release = (version: string, ...options: string[]) =>
    repo.commit(
      {
        'salt/app.sls': `
wait: {cmd.run: [name: "touch ${bed.file('began')}; ${bed.gate('gate')}"]}
${bed.file('out')}/{{ grains.id }}: {file.managed: [source: salt://conf, template: jinja, makedirs: true, context: {sls: ${version}}]}`,
        'salt/conf': `{{ sls }} ${version} {{ pillar.version }}`,
        'pillar/top.sls': "base: {'*': [app]}",
        'pillar/app.sls': `version: ${version}`,
      },
      ...options,
    )
  const config = {
    fileserver_backend: ['gitfs'],
    gitfs_remotes: [repo.url],
    gitfs_root: 'salt',
    gitfs_update_interval: '1h',
    git_pillar_update_interval: '1h',
    ext_pillar: [{ git: [{ [`master ${repo.url}`]: [{ root: 'pillar' }] }] }],
  }
  const ids = ['a1', 'a2', 'a3']
  const began = () => expect.poll(() => existsSync(bed.file('began')), PATIENCE).toBe(true)
  return { bed, repo, release, config, ids, began, written: () => ids.flatMap((id) => bed.appended(`out/${id}`)) }
}

test('a rollout keeps its revision across a rewritten branch and a restart of the master', async () => {
  const { bed, release, config, ids, began, written } = rollout()
  const commit = release('old')
  const master = await bed.master('master', config)
  const relay = await bed.relay(master, 'relay', 'east')
  await bed.minions(ids, [relay.address], await master.token())
  await master.answering(3)

  const jid = await master.submit('-t', '120', '-b', '1', '*', 'state.apply', 'app')
  await began()
  release('new', '--amend')
  expect(await master.json('run', 'fileserver.update')).toBe(true)
  await master.kill()
  const [mirror = ''] = readdirSync(join(master.dir, 'data/git')).filter((name) => name !== 'checkouts')
  execFileSync('git', ['--git-dir', join(master.dir, 'data/git', mirror), 'gc', '--quiet', '--prune=now'])
  await master.start().ready()
  await master.answering(3)
  bed.open('gate')
  expect(outcomes(await master.lines('job', 'watch', jid))).toEqual({ a1: 'ok', a2: 'ok', a3: 'ok' })
  expect(written()).toEqual(Array(3).fill('old old old'))
  expect((await master.run('job', 'show', jid)).stderr).toContain(`base at ${commit.slice(0, 12)}`)

  await master.run('-t', '120', '*', 'state.apply', 'app')
  expect(written()).toEqual(Array(3).fill('new new new'))
})

test("a job reads its issuer's revision from its issuer, whatever the minions' own master has fetched", async () => {
  const { bed, release, config, ids, began, written } = rollout()
  release('first')
  const asked = await bed.master('asked', config)
  await bed.minions(ids, [asked.address], await asked.token())
  await asked.answering(3)
  await asked.run('run', 'fileserver.update')
  release('second')
  const token = await asked.token('--role', 'master', '--site', 'default')
  const issuer = await bed.listener('issuer', ['--master', '--join', asked.address, '--token', token], config)
  await issuer.answering(3)

  const jid = await issuer.submit('-t', '120', '-b', '1', '*', 'state.apply', 'app')
  await began()
  release('third')
  await asked.run('run', 'fileserver.update')
  bed.open('gate')
  expect(outcomes(await issuer.lines('job', 'watch', jid))).toEqual({ a1: 'ok', a2: 'ok', a3: 'ok' })
  expect(written()).toEqual(Array(3).fill('second second second'))
  expect(existsSync(join(issuer.dir, 'data/git/checkouts'))).toBe(true)
})

test('a remote that is down leaves the last good copy in service, and a file that is unchanged is not fetched again', async () => {
  const bed = testbed()
  const repo = repository(bed.file('repo'))
  const big = randomBytes(100_000).toString('hex')
  repo.commit({ big })
  const config = { fileserver_backend: ['git'], gitfs_remotes: [repo.url] }
  const master = await bed.master('master', config)
  const minion = bed.minion('web1', [master.address], await master.token())
  await master.answering(1)
  const copy = (name: string) => master.run('-t', '60', 'web1', 'cp.get_file', 'salt://big', bed.file(name))
  const cache = join(minion.dir, 'data/cache')
  const cached = () => readdirSync(cache).map((name) => statSync(join(cache, name), { bigint: true }).ctimeNs)

  await copy('one')
  const before = cached()
  repo.commit({ other: '' })
  await master.run('run', 'fileserver.update')
  renameSync(repo.dir, bed.file('away'))
  await master.stop()
  await master.start().ready()
  await master.answering(1)
  expect(await master.run('run', 'fileserver.update')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('last good copy'),
  })
  expect((await master.run('status')).stdout).toContain(`git remote ${repo.url} cannot be fetched`)
  await copy('two')
  expect(readFileSync(bed.file('two'), 'utf8')).toBe(big)
  expect([before.length, cached()]).toEqual([1, before])

  const fresh = await bed.master('fresh', config)
  expect(await fresh.run('run', 'fileserver.file_list')).toMatchObject({
    stdout: '',
    stderr: expect.stringContaining('no earlier copy'),
  })
  renameSync(bed.file('away'), repo.dir)
  expect((await master.run('run', 'fileserver.update')).status).toBe(0)
  expect((await master.run('status')).stdout).not.toContain('git remote')
})

test('the git pillar follows pillarenv, includes from other remotes, and fails on a branch that is missing', async () => {
  const bed = testbed()
  const [repo, lent] = [repository(bed.file('repo')), repository(bed.file('lent'))]
  repo.commit({ 'top.sls': "{{ saltenv }}: {'*': [app, lent.more]}", 'app.sls': 'branch: master' })
  repo.git('switch', '--create', 'dev')
  repo.commit({ 'app.sls': 'branch: dev' })
  lent.commit({ 'more.sls': 'lent: true' })
  const git = [`__env__ ${repo.url}`, { [`__env__ ${lent.url}`]: [{ mountpoint: 'lent' }, { fallback: 'master' }] }]
  const host = masterless({}, { ext_pillar: [{ git }] })
  expect(await host.value('pillar.items')).toEqual({ branch: 'master', lent: true })
  expect(await host.value('pillar.items', 'pillarenv=dev')).toEqual({ branch: 'dev', lent: true })
  expect((await host.run('pillar.items', 'pillarenv=qa')).value).toContain("no environment 'qa'")
  const wrong = masterless({}, { ext_pillar: [{ git: [`main ${repo.url}`] }] })
  expect((await wrong.run('pillar.items')).value).toContain("has no 'main'")
})
