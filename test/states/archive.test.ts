import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import * as fs from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { rawPath } from '../../src/os/files/raw-bytes.ts'
import { pathsIn, snapshot } from './file-trees.ts'
import { brief, masterless } from './masterless.ts'

const ODD_NAMES = ['-rf', 'a\nb', 'back\\slash', 'café.txt', 'q"uote', '日本']

function withArchive(files: Record<string, string> = {}, ...members: string[]) {
  const host = masterless({ 'salt/app/sub/a': 'new', 'w/outside/a': 'secret', ...files })
  const pack = () =>
    execFileSync('tar', ['-cf', 'app.tar', ...(members.length > 0 ? members : ['app'])], {
      cwd: join(host.dir, 'salt'),
    })
  pack()
  const sls = (more = '') => `a: {archive.extracted: [name: $DIR/w/opt, source: salt://app.tar, ${more}]}`
  return { ...host, pack, sls, tar: join(host.dir, 'salt/app.tar'), at: (path: string) => join(host.dir, 'w', path) }
}

/** With no mode, an entry is as Windows makes it. A name is given as Latin-1. */
function zipOf(entries: [name: string, content: string, mode?: number][]): Buffer {
  const [bodies, records]: [Buffer[], Buffer[]] = [[], []]
  for (const [name, content, mode] of entries) {
    const gzipped = gzipSync(content)
    const [packed, raw] = [gzipped.subarray(10, -8), Buffer.from(name, 'latin1')]
    const [local, record] = [Buffer.alloc(30), Buffer.alloc(46)]
    local.write('PK\x03\x04')
    local.writeUInt16LE(raw.length, 26)
    record.write(`PK\x01\x02\x14${mode ? '\x03' : '\0'}`)
    record.writeUInt16LE(8, 10)
    gzipped.copy(record, 16, gzipped.length - 8, gzipped.length - 4)
    record.writeUInt32LE(packed.length, 20)
    record.writeUInt16LE(raw.length, 28)
    record.writeUInt16LE(mode ?? 0, 40)
    record.writeUInt32LE(Buffer.concat(bodies).length, 42)
    bodies.push(local, raw, packed)
    records.push(record, raw)
  }
  const end = Buffer.alloc(22)
  end.write('PK\x05\x06')
  end.writeUInt32LE(Buffer.concat(records).length, 12)
  end.writeUInt32LE(Buffer.concat(bodies).length, 16)
  return Buffer.concat([...bodies, ...records, end])
}

test('odd names in a tar file are listed and extracted as they are', async () => {
  const host = withArchive(Object.fromEntries(ODD_NAMES.map((name) => [`salt/app/${name}`, name])))
  fs.writeFileSync(rawPath(join(host.dir, 'salt/app/l\udce9')), '')
  host.pack()
  const listed = await host.value('archive.list', host.tar, 'archive_format=TAR')
  expect(listed).toEqual(expect.arrayContaining(ODD_NAMES.map((name) => `app/${name}`)))
  expect(listed).toContainEqual(new Uint8Array(Buffer.from('app/l\xe9', 'latin1')))
  expect(await host.thrice(host.sls('archive_format: Tar'))).toEqual(['a?', 'a*', 'a'])
  expect(snapshot(host.at('opt/app'))).toEqual(snapshot(join(host.dir, 'salt/app')))
})

test('a zip file gives its names, modes and links, also when Windows made it', async () => {
  const host = withArchive()
  fs.writeFileSync(
    host.tar,
    zipOf([
      ['app/a\nb', 'x', 0o100701],
      ['app/link', 'a\nb', 0o120777],
      ['app\\caf\x82', 'y'],
      ['app/\xe6\x97\xa5', ''],
    ]),
  )
  const names = ['app/a\nb', 'app/café', 'app/link', 'app/日']
  expect(await host.value('archive.list', host.tar)).toEqual(names)
  expect(await host.thrice(host.sls())).toEqual(['a?', 'a*', 'a'])
  expect([pathsIn(host.at('opt')), host.read('w/opt/app/link')]).toEqual([['app', ...names], 'x'])
  expect(fs.statSync(host.at('opt/app/link')).mode).toBe(0o100701)
})

test.each([
  ['leaves its directory', zipOf([['app/../../outside/a', 'x']])],
  [
    'below a link',
    zipOf([
      ['app/link', '../../outside', 0o120777],
      ['app/link/a', 'x'],
    ]),
  ],
  ['damaged', zipOf([['app/a', 'x']]).fill(0, 54, 56)],
  ['damaged', zipOf([['app/a', 'x']]).subarray(0, -5)],
])('a bad archive changes nothing, even with clean: %s', async (cause, bytes) => {
  const host = withArchive({ 'w/opt/app/old': 'old' })
  fs.writeFileSync(host.tar, bytes)
  const before = snapshot(host.at(''))
  expect(await host.applyText(host.sls('clean: true'))).toMatchObject([
    { result: false, comment: expect.stringContaining(cause) },
  ])
  expect(snapshot(host.at(''))).toEqual(before)
})

test('nothing is extracted through a link in the way, which only force replaces', async () => {
  const host = withArchive({ 'w/opt/app/old': '' }, 'app/sub/a')
  fs.symlinkSync('../../outside', host.at('opt/app/sub'))
  const zip = join(host.dir, 'app.zip')
  fs.writeFileSync(zip, zipOf([['app/sub/a', 'new']]))
  expect(await host.applyText(host.sls())).toMatchObject([{ comment: expect.stringContaining('app/sub is a link') }])
  expect(await host.failure('archive.tar', 'xf', host.tar, `dest=${host.at('opt')}`)).toContain('is a link')
  expect(await host.failure('archive.tar', `-C ${host.at('opt')} -xf`, host.tar)).toContain('is a link')
  expect(await host.failure('archive.unzip', zip, host.at('opt'))).toContain('is a link')
  expect(await host.thrice(host.sls('force: true'))).toEqual(['a?', 'a*', 'a'])
  expect([host.read('w/outside/a'), pathsIn(host.at('opt/app'))]).toEqual(['secret', ['old', 'sub', 'sub/a']])
})

test("tar's options choose what is extracted and what is kept, but not where it goes", async () => {
  const host = withArchive({ 'salt/app/b': '', 'salt/app/skip': '', 'w/opt/app/sub/a': 'mine' })
  expect(brief(await host.applyText(host.sls('options: -C $DIR/w/outside')))).toBe('a!')
  expect(brief(await host.applyText(host.sls('options: --backup')))).toBe('a!')
  expect(await host.thrice(host.sls('options: --exclude=skip --skip-old-files'))).toEqual(['a?', 'a*', 'a'])
  expect([host.read('w/opt/app/sub/a'), pathsIn(host.at('opt/app'))]).toEqual(['mine', ['b', 'sub', 'sub/a']])
})

test("source_hash_update takes over Salt's record, and extracts a new version", async () => {
  const packed = withArchive({ 'w/opt/app/sub/a': 'edited' })
  const hash = createHash('sha256').update(fs.readFileSync(packed.tar)).digest('hex')
  packed.write({ 'cache/archive_hash/files/base/app.tar.hash': `sha256:${hash}\n` })
  const host = masterless({}, { cachedir: join(packed.dir, 'cache') })
  const sls = `a: {archive.extracted: [name: ${packed.at('opt')}, source: ${packed.tar}, source_hash_update: true]}`
  expect([brief(await host.applyText(sls)), packed.read('w/opt/app/sub/a')]).toEqual(['a', 'edited'])
  packed.write({ 'salt/app/sub/a': 'newer' })
  packed.pack()
  expect([await host.thrice(sls), packed.read('w/opt/app/sub/a')]).toEqual([['a?', 'a*', 'a'], 'newer'])
})
