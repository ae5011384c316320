import { existsSync, realpathSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { catalog } from '../../src/features/list.ts'
import { text } from '../../src/functions/params.ts'
import { isRefused, kindOfArgument, readUnsupported } from '../../src/states/arguments.ts'
import { declareState } from '../../src/states/declare.ts'
import { unchanged } from '../../src/states/plan.ts'
import { toValue } from '../../src/value/value.ts'
import { brief, masterless } from './masterless.ts'

const state = declareState({
  name: 'a.b',
  help: '',
  params: { name: text() },
  unsupported: 'force normalize=True depth=None|1',
  ignored: 'log_level',
  plan: () => unchanged(''),
})

test.each([
  ['force', [true, 'x'], [false, null, '', []]],
  ['normalize', [false, null, 0], [true]],
  ['depth', [0, false, 2], [null, 1]],
  ['umask', [0, 22], [null]],
])('%s is refused as %j, and passes as %j', (key, refused, passing) => {
  expect([...refused, ...passing].filter((value) => isRefused(state, key, toValue(value)))).toEqual(refused)
})

test('only an argument that means nothing in Salt is stray', () => {
  const kinds = ['name', 'log_level', 'cmd_opts_exclude', 'force', 'froce'].map((key) => kindOfArgument(state, key))
  expect(kinds).toEqual(['taken', 'common', 'common', 'unsupported', 'stray'])
})

test('no state both ignores an argument and refuses it', async () => {
  const both = (await catalog.states.all()).flatMap(({ name, unsupported, ignored = '' }) =>
    ignored.split(/\s+/).flatMap((key) => (readUnsupported(unsupported).has(key) ? `${name} ${key}` : [])),
  )
  expect(both).toEqual([])
})

test.each([
  ['cmd.run: [name: touch $DIR/made, with_communicate: False]', "'with_communicate' other than True"],
  ['file.touch: [name: $DIR/made, umask: 0]', "'umask'"],
  ['file.touch: [name: $DIR/made, env: dev]', 'Write saltenv'],
  ['file.touch: [name: $DIR/made, onfail_stop: False]', "'onfail_stop'"],
  ['file.touch: [name: $DIR/made, onlyif: False]', 'is no command'],
  ['file.touch: [name: $DIR/made, unless: True]', 'is no command'],
  ['module.run: [file.touch: [$DIR/made], returner: redis]', "'returner'"],
  ['module.run: [file.touch: [$DIR/made], mtime: 1]', "'mtime' is no function"],
])('%s fails before it acts', async (sls, cause) => {
  const host = masterless()
  expect(await host.applyText(`a: {${sls}}`)).toMatchObject([
    { result: false, comment: expect.stringContaining(cause) },
  ])
  expect(existsSync(join(host.dir, 'made'))).toBe(false)
})

test('cmd.run renders and merges its streams if asked, and module.run passes on cwd and env', async () => {
  const host = masterless()
  const results = await host.applyText(`#!yaml
a: {cmd.run: [name: "echo {{ grains.id }} >&2", template: jinja, redirect_stderr: true]}
b: {module.run: [name: cmd.run, cmd: "echo $A $(pwd -P)", cwd: $DIR, env: {A: a}]}
c: {module.run: [name: test.ping, cwd: $DIR, onlyif: test -d salt]}`)
  expect(results.map(({ changes }) => changes)).toMatchObject([
    { stdout: 'web1' },
    { ret: `a ${realpathSync(host.dir)}` },
    { ret: true },
  ])
})

test("a check runs with its state's options, but for those that are excluded", async () => {
  const results = await masterless().applyText(`
a: {test.succeed_with_changes: [onlyif: exit 3, success_retcodes: [3]]}
b: {cmd.run: [name: exit 3, onlyif: exit 3, success_retcodes: [3], cmd_opts_exclude: [success_retcodes]]}`)
  expect([brief(results), results.flatMap(({ warnings = [] }) => warnings)]).toEqual(['a* b', []])
})

test('state.single refuses an option of the run that it lacks', async () => {
  const host = masterless()
  expect(await host.failure('state.single', 'file.touch', join(host.dir, 'made'), 'mock=True')).toContain("'mock'")
  expect(existsSync(join(host.dir, 'made'))).toBe(false)
})
