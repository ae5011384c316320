// Files as people really save and type them: the right value, or an error that names the place.
import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { loadSettings } from '../../src/features/settings.ts'
import { loadYaml } from '../../src/render/yaml-load.ts'
import { temporaryDir } from '../cli/scripted-agent.ts'
import { brief, masterless } from './masterless.ts'

function saveAsLatin1(dir, name, text) {
  mkdirSync(dirname(join(dir, name)), { recursive: true })
  writeFileSync(join(dir, name), text, 'latin1')
}

function settingsOf(text) {
  const dir = temporaryDir()
  writeFileSync(join(dir, 'muster.yaml'), text)
  return loadSettings(dir).settings
}

test.each([
  ['salt/main.sls', 'state.apply', 'main'],
  ['salt/top.sls', 'state.apply'],
  ['salt/map.jinja', 'state.apply', 'importing'],
  ['salt/script.sh', 'cmd.script', 'salt://script.sh', 'template=jinja'],
  ['pillar/app.sls', 'pillar.items'],
  ['pillar/top.sls', 'pillar.items'],
  ['plain.yaml', 'slsutil.renderer', '$DIR/plain.yaml'],
])('%s in Latin-1 is refused by name', async (file, fun, ...words) => {
  const host = masterless({
    'salt/importing.sls': "{% from 'map.jinja' import app %}",
    'pillar/top.sls': "base: {'*': [app]}",
    'pillar/app.sls': 'a: 1',
  })
  saveAsLatin1(host.dir, file, '# one\n# Caf\xe9\n')
  const result = await host.run(fun, ...words.map((word) => word.replace('$DIR', host.dir)))
  expect(result.retcode).not.toBe(0)
  expect(JSON.stringify(result)).toContain(`${file.split('/').at(-1)} is not UTF-8 text at line 2`)
})

test.each(['muster.yaml', 'muster.d/site.conf', 'grains'])(
  'the config file %s in Latin-1 is refused by name',
  (name) => {
    const dir = temporaryDir()
    saveAsLatin1(dir, name, 'a: 1\ncity: Z\xfcrich\n')
    expect(() => loadSettings(dir)).toThrow(`${join(dir, name)} is not UTF-8 text at line 2`)
  },
)

test.each([
  ['a: 1\nport\u00a0: 80', 2],
  ['a: 1\nport: \u00a080', 2],
  ['port:\u00a080', 1],
  ['app:\n  port:\u00a080', 2],
  ['app:\n  - a\n  - port:\u00a080', 3],
  ['app:\n  a: 1\n\u00a0 port: 80', 3],
])('the no-break space in %j is named', (text, line) => {
  expect(() => loadYaml(text, 'file')).toThrow(`line ${line} has a no-break space`)
})

test.each([
  ['a: 10\u00a0km', '10\u00a0km'],
  ['a: "b:\u00a0c"', 'b:\u00a0c'],
  ['a: |\n  b:\u00a0c\n', 'b:\u00a0c\n'],
])('the no-break space in %j is text', (text, value) => {
  expect(loadYaml(text, 'file')).toEqual(new Map([['a', value]]))
})

test.each(['0777', '1.10', '0x1f', '1_000', '12:30', '1.0e+3', '42'])(
  'the id and the site %s stay as typed',
  (name) => {
    expect(settingsOf(`id: ${name}\nsite: ${name}`)).toMatchObject({ id: name, site: name })
  },
)

test('other names in the config stay as typed, and numbers stay numbers', () => {
  const settings = settingsOf(
    'saltenv: 1.10\nfile_roots: {1.10: [/a], on: [/b]}\nnodegroups: {007: [010, 011]}\ntimeout: 1:30',
  )
  expect(settings.states.saltenv).toBe('1.10')
  expect([...settings.fileRoots.keys()]).toEqual(['1.10', 'on'])
  expect([...settings.nodegroups]).toEqual([['007', 'L@010,011']])
  expect(settings.timeoutMs).toBe(90_000)
})

test('names in top and state files stay as typed', async () => {
  const sls = `
007: {test.succeed_with_changes: [name: 0123]}
many: {test.nop: [names: [1.10, no], require: [test: 007], onchanges: [test: 0123]]}
`
  const host = masterless({ 'salt/top.sls': 'base: {0777: [010], 777: [absent]}', 'salt/010.sls': sls }, { id: '0777' })
  const results = await host.results()
  expect(brief(results)).toBe('007* many many')
  expect(results.map(({ name }) => name)).toEqual(['0123', '1.10', 'no'])
})

test('yes and no are names in top, state and pillar files, and so is a plain number', async () => {
  const host = masterless({
    'salt/top.sls': "base: {'*': [no, ignore_missing: no]}",
    'salt/no.sls': `
on: {test.nop: [name: 80, user: no, group: false, members: [007, off], tgt: 1.10, use_etag: no]}
b: {test.nop: [require: [test: on]]}`,
    'pillar/top.sls': "base: {'*': [p]}",
    'pillar/p.sls': 'include: [010]',
    'pillar/010.sls': 'mode: 010',
  })
  expect(await host.value('state.show_lowstate')).toMatchObject([
    { name: '80', user: 'no', group: false, members: ['007', 'off'], tgt: '1.10', use_etag: false },
    { require: [{ test: 'on' }] },
  ])
  expect(await host.value('pillar.items')).toEqual({ mode: 10 })
})

test.each(['0777', '1.10', 'yes', '1e3', '1_000', '0x1f'])('%s is a name on the command line', async (name) => {
  const host = masterless({ [`salt/${name.replace('.', '/')}.sls`]: 'a: test.nop' })
  for (const word of [name, `[${name}]`, `mods=${name}`]) expect(brief(await host.results(word))).toBe('a')
  const single = await host.run('state.single', 'cmd.run', 'true', `runas=${name}`)
  expect(JSON.stringify(single.value)).toMatch(new RegExp(`user.* '?${name}\\b`, 'i'))
})

test.skipIf(process.platform !== 'linux').each([
  ['0', 'a! a!'],
  ['00', 'a a'],
])('the account %s is not root', async (name, outcome) => {
  const host = masterless()
  expect([await host.value('user.info', name), await host.value('group.info', name)]).toEqual([{}, {}])
  expect(
    brief(await host.applyText(`a: {user.absent: [name: ${name}], group.absent: [name: ${name}]}`, 'test=True')),
  ).toBe(outcome)
})

test('an owner with a leading zero is a name, and a scheme may be in any case', async () => {
  const [owned, copied] = await masterless({ from: 'a' }).applyText(`
$DIR/a: {file.managed: [contents: a, user: 007]}
$DIR/b: {file.managed: [source: "FILE://$DIR/from"]}`)
  expect([owned?.comment, copied?.result]).toEqual(['User 007 does not exist on this host.', true])
})

test('exclude= takes a name as it is typed', async () => {
  const host = masterless({ 'salt/007.sls': 'a: test.nop', 'salt/b.sls': 'b: test.nop' })
  expect(brief(await host.results('007,b', 'exclude=007'))).toBe('b')
})
