// What `clean: True` keeps for the states that it requires.
import { expect, test } from 'vitest'
import { brief } from './masterless.ts'
import { preparedHost } from './prepared-host.ts'

const TREE = 'mkdir -p d/sub from; touch d/stray d/sub/stray from/own'

test.each([
  ['file.copy: [name: $W/d/sub, source: $W/from, force: true]', ':', 'sub sub/own'],
  ['file.copy: [name: $W/d, source: $W/from, force: true]', ':', 'own'],
  ['file.copy: [name: $W, source: $DIR/salt]', ':', 'stray sub sub/stray'],
  ['file.symlink: [name: $W/d/link, target: sub]', ':', 'link'],
  ['file.managed: [name: $W/d/link]', 'ln -s sub/stray d/link', 'link sub sub/stray'],
  ['file.managed: [name: $W/d/link]', 'ln -s ../from/own d/link', 'link'],
  ['file.managed: [name: $W/d/loop, unless: "true"]', 'ln -s loop d/loop', 'loop'],
  ['file.absent: [name: $W/d/sub, unless: "true"]', ':', ''],
  ['test.nop: [name: $W/d/sub]', ':', ''],
  ['file.recurse: [name: $W/elsewhere, source: salt://none, unless: "true"]', ':', ''],
])('a clean that requires %s, after %s, keeps "%s"', async (required, more, kept) => {
  const host = preparedHost(`${TREE}; ${more}`)
  const sls = `one: {${required}}\ntwo: {file.directory: [name: $W/d, clean: true, require: [one]]}`.replaceAll(
    '$W',
    host.at(),
  )
  await host.applyText(sls)
  expect([host.paths('d'), host.paths('from'), brief(await host.applyText(sls))]).toEqual([kept, 'own', 'one two'])
})

test('a clean that cannot tell what a required state manages removes nothing', async () => {
  const host = preparedHost(TREE, { 'salt/site/stray': '' })
  const results = await host.applyText(`
one: {file.recurse: [name: $DIR/w/d, source: salt://site, maxdepth: deep, unless: "true"]}
two: {file.directory: [name: $DIR/w/d, clean: true, require: [one]]}`)
  expect([results[1]?.result, host.paths('d')]).toEqual([false, 'stray sub sub/stray'])
})

test.each([
  ['file.directory: [name: $W/d, clean: true, exclude_pat: "E@^sub/s.*y$"]', 'sub sub/stray'],
  ['file.directory: [name: $W/d, clean: true, exclude_pat: [none, stray]]', 'stray'],
  ['file.recurse: [name: $W/d, source: salt://site]', 'a deep deep/b stray sub sub/stray'],
  ['file.recurse: [name: $W/d, source: salt://site, clean: true, maxdepth: 0]', 'a'],
  ['file.recurse: [name: $W/d, source: salt://site, clean: true, include_pat: "*b"]', 'deep deep/b'],
  ['file.recurse: [name: $W/d, source: [salt://none, salt://site], clean: true]', 'a deep deep/b'],
])('%s leaves "%s"', async (state, kept) => {
  const host = preparedHost(TREE, { 'salt/site/a': '', 'salt/site/deep/b': '' })
  await host.converges(state)
  expect(host.paths('d')).toBe(kept)
})

test.each([
  ['source: salt://none, clean: true', 'not found'],
  ['source: salt://site', 'clean: True'],
  ['source: salt://site, clean: true, exclude_pat: sub/stray', 'what the clean is to keep'],
  ['source: salt://site, clean: true, replace: false', 'replace is False'],
])('file.recurse with %s removes nothing', async (args, cause) => {
  const host = preparedHost(`${TREE}; touch d/sub/more`, { 'salt/site/a': '', 'salt/site/sub': '' })
  await host.fails(`file.recurse: [name: $W/d, ${args}]`, cause)
})
