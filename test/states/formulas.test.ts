// What public formulas rely on, each seen to work under Salt.
import { createHash } from 'node:crypto'
import { readdirSync, readlinkSync, symlinkSync } from 'node:fs'
import { userInfo } from 'node:os'
import { expect, test } from 'vitest'
import { brief, masterless } from './masterless.ts'

async function rendered(template: string, args: string, files: Record<string, string> = {}) {
  const host = masterless({ 'salt/t.j2': template, ...files })
  const [result] = await host.applyText(`$DIR/out: {file.managed: [source: salt://t.j2, template: jinja, ${args}]}`)
  expect(result).toMatchObject({ result: true })
  expect(result?.warnings).toBeUndefined()
  return host.read('out')
}

test("an argument that file.managed does not take is a variable of the state's template", async () => {
  expect(await rendered('{{ site.port }} {{ makedirs is defined }}', 'site: {port: 80}, makedirs: true')).toBe(
    '80 False',
  )
})

test('context replaces whole keys of defaults', async () => {
  expect(await rendered('{{ a }} {{ b }}', 'defaults: {a: {x: 1}, b: 2}, context: {a: {y: 1}}')).toBe("{'y': 1} 2")
})

test("the yaml filter keeps the order of a state's context and of a local pillar, and sorts other dicts", async () => {
  const pillar = { 'pillar/top.sls': "base: {'*': [p]}", 'pillar/p.sls': 'p: {z: 1, a: 2}' }
  const template = "{{ c | yaml }} {{ salt['pillar.get']('p') | yaml }} {{ {'z': 1, 'a': 2} | yaml }}"
  expect(await rendered(template, 'context: {c: {z: 1, a: [{z: 1, a: 2}]}}', pillar)).toBe(
    '{z: 1, a: [{z: 1, a: 2}]} {z: 1, a: 2} {a: 2, z: 1}',
  )
})

test('of two requisites of one kind in a state the last counts, and extend adds to it', async () => {
  const host = masterless({
    'salt/base.sls': 'a: {test.nop: [require: [test: nowhere], require: [test: b]]}\nb: test.nop\nc: test.nop',
  })
  expect(brief(await host.applyText('include: [base]\nextend: {a: {test: [require: [test: c]]}}'))).toBe('b c a')
})

test('show_low_sls shows a file whose _in requisite is met only by other files', async () => {
  const host = masterless({ 'salt/part.sls': 'a: {test.nop: [watch_in: [service: app, test: b]]}\nb: test.nop' })
  const [, second] = Object.values(Object(await host.value('state.show_low_sls', 'part')))
  expect(second).toEqual({
    state: 'test',
    name: 'b',
    __sls__: 'part',
    __env__: 'base',
    __id__: 'b',
    order: 10001,
    fun: 'nop',
  })
})

test('templates find server_id, status.time, network.calc_net and alternatives.show_current', async () => {
  const template = `{{ grains.server_id }} {{ salt['status.time']('%Y') | length }} {{ salt['network.calc_net']('10.1.2.3/16') }}
{{ salt['network.calc_net']('10.1.2.3', '255.255.255.0') }} {{ salt['alternatives.show_current']('no-such-thing') }}`
  const serverId = BigInt(`0x${createHash('sha256').update('web1').digest('hex')}`) % 2n ** 31n
  expect(await rendered(template, 'mode: 644')).toBe(`${serverId} 4 10.1.0.0/16\n10.1.2.0/24 False`)
})

test('ssh_known_hosts records a key under a hashed name, replaces it, and forgets it', async () => {
  const host = masterless()
  const place = 'name: git.example, port: 2222, config: $DIR/known'
  const present = (key: string) => `k: {ssh_known_hosts.present: [${place}, enc: ssh-ed25519, key: ${key}]}`
  expect(await host.thrice(present('AAAA'))).toEqual(['k?', 'k*', 'k'])
  expect(await host.thrice(present('BBBB'))).toEqual(['k?', 'k*', 'k'])
  expect(host.read('known')).toMatch(/^\|1\|\S+ ssh-ed25519 BBBB\n$/)
  const fingerprint = createHash('sha256')
    .update(Buffer.from('BBBB', 'base64'))
    .digest('hex')
    .replace(/..(?!$)/g, '$&:')
  expect(brief(await host.applyText(`k: {ssh_known_hosts.present: [${place}, fingerprint: '${fingerprint}']}`))).toBe(
    'k',
  )
  expect(await host.thrice(`k: {ssh_known_hosts.absent: [${place}]}`)).toEqual(['k?', 'k*', 'k'])
  expect(host.read('known')).toBe('')
})

test('file.line is also a function', async () => {
  const host = masterless({ conf: 'a\n  b = 1\n' })
  const words = [`${host.dir}/conf`, 'b = 2', 'match=b =', 'mode=replace']
  expect(await host.value('file.line', ...words)).toContain('+  b = 2')
  expect(await host.value('file.line', ...words)).toBe(false)
  expect(await host.failure('file.line', `${host.dir}/conf`, 'c', 'mode=insert')).toContain('needs before, after')
})

test('file.recurse with keep_symlinks makes links as links, and replaces a file only when forced', async () => {
  const host = masterless({ 'salt/app/v1/conf': 'x', 'other/soon': 'mine' })
  for (const [path, target] of Object.entries({ current: 'v1', 'v1/alias': 'conf', soon: 'v2' }))
    symlinkSync(target, `${host.dir}/salt/app/${path}`)
  const copy = (to: string, more: string) =>
    `c: {file.recurse: [name: $DIR/${to}, source: salt://app, keep_symlinks: true, include_empty: true, ${more}]}`
  expect(await host.thrice(copy('copy', 'clean: true'))).toEqual(['c?', 'c*', 'c'])
  expect(readdirSync(`${host.dir}/copy`)).toEqual(['current', 'soon', 'v1'])
  const targets = ['current', 'v1/alias', 'soon'].map((path) => readlinkSync(`${host.dir}/copy/${path}`))
  expect(targets).toEqual(['v1', 'conf', 'v2'])
  const [refused] = await host.applyText(copy('other', 'sym_mode: 755'))
  expect([refused?.comment, host.read('other/soon')]).toEqual([expect.stringContaining('force_symlinks: True'), 'mine'])
  expect(await host.thrice(copy('other', 'force_symlinks: true'))).toEqual(['c?', 'c*', 'c'])
})

test("any state takes a runas that names the agent's own user, and no other", async () => {
  const sls = `own: {test.nop: [runas: '${userInfo().username}']}\nother: {test.nop: [runas: somebody-else]}`
  expect(brief(await masterless().applyText(sls))).toBe('own other!')
})

test('a requisite under which a loop wrote nothing is empty', async () => {
  expect(brief(await masterless().applyText('a:\n  test.nop:\n    - require:\n    - watch_in:'))).toBe('a')
})

test('a no-break space after a colon is named, in a top file and among the arguments of a state', async () => {
  const host = masterless({ 'salt/top.sls': "base:\n  'os:Debian':\n    - match:\u00a0grain\n    - main\n" })
  await expect(host.results()).rejects.toThrow(/top.sls, line 3: .*no-break space/)
  await expect(host.applyText('a:\n  test.nop:\n    - name:\u00a0b')).rejects.toThrow(/line 3: .*no-break space/)
})
