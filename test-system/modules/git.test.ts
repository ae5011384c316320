import { execSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { expect, test, vi } from 'vitest'
import { brief, masterless } from '../../test/states/masterless.ts'

// The agent reads its environment when it is loaded. Pruning is on, as some users have it, since it endangers tags.
vi.hoisted(() => {
  const config = [
    'user.name=a',
    'user.email=a@example.org',
    'protocol.file.allow=always',
    'fetch.prune=true',
    'fetch.pruneTags=true',
  ]
  process.env.GIT_CONFIG_PARAMETERS = config.map((each) => `'${each}'`).join(' ')
})

const CONVERGES = ['app?', 'app*', 'app']

/** A repository `up` with two commits on main, the first tagged v1, and a state that checks it out in `app`. */
function repositories() {
  const host = masterless()
  const sh = (command: string) => execSync(command, { cwd: host.dir, encoding: 'utf8', stdio: 'pipe' }).trim()
  const commit = (dir: string, file: string, text = file) =>
    sh(`cd ${dir} && echo ${text} > ${file} && git add -f ${file} && git commit -qm ${text} && git rev-parse HEAD`)
  const sls = (more = '', from = 'up') => `app: {git.latest: [name: "file://$DIR/${from}", target: $DIR/app, ${more}]}`
  sh('git init -qb main up')
  commit('up', 'f', 'one')
  sh('git -C up tag -am first v1')
  commit('up', 'f', 'two')
  return {
    ...host,
    sh,
    commit,
    sls,
    has: (path: string) => existsSync(join(host.dir, path)),
    converges: async (more = '') => expect(await host.thrice(sls(more))).toEqual(CONVERGES),
    async apply(more = '', from = 'up') {
      const results = await host.applyText(sls(more, from))
      expect(results).toMatchObject([{ result: true }])
      return results[0]
    },
    async refuses(more: string, reason: RegExp, ...words: string[]) {
      expect(await host.applyText(sls(more), ...words)).toMatchObject([
        { result: false, comment: expect.stringMatching(reason) },
      ])
    },
  }
}

test.each(['', 'depth: 1,'])('a local commit goes only with force_reset (%s)', async (depth) => {
  const { commit, converges, refuses, has, read, sh } = repositories()
  await converges(depth)
  for (const text of ['three', 'four']) commit('up', 'f', text)
  await converges(depth)
  expect([read('app/f'), sh('git -C app rev-parse --is-shallow-repository')]).toEqual(['four\n', String(!!depth)])
  commit('app', 'mine')
  await refuses(depth, /force_reset/, 'test=True')
  commit('up', 'f', 'five')
  for (const more of ['', 'force_checkout: true, force_fetch: true, force_clone: true'])
    await refuses(depth + more, /force_reset/)
  expect(has('app/mine')).toBe(true)
  await converges(`${depth} force_reset: true`)
  expect([has('app/mine'), read('app/f')]).toEqual([false, 'five\n'])
})

test('depth cuts no history that is there, and a gap in a shallow history is no divergence', async () => {
  const { commit, apply, sh, read } = repositories()
  await apply()
  commit('up', 'f', 'three')
  await apply('depth: 1')
  expect(sh('git -C app rev-list --count HEAD')).toBe('3')
  for (const text of ['four', 'five']) commit('up', 'f', text)
  sh('git -C app fetch -q --depth 1')
  await apply('depth: 1')
  expect(read('app/f')).toBe('five\n')
})

test('commits on a detached HEAD, on the branch to switch to, and in an unfinished merge stay', async () => {
  const { commit, apply, refuses, sh } = repositories()
  await apply('rev: v1')
  sh('git -C app checkout -q --detach')
  const mine = commit('app', 'mine')
  for (const more of ['rev: v1', 'rev: main', 'rev: main, branch: other']) await refuses(more, /on no branch/)
  expect(sh('git -C app rev-parse HEAD')).toBe(mine)
  sh('git -C app branch work')
  await apply('rev: main')
  await refuses('rev: main, branch: work, force_checkout: true', /fast-forwarded/)
  sh('git -C app merge --no-commit work')
  commit('up', 'other')
  await refuses('rev: main', /middle of a merge/)
  expect(sh('git -C app rev-parse work')).toBe(mine)
})

test('as in Salt, a tag or commit moves the branch that is there, and only forward without force_reset', async () => {
  const { commit, converges, refuses, sh, read } = repositories()
  const head = () => sh('git -C app status -sb').replace(/ \[.*/, '')
  await converges('rev: v1')
  expect([head(), read('app/f')]).toEqual(['## main', 'one\n'])
  await converges('rev: main')
  expect(head()).toBe('## main...origin/main')
  const three = commit('up', 'f', 'three')
  await converges(`rev: "${three}"`)
  expect([head(), read('app/f')]).toEqual(['## main', 'three\n'])
  await refuses('rev: v1', /force_reset/)
  await converges('rev: v1, force_reset: true')
  sh('git -C up branch dev v1')
  for (const [more, expected] of [
    ['rev: dev', '## main...origin/dev'],
    ['rev: dev, depth: 1', '## dev...origin/dev'],
    ['rev: v1, depth: 1', '## HEAD (no branch)'],
  ]) {
    sh('rm -r app')
    await converges(more)
    expect(head()).toBe(expected)
  }
  sh('git -C up tag v2')
  await converges('rev: v2, depth: 1')
  await refuses('rev: v1, depth: 1', /force_reset/)
})

test('edits, untracked files and ignored files go only with the argument that says so', async () => {
  const { commit, apply, refuses, sh, read, write, converges } = repositories()
  await apply()
  write({ 'app/f': 'edited' })
  sh('git clone -q up moved')
  expect((await apply('force_reset: remote-changes, force_checkout: true', 'moved')).comment).toMatch(/are kept/)
  expect(read('app/f')).toBe('edited')
  commit('up', 'f', 'three')
  await refuses('force_checkout: true', /would be overwritten/)
  await converges('force_reset: remote-changes')
  write({ 'app/f': 'edited' })
  await converges('force_reset: true')
  write({ 'app/f': 'edited' })
  await converges('branch: other, force_checkout: true')
  expect(read('app/f')).toBe('three\n')

  write({ 'app/secret': 'mine' })
  commit('up', 'secret')
  await refuses('', /would be overwritten/)
  write({ 'app/.git/info/exclude': 'secret\n' })
  await refuses('', /would be overwritten/)
  expect(read('app/secret')).toBe('mine')
})

test.each(['', 'depth: 1,'])('a tag that moved is named, and followed with force_fetch (%s)', async (depth) => {
  const { commit, apply, refuses, converges, sh, read } = repositories()
  await apply(`${depth} rev: v1`)
  sh('git -C up checkout -q --orphan rewritten')
  commit('up', 'f', 'three')
  sh('git -C up tag -f v1')
  for (const words of [['test=True'], []]) await refuses(`${depth} rev: v1`, /tag v1 has moved.*force_fetch/, ...words)
  await converges(`${depth} rev: v1, force_fetch: true`)
  expect(read('app/f')).toBe('three\n')
})

test("other tags follow the remote's, and those made in the checkout stay", async () => {
  const { commit, apply, refuses, converges, sh } = repositories()
  const tags = () => sh('git -C app tag').split('\n')
  sh('git -C up tag gone && git -C up tag nightly v1^{}')
  await apply()
  sh('git -C up tag -d gone && git -C up tag -f nightly && git -C up tag v2 && git -C app tag mine')
  expect((await apply('sync_tags: false')).changes).toEqual({ new_tags: ['v2'], moved_tags: ['nightly'] })
  expect(await apply()).toMatchObject({ changes: { deleted_tags: ['gone'] }, comment: expect.stringMatching(/mine/) })
  expect(tags()).toEqual(['mine', 'nightly', 'v1', 'v2'])
  await converges('sync_tags: true')
  expect(tags()).toEqual(['nightly', 'v1', 'v2'])

  commit('app', 'work')
  sh('git -C app tag v3 && git -C app reset -q --hard HEAD^')
  await refuses('sync_tags: true', /tag v3 .* holds commits/)
  sh('git -C up tag v3')
  await refuses('', /tag v3 .* holds commits/)
})

test('fetch_tags and update_head work when they are False', async () => {
  const { commit, converges, sh, read } = repositories()
  sh('git -C up checkout -q --detach')
  commit('up', 'aside')
  sh('git -C up tag aside && git -C up checkout -q main')
  await converges('fetch_tags: false')
  expect(sh('git -C app tag')).toBe('v1')
  const three = commit('up', 'f', 'three')
  await converges('update_head: false')
  expect([read('app/f'), sh('git -C app rev-parse origin/main')]).toEqual(['two\n', three])
})

test('force_clone deletes nothing until it has what replaces it, and never its own source', async () => {
  const { refuses, converges, applyText, sls, write, has, sh } = repositories()
  write({ 'app/data': 'precious' })
  await refuses('', /force_clone/, 'test=True')
  await refuses('force_clone: true, rev: abcdef12', /no branch, tag or commit/)
  sh('git clone -q up app/inner')
  expect(brief(await applyText(sls('force_clone: true', 'app/inner')))).toBe('app!')
  expect(['app/data', 'app/inner/f', 'app/.git'].map(has)).toEqual([true, true, false])
  await converges('force_clone: true')
  expect(sh('ls -A app')).toBe('.git\nf')
})

test('neither a damaged .git nor GIT_DIR turns the state on another repository', async () => {
  const { refuses, commit, sh, read } = repositories()
  sh('git init -q . && mkdir -p app/.git')
  const outer = commit('.', 'outer')
  await refuses('force_reset: true', /is not a repository/)
  sh('rm -r app')
  sh(`GIT_DIR=$PWD/.git ${process.execPath} ${resolve('dist/muster.js')} call -c . --local state.apply main`)
  expect([sh('git rev-parse HEAD'), sh('git remote'), read('app/f')]).toEqual([outer, '', 'two\n'])
})

test('submodules are brought in later too, and keep their own commits', async () => {
  const { refuses, apply, converges, commit, sh, has } = repositories()
  sh('git clone -q up lib && cd up && git submodule -q add ../lib lib && git submodule -q add ../lib unused')
  sh('cd up && git config -f .gitmodules submodule.unused.update none && git commit -qam lib')
  await apply()
  await converges('submodules: true')
  commit('app/lib', 'mine')
  commit('up', 'f', 'three')
  await refuses('submodules: true', /submodule lib .* on no branch/)
  expect(has('app/lib/mine')).toBe(true)
  await converges('submodules: true, force_reset: true')
  expect(has('app/lib/mine')).toBe(false)
})

test('an ignored file in a submodule, also a nested one, goes only with force_reset', async () => {
  const { refuses, converges, commit, sh, write, read } = repositories()
  sh('git clone -q up inner && git clone -q up lib')
  sh('cd lib && git submodule -q add ../inner inner && git commit -qm inner')
  sh('cd up && git submodule -q add ../lib lib && git commit -qm lib')
  await converges('submodules: true')
  const publish = (file: string) => {
    commit('inner', file)
    sh('git -C lib/inner pull -q && git -C lib commit -qam next && git -C up/lib pull -q && git -C up commit -qam next')
  }
  publish('harmless')
  await converges('submodules: true')
  write({ 'app/lib/inner/secret': 'mine', 'app/lib/inner/.gitignore': 'secret\n' })
  publish('secret')
  for (let run = 0; run < 2; run++) await refuses('submodules: true', /would be overwritten/)
  expect(read('app/lib/inner/secret')).toBe('mine')
  await converges('submodules: true, force_reset: true')
  expect(read('app/lib/inner/secret')).toBe('secret\n')
})

test('the config states take only the values that they name', async () => {
  const { applyText, thrice, sh } = repositories()
  sh('cd up && git config x.Big.k a && git config x.big.k a && git config --add x.big.k b')
  const state = (fun: string, more: string) => `app: {git.config_${fun}: [name: x.big.k, repo: $DIR/up, ${more}]}`
  expect(brief(await applyText(state('set', 'value: c')))).toBe('app!')
  expect(await thrice(state('unset', 'value_regex: ^a'))).toEqual(CONVERGES)
  expect(sh('git -C up config --get-regexp ^x')).toBe('x.Big.k a\nx.big.k b')
})
