import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { DiskSpools } from '../../src/features/files/spools.ts'
import { decodeValue, encodeValue } from '../../src/value/codec.ts'
import { call, plain } from '../modules/minion.ts'
import { brief, masterless } from '../states/masterless.ts'

const withPillar = (pillar: unknown, config = {}) =>
  masterless({ 'pillar/top.sls': "base: {'*': [own]}", 'pillar/own.sls': `#!yaml\n${JSON.stringify(pillar)}` }, config)

test('a secret is masked however a template has quoted it, and the file gets it as it is', async () => {
  const password = `QQ1 a'b"c\\d$e&f<g>/é+ZZ9`
  const host = withPillar({ password })
  const filters =
    'string tojson json yaml yaml_encode yaml_dquote yaml_squote quote urlencode regex_escape e base64_encode'
  host.write({
    'salt/t.j2': `${filters.replace(/\w+ ?/g, 'a {{ pillar.password | $& }}\n')}b {{ [pillar.password] }}\n`,
    out: 'before\n',
  })
  const [result] = await host.applyText('$DIR/out: {file.managed: [source: salt://t.j2, template: jinja]}')
  expect(host.read('out')).toContain(`a ${password}\n`)
  const lines = String(result?.changes.diff).split('\n').slice(4, -1)
  expect(lines.filter((line) => !/^\+[ab] \[?["']?<masked>["']?\]?$/.test(line))).toEqual([])
  expect(lines.length).toBeGreaterThan(12)
})

test('ids, names, comments, output, events and what is shown are masked, and requisites still find their states', async () => {
  const host = withPillar({ passwords: ['first-1', 'second-2'], port: 6432 })
  host.write({
    'salt/main.sls': `
{% for each in pillar.passwords %}
echo {{ each }} {{ pillar.port }} | tee -a $DIR/out: {cmd.run: [fire_event: true]}
{% endfor %}
{% do salt['log.info'](pillar.passwords) %}
fail {{ pillar.passwords[0] }}:
  test.fail_without_changes: [onchanges: [cmd: "echo {{ pillar.passwords[1] }} 6432 | tee -a $DIR/out"]]`,
  })
  const left: unknown[] = []
  const exits = {
    output: (text: string) => left.push(text),
    emit: async (tag, data) => void left.push(tag, plain(data)),
  }
  for (const words of [['state.show_sls'], ['state.show_low_sls'], ['state.test'], ['state.apply']])
    left.push(await host.execute(call(words[0], 'main'), exits))
  expect(JSON.stringify(left)).not.toMatch(/first-1|second-2/)
  const { value, failure } = left.at(-1)
  expect(Object.values(value).map(({ changes }) => changes.stdout)).toEqual([
    '<masked> 6432',
    '<masked> 6432',
    undefined,
  ])
  expect(failure).toBe('1 of 3 states failed: fail <masked>')
  expect(left).toContainEqual(expect.stringMatching(/^salt\/state_result.*echo <masked> 6432/))
  expect(host.read('out')).toBe('first-1 6432\nsecond-2 6432\n')
})

test('all of a contents_pillar file is masked, old and new', async () => {
  const host = withPillar({ blob: 'same\nnew-line-1\nx\n' })
  host.write({ out: 'same\nold-line-1\ny\nz\n' })
  const sls = 'cat $DIR/out: {cmd.run: [order: 2]}\n$DIR/out: {file.managed: [contents_pillar: blob, order: 1]}'
  for (const words of [['test=True'], []]) {
    const results = await host.applyText(sls, ...words)
    expect(results[0]?.changes.diff).toMatch(/^--- \n\+\+\+ \n@@.*\n(?:[-+ ]<masked>\n){6}$/)
    expect(JSON.stringify(results)).not.toContain('-line-')
  }
  expect(host.read('out')).toBe('same\nnew-line-1\nx\n')
})

test('pillar= and secret_keys name secrets, which later jobs mask too', async () => {
  const host = withPillar({ card: { pin: 482913 } }, { secret_keys: ['pin'] })
  const sls = '$DIR/out: {file.managed: [contents: "{{ pillar.card.pin }} {{ pillar.token }} {{ pillar.port }}"]}'
  expect(brief(await host.applyText(sls, 'pillar={token: t0ken-1, port: 6432}'))).toMatch(/\*$/)
  expect(await host.value('cmd.run', `cat ${host.dir}/out`)).toBe('<masked> <masked> 6432')
  expect(host.read('out')).toBe('482913 t0ken-1 6432\n')
  expect(() => withPillar({}, { secret_keys: ['pin*'] })).toThrow(/secret_keys.*no wildcard/)
})

test('what the arguments of any other job hold is forgotten with it', async () => {
  const host = withPillar({})
  expect(await host.value('cmd.run', 'echo $TOKEN', 'env={TOKEN: web-0001}')).toBe('<masked>')
  expect(await host.value('test.echo', 'web-0001')).toBe('web-0001')
})

test('an error that quotes a line masks it, also one of a pillar that does not compile', async () => {
  const host = withPillar({ token: `*${'long-one'.repeat(40)}` })
  host.write({ 'salt/main.sls': 'a:\n  test.nop:\n    - name: {{ pillar.token }}' })
  const broken = JSON.stringify(await host.run('state.apply', 'main'))
  expect(broken).toContain('line 3: unidentified alias')
  expect(broken).not.toContain('long-one')
  host.write({ 'pillar/own.sls': 'password: n3ver-seen\nport: 6432\nb: [' })
  const { value } = await host.run('state.apply', 'main')
  expect(String(value)).toMatch(/password: <masked>\n.*port: 6432/)
})

test('what a minion decrypts is a secret under any key', async () => {
  const keys = await masterless().execute(call('nacl.keygen'), { jid: null })
  const host = withPillar({}, { 'nacl.config': keys.value })
  const box = await host.value('nacl.enc', 'pl4in-text')
  const results = await host.applyText(
    `#!yaml|nacl\na: {cmd.run: [name: 'echo $A | tee $DIR/out', env: {A: 'NACL[${box}]'}]}`,
  )
  expect([results[0]?.changes.stdout, host.read('out')]).toEqual(['<masked>', 'pl4in-text\n'])
})

test('a result that is too large for memory is masked on the disk', async () => {
  const host = withPillar({ password: 'pässw0rd-1' })
  await host.run('saltutil.refresh_pillar')
  host.write({ in: 'é pässw0rd-1 '.repeat(300_000) })
  const spool = new DiskSpools(join(host.dir, 'spool')).open('job')
  const { value } = await host.execute(call('cmd.run', `cat ${host.dir}/in`), { spool })
  await spool.seal(encodeValue(value))
  expect(decodeValue(readFileSync(join(host.dir, 'spool/job'))) === 'é <masked> '.repeat(300_000).trimEnd()).toBe(true)
})
