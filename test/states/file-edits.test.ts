import * as fs from 'node:fs'
import { userInfo } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { replaceFile } from '../../src/os/files/replace-file.ts'
import { brief, masterless } from './masterless.ts'

/** Texts are Latin-1, so that a test can name any byte. */
function withFile(content: string, files: Record<string, string> = {}) {
  const host = masterless(files)
  const path = join(host.dir, 'f')
  fs.writeFileSync(path, content, 'latin1')
  return {
    ...host,
    path,
    bytes: () => fs.readFileSync(path, 'latin1'),
    sls: (state: string) => `${path}: {file.${state}}`,
  }
}

const BLOCK = 'marker_start: START, marker_end: END'
const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le').toString('latin1')

test.each([
  ['replace: [pattern: ^b=.*, repl: b=2]', 'a\r\nb=1\r\nc\r\n', 'a\r\nb=2\r\nc\r\n'],
  ['replace: [pattern: ^b=1$, repl: "b=2\\nd"]', 'a\nb=1\r\nc\n\xe9\n', 'a\nb=2\r\nd\nc\n\xe9\n'],
  ['replace: [pattern: ^b, repl: b, append_if_not_found: true]', 'a\r\nz', 'a\r\nz\r\nb\r\n'],
  ["replace: [pattern: '\\r$', repl: '']", 'a\r\nb\r\n', 'a\nb\n'],
  ['replace: [pattern: ^a$, repl: b]', utf16('a\r\nc'), utf16('b\r\nc')],
  ['prepend: [text: top]', '\xef\xbb\xbfa\r\n', '\xef\xbb\xbftop\r\na\r\n'],
  ['append: [text: ab]', 'a b\n', 'a b\nab\n'],
  ['comment: [regex: foo]', 'foo=1\r\nbar foo', '#foo=1\r\nbar foo'],
  ['uncomment: [regex: deb]', 'deb a\n#deb b\n# the deb\n', 'deb a\ndeb b\n# the deb\n'],
  ['uncomment: [regex: deb]', '#deb a\n  # deb b\n', 'deb a\n  # deb b\n'],
  ['uncomment: [regex: deb]', 'a\n  #deb b\n', 'a\n  deb b\n'],
  ['uncomment: [regex: .*deb]', '##deb\n', 'deb\n'],
  ['append: [text: [a.c, "(", d+e], ignore_whitespace: false]', '# abc\n', '# abc\n(\nd+e\n'],
  ['line: [mode: Ensure, location: [start], before: b, content: x]', ' a\nb\n', ' a\n x\nb\n'],
  ['line: [mode: INSERT, after: a, content: "a1\\nz"]', 'a\r\n', 'a\r\na1\r\nz\r\n'],
  ['line: [mode: replace, match: ^p=, content: p=9]', 'p=1\np=2\n', 'p=9\np=2\n'],
  [`blockreplace: [${BLOCK}, content: "x\\ny", append_if_not_found: true]`, 'a\r\n', 'a\r\nSTART\r\nx\r\ny\r\nEND\r\n'],
  [`blockreplace: [${BLOCK}, content: x]`, '  # START\nold\n  # END\n', '  # START\nx\n  # END\n'],
  [`blockreplace: [${BLOCK}, content: x]`, '  START\nold\n  END\n', '  START\nx\nEND\n'],
  [`blockreplace: [${BLOCK}, content: x]`, 'START\noldEND\n', 'START\nx\nEND\n'],
  [`blockreplace: [${BLOCK}, content: x, append_newline: false]`, 'START\nEND\n', 'START\nxEND\n'],
  [`blockreplace: [${BLOCK}, content: "x\\n", append_newline: true]`, 'START\nEND\n', 'START\nx\n\nEND\n'],
  [`blockreplace: [${BLOCK}, content: x, insert_after_match: ^a]`, 'a\nb\n', 'a\nSTART\nx\nEND\nb\n'],
  [`blockreplace: [${BLOCK}, content: x, insert_before_match: ^a]`, 'a\nb\n', 'START\nx\nEND\na\nb\n'],
  [
    'keyvalue: [key: port, value: 2, separator: " ", uncomment: "# ", key_ignore_case: true]',
    '#Port 1\nPort 3\nPorts 4\n',
    'Port 2\nPorts 4\n',
  ],
  [
    'keyvalue: [key_values: {a: 1, b: 2}, count: -1, append_if_not_found: true]',
    'a=0\n#a=0\na=3\n',
    'a=1\n#a=0\na=1\nb=2\n',
  ],
  ['managed: [contents: ["a\\n", "b\\n"], contents_newline: false]', '', 'a\nb'],
  ['managed: [contents: "a\\r\\n\\r\\nb\\rc"]', '', 'a\n\nb\nc\n'],
  ['managed: [contents: [a, "", "\\n", 1]]', '', 'a\n\n1\n'],
  ['managed: [contents: !!binary YQ0K]', '', 'a\n'],
  ['managed: [contents: !!binary /w0K]', '', '\xff\r\n'],
])('file.%s on %j', async (state, before, after) => {
  const host = withFile(before)
  expect([...(await host.thrice(host.sls(state))), host.bytes()]).toEqual([
    `${host.path}?`,
    `${host.path}*`,
    host.path,
    after,
  ])
})

test.each([
  [`blockreplace: [${BLOCK}, source: salt://block]`, 'START\nEND\n', "holds the marker 'START'"],
  [`blockreplace: [${BLOCK}, content: x]`, 'START\nprecious\nSTART\nEND\n', 'no end marker'],
  ['replace: [pattern: quiet, repl: quiet splash]', 'quiet\n', 'Each run would change'],
  ['replace: [pattern: a, repl: aa, count: 1]', 'a\n', 'Each run would change'],
  ['replace: [pattern: a, repl: b, append_if_not_found: true, prepend_if_not_found: true]', '', 'only one of'],
  ['keyvalue: [key: a, value: "1\\nb=2"]', 'a=0\n', 'one line'],
  ['managed: [source: $DIR/f, template: jinja]', '{{ 1 }}', 'same as destination'],
  [
    'managed: [source: "https://127.0.0.1:1/f", skip_verify: true, verify_ssl: false]',
    'a',
    'verify_ssl: False is not supported',
  ],
  ['managed: [contents: []]', 'a', 'an empty list'],
  ['line: [mode: delete, content: b, after: a]', 'b\na\nb\n', 'Name the line with match'],
  ['managed: [contents: b, use_etag: true]', 'a', "does not support 'use_etag'"],
  ['serialize: [dataset: {a: 1}, merge_if_exists: true]', 'a: 0\nb: caf\xe9\n', 'not UTF-8 text at line 2'],
])('file.%s fails, and leaves %j', async (state, before, cause) => {
  const host = withFile(before, { 'salt/block': 'START\nnew\nEND\n' })
  for (const words of [['test=True'], []])
    expect(await host.applyText(host.sls(state), ...words)).toMatchObject([
      { result: false, comment: expect.stringContaining(cause) },
    ])
  expect(host.bytes()).toBe(before)
})

test.each([
  [`blockreplace: [${BLOCK}, content: x]`, '# START\nx\n# END\n', "The '# ' before the end marker is kept"],
  ['managed: [contents: !!binary AA0K]', '\0\r\n', 'binary, so their line ends are kept'],
])('file.%s keeps %j, and says so', async (state, content, note) => {
  const host = withFile(content)
  expect(await host.applyText(host.sls(state))).toMatchObject([{ comment: expect.stringContaining(note) }])
  expect(host.bytes()).toBe(content)
})

test('several keys of the pillar are joined before they are split, so an empty one is a line', async () => {
  const host = withFile('')
  await host.applyText(host.sls('managed: [contents_pillar: [a, b, a]]'), 'pillar={a: x, b: ""}')
  expect(host.bytes()).toBe('x\n\nx\n')
})

test('an edit that would repeat is made where a guard or count ends it', async () => {
  const host = withFile('quiet a a\n')
  await host.applyText(host.sls('replace: [pattern: quiet, repl: quiet splash, unless: grep -q splash $DIR/f]'))
  await host.applyText(host.sls('replace: [pattern: " a", repl: " b", count: 1]'))
  expect(host.bytes()).toBe('quiet splash b a\n')
})

test('a template that is not UTF-8 is refused by name', async () => {
  const host = withFile('old', { 'salt/motd.j2': '' })
  fs.writeFileSync(join(host.dir, 'salt/motd.j2'), 'Caf\xe9', 'latin1')
  const [result] = await host.applyText(host.sls('managed: [source: salt://motd.j2, template: jinja]'))
  expect([result?.comment, host.bytes()]).toEqual([expect.stringContaining('motd.j2 is not UTF-8'), 'old'])
})

test('a block takes only the accumulators that it requires', async () => {
  const host = withFile('')
  const pair = (id: string) => `
${id}: {file.accumulated: [filename: $DIR/f, text: ${id}, require_in: [file: ${id}-block]]}
${id}-block: {file.blockreplace: [name: $DIR/f, marker_start: <${id}, marker_end: ${id}>, append_if_not_found: true]}`
  await host.applyText(pair('one') + pair('two'))
  expect(host.bytes()).toBe('<one\none\none>\n<two\ntwo\ntwo>\n')
})

test('keys and aliases are added without a change to any other byte', async () => {
  const host = withFile('# caf\xe9\r\nssh-rsa BBBB Ren\xe9\r\n')
  await host.applyText(`AAAA: {ssh_auth.present: [user: ${userInfo().username}, config: $DIR/f]}`)
  expect(host.bytes()).toBe('# caf\xe9\r\nssh-rsa BBBB Ren\xe9\r\nssh-rsa AAAA\r\n')
  await host.applyText(`BBBB: {ssh_auth.absent: [user: ${userInfo().username}, config: $DIR/f]}`)
  expect(host.bytes()).toBe('# caf\xe9\r\nssh-rsa AAAA\r\n')
})

test('a crontab keeps its other bytes, and a field may be in any case', async () => {
  const host = withFile('# caf\xe9\n', {
    'bin/crontab': '#!/bin/sh\nif [ "$1" = -l ]; then cat $DIR/f; else cat > $DIR/f; fi\n',
  })
  fs.chmodSync(join(host.dir, 'bin/crontab'), 0o755)
  vi.stubEnv('PATH', `${host.dir}/bin:${process.env.PATH}`)
  onTestFinished(() => void vi.unstubAllEnvs())
  expect(
    await host.thrice(`date: {cron.present: [user: ${userInfo().username}, minute: Random, dayweek: MON]}`),
  ).toEqual(['date?', 'date*', 'date'])
  expect(host.bytes()).toMatch(/^# caf\xe9\n.*\n\d+ \* \* \* mon date\n$/s)
})

test('the functions keep line ends too', async () => {
  const host = withFile('a\r\nb')
  await host.value('file.append', host.path, 'z')
  await host.value('file.prepend', host.path, 'top')
  await host.value('file.comment', host.path, '^b$')
  await host.value('file.line', host.path, 'y', 'mode=Insert', 'before=z')
  expect([host.bytes(), await host.value('file.search', host.path, '^a$')]).toEqual([
    'top\r\na\r\n#b\r\ny\r\nz\r\n',
    true,
  ])
})

test('an edit reaches every hard link, and a whole new content only its own name', async () => {
  const host = withFile('a long line\n')
  fs.linkSync(host.path, join(host.dir, 'twin'))
  await host.applyText(host.sls('replace: [pattern: a long line, repl: b]'))
  expect([host.read('twin'), host.read('f.bak')]).toEqual(['b\n', 'a long line\n'])
  await host.applyText(host.sls('managed: [contents: c]'))
  expect([host.read('twin'), host.bytes()]).toEqual(['b\n', 'c\n'])
})

test('a backup replaces a link in its place, and is not written through it', async () => {
  const host = withFile('a\n', { other: 'kept' })
  fs.symlinkSync('other', `${host.path}.bak`)
  expect(brief(await host.applyText(host.sls('replace: [pattern: a, repl: b]')))).toBe(`${host.path}*`)
  expect([host.read('other'), host.read('f.bak')]).toEqual(['kept', 'a\n'])
})

test.each([1, 2])('a write that fails half way leaves the old content, with %i links', async (links) => {
  const host = withFile('old')
  if (links > 1) fs.linkSync(host.path, join(host.dir, 'twin'))
  const before = fs.readdirSync(host.dir)
  async function* failing() {
    yield Buffer.from('half')
    throw new Error('cut off')
  }
  await expect(replaceFile(host.path, failing(), { isEdit: true })).rejects.toThrow('cut off')
  expect([host.bytes(), fs.readdirSync(host.dir)]).toEqual(['old', before])
})

test('without cp to carry its attributes, a file is written in place', async () => {
  const host = withFile('a long line')
  const { ino } = fs.statSync(host.path)
  vi.stubEnv('PATH', host.dir)
  onTestFinished(() => void vi.unstubAllEnvs())
  await replaceFile(host.path, 'new', { mode: 0o600 })
  expect([host.bytes(), fs.statSync(host.path)]).toMatchObject(['new', { ino, mode: 0o100600 }])
})

test.each(['FMT_XML', 'FMT_BINARY'])('a property list is written and merged as %s', async (form) => {
  const host = masterless()
  const sls = (dataset: string, fmt: string) =>
    `a: {file.serialize: [name: $DIR/f, serializer: Plist, serializer_opts: [fmt: ${fmt}], merge_if_exists: true, dataset: ${dataset}]}`
  expect(await host.thrice(sls('{b: [-1, 1.5, true, {}], a: "<é> & more than 15 letters"}', form))).toEqual([
    'a?',
    'a*',
    'a',
  ])
  await host.applyText(sls('{c: ""}', 'FMT_XML'))
  expect(host.read('f').replace(/^.*<plist version="1.0">|[\n\t]/gs, '')).toBe(
    '<dict><key>a</key><string>&lt;é&gt; &amp; more than 15 letters</string><key>b</key><array><integer>-1</integer><real>1.5</real><true/><dict/></array><key>c</key><string></string></dict></plist>',
  )
})
