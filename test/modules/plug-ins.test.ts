import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { brief, masterless } from '../states/masterless.ts'
import { call, minion } from './minion.ts'

function withFiles(files: Record<string, string>) {
  const host = minion((dir) => ({ file_roots: { base: [join(dir, 'srv')] }, module_dirs: ['own'] }))
  for (const [name, source] of Object.entries(files)) {
    mkdirSync(dirname(join(host.dir, name)), { recursive: true })
    writeFileSync(join(host.dir, name), source)
  }
  return host
}

const plugIn = (name: string, run: string) =>
  `export default ({ declare, integer }) => [declare({ name: '${name}', help: 'Help.', params: { n: integer().default(1) },\nrun: ${run} })]`

test('synced functions and grains work with no restart, and go when their file does', async () => {
  const { value, failure, dir } = withFiles({
    'srv/_modules/app.mjs': plugIn(
      'app.go',
      "async ({ n }, { call, grains }) => [await call('test.echo', [n + 1]), grains.rack]",
    ),
    'srv/_grains/rack.mjs': "export default (grains) => ({ rack: grains.id + '-' + grains.saltversion })",
  })
  expect(await value('saltutil.sync_all')).toEqual({ grains: ['grains.rack'], modules: ['modules.app'], states: [] })
  expect(await value('app.go', 'n=2')).toEqual([3, 'web1-3006.0'])
  expect(await failure('app.go', 'x')).toBe("app.go needs 'n' to be a whole number.")
  rmSync(join(dir, 'srv/_modules/app.mjs'))
  await value('saltutil.sync_modules')
  expect(await failure('app.go')).toContain('is not available')
})

test('a broken plug-in fails alone, naming its file and line, and a Python one is unsupported', async () => {
  const { value, failure } = withFiles({
    'own/bad.mjs': '\n\nexport default (',
    'own/test.py': '',
    'own/exits.mjs': plugIn('exits.go', '() => process.exit(3)'),
  })
  expect(await failure('bad.go')).toMatch(/bad\.mjs:3: /)
  expect(await failure('test.mine')).toContain('test.py: Python plug-ins are not supported')
  expect(await failure('exits.go')).toContain('ended with status 3')
  expect(await value('test.ping')).toBe(true)
})

test('a looping plug-in holds up no other job, and ends on a cancel', async () => {
  const { execute, value } = withFiles({
    'own/spin.mjs': plugIn('spin.go', "(_, { output }) => { output('in'); for (;;); }"),
  })
  const stop = new AbortController()
  const output = () => value('test.ping').then(() => stop.abort())
  expect((await execute(call('spin.go'), { signal: stop.signal, output })).failure).toContain('stopped')
})

const MARKER = `export default ({ declare, text }) => [declare({ name: 'marker.present', help: 'Help.', params: { name: text() },
  async run({ name }, { call, test }) {
    if (await call('file.file_exists', [name])) return { result: true, comment: 'there' }
    if (!test) await call('file.write', [name, await call('pillar.get', ['word'])])
    return { result: true, comment: 'made', changes: { made: name } }
  },
  react: () => ({ result: true, comment: 'reacted', changes: { poked: true } }) })]`

test('a highstate syncs its plug-ins, and a state from _states tests, changes and reacts', async () => {
  const host = masterless({
    'salt/_states/marker.mjs': MARKER,
    'salt/_grains/rack.mjs': "export default () => ({ rack: 'r1' })",
    'salt/top.sls': "base: {'*': [main]}",
    'salt/main.sls': '{{ grains.rack }}: {marker.present: [name: $DIR/mark]}',
  })
  expect(brief(await host.results('test=True'))).toBe('r1?')
  expect(await host.value('file.file_exists', `${host.dir}/mark`)).toBe(false)
  expect(brief(await host.results('pillar={word: hi}'))).toBe('r1*')
  expect(host.read('mark')).toBe('hi\n')
  const watching = 'a: test.succeed_with_changes\nb: {marker.present: [name: $DIR/mark, watch: [a]]}'
  expect((await host.applyText(watching))[1]?.comment).toBe('reacted')
})

test('a Python state is named as unsupported, and a Python grain stops the run until it is gone', async () => {
  const host = masterless({ 'salt/_states/mine.py': '', 'salt/top.sls': "base: {'*': [main]}" })
  expect((await host.applyText('a: mine.present'))[0]?.comment).toContain('_states/mine.py: Python plug-ins are not')
  host.write({ 'salt/_grains/old.py': '', 'salt/main.sls': 'a: test.nop' })
  await expect(host.results()).rejects.toThrow('old.py: Python plug-ins are not supported')
  rmSync(join(host.dir, 'salt/_grains/old.py'))
  expect(brief(await host.results())).toBe('a')
})

test('a built-in function does not stand in for a Python one that replaces it', async () => {
  const host = masterless({
    'salt/_states/test.py': 'def nop(name):\n    pass\n',
    'salt/_modules/mytest.py': '__virtualname__ = "test"\ndef echo(text):\n    pass\n',
    'salt/top.sls': "base: {'*': [main]}",
    'salt/main.sls': 'a: test.nop\nb: test.succeed_without_changes',
  })
  const refusal = expect.stringContaining('test.py: Python plug-ins are not supported')
  expect(await host.results()).toMatchObject([{ result: false, comment: refusal }, { result: true }])
  expect([await host.failure('test.echo', 'a'), await host.value('test.ping')]).toEqual([refusal, true])
})
