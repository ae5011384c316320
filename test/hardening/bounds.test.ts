// Input past a limit is refused by name, and no regular expression holds the agent for longer than its limit.
import { writeFileSync } from 'node:fs'
import path from 'node:path'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { SILENT } from '../../scripts/simnet/crowd.ts'
import { limits } from '../../src/base/limits.ts'
import { Policy } from '../../src/features/access/policy.ts'
import { keyPolicy } from '../../src/features/enrolment/key-policy.ts'
import { loadSettings } from '../../src/features/settings.ts'
import { compileTarget } from '../../src/fleet/targeting.ts'
import { rulesFor } from '../../src/jobs/master/peer-rules.ts'
import { readStoredGrains } from '../../src/modules/grains/stored.ts'
import { readFrames } from '../../src/net/control/frames.ts'
import { bareCall } from '../../src/protocol/calls.ts'
import { renderTemplate } from '../../src/render/pipeline.ts'
import { loadYaml } from '../../src/render/yaml-load.ts'
import { Backends } from '../../src/sources/backends.ts'
import { localTree, readTreeText } from '../../src/states/tree.ts'
import { decode, decodeValue, encode } from '../../src/value/codec.ts'
import { loadJson } from '../../src/value/json.ts'
import { pythonRegExp } from '../../src/value/python-regex.ts'
import { type Dict, toDict } from '../../src/value/value.ts'
import { temporaryDir } from '../cli/scripted-agent.ts'
import { contextWith } from '../render/render-context.ts'

function folderWith(files: Record<string, string | Uint8Array>): string {
  const dir = temporaryDir()
  for (const [name, content] of Object.entries(files)) writeFileSync(path.join(dir, name), content, { mode: 0o600 })
  return dir
}

function select(type, expression: string, grains: Dict = new Map(), groups = {}) {
  const matcher = compileTarget({ type, expression, delimiter: ':', site: null }, new Map(Object.entries(groups)))
  return matcher.select([{ id: 'web1', site: 'east', grains }])
}

const render = (text: string) => renderTemplate({ file: 't', text }, contextWith())

describe('past a limit', () => {
  const filled = (head: number[], length: number, byte: number) =>
    Buffer.concat([Buffer.from(head), Buffer.alloc(length, byte)])
  const doubling = Object.fromEntries(
    Array.from({ length: 40 }, (_, n) => [`g${n}`, n ? `N@g${n - 1} or N@g${n - 1}` : 'x*'.repeat(200)]),
  )

  test.each<[string, () => unknown, RegExp]>([
    ['a message nested without end', () => decode(filled([], 60_000, 0x81)), /nested more than/],
    ['a message of empty maps', () => decode(filled([0x9a, 0, 6, 0, 0], 6 << 16, 0xa0)), /too many lists and dicts/],
    ['a huge integer', () => decodeValue(filled([0xc2, 0x59, 0xff, 0xff], 0xffff, 1)), /an integer has more than/],
    ['a control frame, by its header', () => readFrames([Buffer.alloc(4, 0xff)]).next(), /over the limit/],
    ['nested JSON', () => loadJson('['.repeat(100_000), 'f'), /nested more than/],
    ['a long number', () => loadJson('9'.repeat(100_000), 'f'), /a number is longer/],
    ['nested YAML', () => loadYaml('['.repeat(100_000), 'f'), /nesting exceeded/],
    [
      'aliases of a long text',
      () => loadYaml(`- &a ${'x'.repeat(50_000)}\n${'- *a\n'.repeat(1000)}`, 'f'),
      /characters/,
    ],
    ['a nested target', () => select('compound', `${'not '.repeat(101)}a`), /nested more than/],
    ['a long glob', () => select('glob', '['.repeat(100_000)), /a term of the target is longer/],
    ['a long list', () => select('list', 'a,'.repeat(limits.targetMaxChars)), /the target is longer/],
    ['nodegroups of nodegroups', () => select('nodegroup', 'g39', new Map(), doubling), /patterns are longer/],
    ['a chain of elif', () => render(`{% if 0 %}${'{% elif 0 %}'.repeat(5000)}{% endif %}`), /^t, line 1: .*branches/],
  ])('%s is refused', (_, work, reason) => expect(async () => work()).rejects.toThrow(reason))

  test('a wide message, and one nested to the limit, are read', () => {
    const wide = Array.from({ length: 1000 }, () => ({ a: [[], [1]], b: {} }))
    expect(decode(encode(wide))).toEqual(wide)
    expect(() => decodeValue(Buffer.concat([Buffer.alloc(limits.valueMaxDepth, 0x81), Buffer.of(0)]))).not.toThrow()
  })
})

describe('a pattern that would never end', () => {
  const TEXT = `${'a'.repeat(60)}-`
  const STOPPED = /took over \d+ ms/
  /** One that was stopped is remembered, so each case has its own. */
  let count = 0
  function endless(): string {
    const usual = limits.regexMaxMs
    Object.assign(limits, { regexMaxMs: 30 })
    onTestFinished(() => void Object.assign(limits, { regexMaxMs: usual }))
    return `(a+)+z{${++count}}`
  }
  const settingsOf = (yaml: string, files = {}) =>
    loadSettings(folderWith({ 'muster.yaml': `roles: [master]\n${yaml}`, ...files })).settings

  test('is stopped in a target on grains, and in a glob over any key', () => {
    expect(() => select('grain_pcre', `a:${endless()}`, toDict({ a: TEXT }))).toThrow(STOPPED)
    const nested = Array.from({ length: 40 }).reduce((inner) => ({ a: inner }), {})
    expect(() => select('grain', `${'*:'.repeat(80)}x`, toDict(nested))).toThrow(STOPPED)
  })

  test('is stopped in a template', () =>
    expect(render(`{{ '${TEXT}' | regex_search('${endless()}') }}`)).rejects.toThrow(STOPPED))

  test('allows nothing as a peer rule', () => {
    const { peer } = settingsOf(`peer: {'.*': ['${endless()}']}`)
    expect(() => rulesFor({ section: 'peer', rules: peer, caller: 'web1', master: 'm', call: bareCall(TEXT) })).toThrow(
      STOPPED,
    )
  })

  test('allows nothing as a rule of external_auth', () => {
    const policy = new Policy({ settings: settingsOf(`external_auth: {pam: {ann: ['${endless()}']}}`) })
    const { rights } = policy.external('pam', { user: 'ann', groups: [] })
    expect(() => rights.mayCall('minion', bareCall(TEXT))).toThrow(STOPPED)
  })

  test('leaves a key pending as a line of autoreject_file, even under auto_accept', () => {
    const settings = settingsOf('auto_accept: true\nautoreject_file: list', { list: endless() })
    expect(keyPolicy(settings, SILENT, TEXT)).toBeNull()
  })

  test('serves no file as file_ignore_regex', async () => {
    const settings = settingsOf(`file_roots: {base: [.]}\nfile_ignore_regex: ['${endless()}']`, { [TEXT]: '' })
    await expect(async () => new Backends(settings).environment('base', null).list('')).rejects.toThrow(STOPPED)
  })

  test('is not tried again for a while', () => {
    const pattern = endless()
    expect(() => pythonRegExp(pattern).test(TEXT)).toThrow(STOPPED)
    Object.assign(limits, { regexMaxMs: 60_000 })
    expect(() => pythonRegExp(pattern).test('b')).toThrow(STOPPED)
    const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + limits.regexRestMs + 1)
    onTestFinished(() => clock.mockRestore())
    expect(pythonRegExp(pattern).test('b')).toBe(false)
  })
})

test.each<[string, (text: string) => Buffer]>([
  ['UTF-8 with a byte order mark', (text) => Buffer.from(text)],
  ['UTF-16, as PowerShell writes it', (text) => Buffer.from(text, 'utf16le')],
  ['big-endian UTF-16', (text) => Buffer.from(text, 'utf16le').swap16()],
])('config, grains, lists of ids and state files may be %s', async (_, encoded) => {
  const saved = (...lines: string[]) => encoded(`\ufeff${lines.join('\r\n')}\r\n`)
  const dir = folderWith({
    'muster.yaml': saved('id: web1', 'autosign_file: list'),
    grains: saved('city: Zürich'),
    list: saved('db1', 'db2'),
    'top.sls': saved('base: {}'),
  })
  const { settings } = loadSettings(dir)
  expect([settings.id, settings.grains.get('city')]).toEqual(['web1', 'Zürich'])
  expect(await readStoredGrains(dir)).toEqual(settings.grains)
  expect(keyPolicy(settings, SILENT, 'db1')).toBe('accept')
  expect(await readTreeText(localTree(new Map([['base', [dir]]])), 'base', 'top.sls')).toBe('base: {}\r\n')
})
