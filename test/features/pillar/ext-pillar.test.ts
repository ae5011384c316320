import { expect, test } from 'vitest'
import nacl from '../../states/fixtures/salt-nacl.json' with { type: 'json' }
import { masterless } from '../../states/masterless.ts'

const top = { 'pillar/top.sls': "base: {'*': [own]}" }

test('a stack merges by each strategy, and its selectors choose further configs', async () => {
  const host = masterless(
    {
      ...top,
      'pillar/own.sls': 'tier: 1',
      'stack/main.cfg':
        "core.yml\n# a note\nparts/*.yml\nminions/{{ minion_id }}.yml\nroles/{{ __grains__['none'] }}.yml",
      'stack/core.yml': `
users: {ann: {uid: 1, keys: [a]}, bob: {uid: 2}, cy: {uid: 3}}
first: {x: old, list: [1]}
ports: [22, 80, {a: 1, b: 2}]
dns: [a]`,
      'stack/parts/1.yml': 'users: {__: remove, bob: }\nfirst: {__: merge-first, x: new, y: new, list: [2]}',
      'stack/parts/2.yml':
        'users: {ann: {keys: [b]}, cy: {__: overwrite, shell: sh}}\nports: [__: remove, 80, {b: 2, a: 1}]',
      'stack/parts/.hidden.yml': 'hidden: true',
      'stack/minions/web1.yml': `
dns: [__: overwrite, b]
seen: {{ __stack__.traverse(stack, 'users:ann:uid') }}-{{ pillar.tier }}-{{ __salt__['grains.get']('id') }}`,
      'more/tier.cfg': '[tier.yml]',
      'more/tier.yml': 'chosen: {{ __opts__.id }}',
    },
    {
      ext_pillar: [
        { stack: 'stack/main.cfg' },
        {
          stack: {
            'grains:id': { db1: 'stack/main.cfg', web1: 'more/absent.cfg' },
            'opts:id': { web1: ['more/tier.cfg'] },
          },
        },
      ],
    },
  )
  expect(await host.value('pillar.items')).toEqual({
    tier: 1,
    users: { ann: { uid: 1, keys: ['a', 'b'] }, cy: { shell: 'sh' } },
    first: { x: 'old', list: [2, 1], y: 'new' },
    ports: [22],
    dns: ['b'],
    seen: '1-1-web1',
    chosen: 'web1',
  })
  host.write({ 'stack/parts/3.yml': 'a: 1\nusers: {__: append}' })
  expect((await host.run('pillar.items')).value).toContain("parts/3.yml, line 2: 'append' is no merging strategy")
})

test("a command's output wins over the roots, or with ext_pillar_first feeds them", async () => {
  const files = { ...top, 'pillar/own.sls': "who: roots\nsaw: {{ pillar.get('bare', 'nothing') }}" }
  const ext_pillar = [
    { cmd_yaml: `echo who: command; echo bare: %s; echo "double: a-%s"; echo 'single: %s-b'` },
    { cmd_json: `echo '{"json": "%s"}'` },
  ]
  const given = { bare: 'web1', double: 'a-web1', single: 'web1-b', json: 'web1' }
  expect(await masterless(files, { ext_pillar }).value('pillar.items')).toEqual({
    ...given,
    who: 'command',
    saw: 'nothing',
  })
  expect(await masterless(files, { ext_pillar, ext_pillar_first: true }).value('pillar.items')).toEqual({
    ...given,
    who: 'roots',
    saw: 'web1',
  })
})

test.each([
  [{ cmd_yaml: 'echo a: 1; echo down >&2; exit 3' }, 'status 3: down'],
  [{ cmd_yaml: 'echo words' }, 'must print a mapping'],
  [{ cmd_json: 'true' }, 'the output of ext_pillar cmd_json'],
  [{ stack: 'absent.cfg' }, 'there is no'],
  [{ makostack: 'a.cfg' }, 'ext_pillar makostack: it is not supported'],
])('a pillar that fails never reads as empty: %j', async (source, cause) => {
  const host = masterless({ 'salt/main.sls': 'a: test.nop' }, { ext_pillar: [source] })
  expect(await host.run('state.apply', 'main')).toMatchObject({ retcode: 5, value: [expect.stringContaining(cause)] })
})

test.each(['sealedbox', 'secretbox'] as const)(
  'a %s that Salt wrote is decrypted, and one that is damaged stops the run',
  async (box_type) => {
    const own = (box: string) => ({ 'pillar/own.sls': `#!yaml|nacl\ndb: {keys: ['NACL[${box}]', plain, 1]}` })
    const host = masterless(
      { ...top, ...own(nacl[box_type]), key: `${nacl.sk}\n` },
      { 'nacl.config': { box_type, sk_file: 'key', pk: nacl.pk } },
    )
    expect(await host.value('pillar.get', 'db:keys')).toEqual([nacl.plain, 'plain', 1])
    expect(await host.value('nacl.dec', `data=${await host.value('nacl.enc', 'new')}`)).toBe('new')
    for (const damaged of [`AAAA${nacl[box_type].slice(4)}`, 'AAAA']) {
      host.write(own(damaged))
      expect(await host.run('state.apply')).toMatchObject({
        retcode: 5,
        value: [expect.stringContaining('own.sls, line 1: the nacl secret at db:keys:0 cannot be decrypted')],
      })
    }
  },
)

test('decrypt_pillar decrypts what any source gave', async () => {
  const host = masterless(
    {},
    {
      'nacl.config': { sk: nacl.sk },
      ext_pillar: [{ cmd_yaml: `echo 'a: {b: "NACL[${nacl.sealedbox}]"}'` }],
      decrypt_pillar: [{ 'a:b': 'nacl' }],
    },
  )
  expect(await host.value('pillar.items')).toEqual({ a: { b: nacl.plain } })
})
