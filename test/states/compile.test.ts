import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { brief, masterless } from './masterless.ts'

test('includes run first, and extend, exclude, names, use and order shape the run', async () => {
  const host = masterless({
    'salt/app/init.sls': `include: [.base]
exclude: [{id: dropped}]
extend: {base: {test: [succeed_with_changes, {require: [each]}]}}
each: {test.nop: [{names: [b, a]}, {use: [model]}]}
model: {test.nop: [{comment: inherited}, {order: last}]}
early: {test.nop: [{order: 1}]}`,
    'salt/app/base.sls': 'base: test.nop\ndropped: test.fail_without_changes',
  })
  const results = await host.results('app')
  expect(brief(results)).toBe('early each each base* model')
  expect(results.slice(1, 3)).toMatchObject([{ name: 'b', comment: 'inherited' }, { name: 'a' }])
})

test.each([
  ['a: [\n', /main\.sls, line \d/],
  ['one: test.nop\n{{ nothing }}', /main\.sls, line 2: .*nothing.*> 2 \| \{\{ nothing/s],
  ['include:\n  - gone', /main\.sls, line 2: No matching sls found for 'gone'/],
  ['include: [other]\nshared: test.nop', /line 2: the ID 'shared' is also in base:other/],
  ['a:\n  file.managed:\n    - mode:644', /line 1: 'a' names both/],
  ['extend: {nobody: {test: [nop]}}', /'nobody' cannot be extended/],
  ['a: {test.nop: [{require: [test: b]}]}\nb: {test.nop: [{watch: [test: a]}]}', /require each other/],
  ['a: {test.nop: [{require_in: [pkg: b]}]}', /require_in on 'pkg: b'/],
  ['#!py\ndef run(): pass', /main\.sls, line 1: .*needs Python/],
])('nothing runs after a fault in %j', async (sls, message) => {
  const host = masterless({
    'salt/main.sls': sls,
    'salt/other.sls': 'shared: test.nop',
    'salt/first.sls': '$DIR/made: file.touch',
  })
  const { value, retcode } = await host.run('state.apply', 'first,main')
  expect([value, retcode]).toEqual([[expect.stringMatching(message)], 1])
  expect(existsSync(join(host.dir, 'made'))).toBe(false)
})

test('the lines around a fault reach the return, and neither the reason nor a log', async () => {
  const host = masterless({ 'salt/main.sls': '# hunter2\n{{ nothing }}' })
  const { value, failure } = await host.run('state.apply', 'main')
  expect(String(value)).toContain('hunter2')
  expect(`${failure} ${host.logged}`).not.toContain('hunter2')
})

test('a byte-order mark, CRLF and no last newline are fine', async () => {
  expect(brief(await masterless().applyText('\ufeffa:\r\n  test.nop\r\nb: test.nop'))).toBe('a b')
})

test.each([
  ['merge', { base: ['one'], dev: ['from-base'] }],
  ['merge_all', { base: ['one', 'intruder'], dev: ['from-base', 'own'] }],
  ['same', { base: ['one'], dev: ['own'] }],
])('top files are combined by the strategy %s', async (strategy, expected) => {
  const host = masterless(
    {
      'salt/top.sls': "base: {'web*': [one], 'db*': [never]}\ndev: {'*': [from-base]}",
      'dev/top.sls': "base: {'*': [intruder]}\ndev: {'*': [own]}",
    },
    { top_file_merging_strategy: strategy },
  )
  expect(await host.value('state.show_top')).toEqual(expected)
})

const PILLAR = {
  'pillar/top.sls': "base: {'*': [common], 'web*': [web], 'db*': [db]}",
  'pillar/common.sls': 'app: {name: common, ports: [80], tls: true}',
  'pillar/web.sls':
    'include: [{part: {key: "a:b", defaults: {colour: red}}}]\napp: {name: {{ grains.id }}, ports: [443]}',
  'pillar/part.sls': 'colour: {{ colour }}',
  'pillar/db.sls': 'password: secret',
}

test('pillar files merge in the order of the top file, under pillar=', async () => {
  const host = masterless({ ...PILLAR, 'dev-pillar/top.sls': "dev: {'*': [x]}", 'dev-pillar/x.sls': 'x: 1' })
  expect(await host.value('pillar.items', 'pillar={app: {tls: false}}')).toEqual({
    app: { name: 'web1', ports: [443], tls: false },
    a: { b: { colour: 'red' } },
    x: 1,
  })
  expect(await host.value('pillar.items', 'pillarenv=dev')).toEqual({ x: 1 })
  expect(await host.value('config.get', 'app:ports:0')).toBe(443)
  expect(await host.value('match.compound', 'I@app:name:web1 and not db*')).toBe(true)
})

test('a pillar that is broken, or would be incomplete, stops the run', async () => {
  const broken = masterless({ ...PILLAR, 'pillar/part.sls': '{{ nothing }}', 'salt/main.sls': 'a: test.nop' })
  expect(await broken.run('state.apply', 'main')).toMatchObject({
    retcode: 5,
    value: [expect.stringContaining('part.sls, line 1')],
  })
  await expect(masterless({}, { ext_pillar: [{ vault: [] }] }).applyText('a: test.nop')).rejects.toThrow('ext_pillar')
})

test("a template's changes to grains and pillar last for its own run only", async () => {
  const host = masterless(PILLAR)
  const shown = "a: {test.show_notification: [text: \"{{ grains.get('x') }} {{ salt['pillar.get']('app:name') }}\"]}"
  const edits = "{% do grains.update(x=1) %}{% do salt['defaults.merge'](pillar.app, {'name': 'new'}) %}\n"
  expect(await host.applyText(edits + shown)).toMatchObject([{ comment: '1 new' }])
  expect(await host.applyText(shown)).toMatchObject([{ comment: 'None web1' }])
})
