import { createHash } from 'node:crypto'
import { once } from 'node:events'
import * as fs from 'node:fs'
import { createServer } from 'node:http'
import { dirname, join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { minion } from './minion.ts'

function served(files: Record<string, string>) {
  const host = minion(() => ({ file_roots: { base: ['first', 'second'], dev: ['dev'] } }))
  const at = (path: string) => join(host.dir, path)
  for (const [path, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(at(path)), { recursive: true })
    fs.writeFileSync(at(path), content)
  }
  return { ...host, at, read: (path: string) => fs.readFileSync(at(path), 'utf8') }
}

const sha256 = (text: string) => createHash('sha256').update(text).digest('hex')

test('the first root that has a path wins, in the environment that is named', async () => {
  const { value } = served({ 'first/a': '1', 'second/a': '2', 'second/web/init.sls': '', 'dev/a': 'dev' })
  expect(await value('cp.get_file_str', 'salt://a')).toBe('1')
  expect(await value('cp.get_file_str', 'salt://a?saltenv=dev')).toBe('dev')
  expect(await value('cp.list_master')).toEqual(['a', 'web/init.sls'])
  expect(await value('cp.list_master', 'prefix=we')).toEqual(['web/init.sls'])
  expect(await value('cp.list_states')).toEqual(['web'])
  expect(await value('cp.hash_file', 'salt://a')).toEqual({ hsum: sha256('1'), hash_type: 'sha256' })
})

test('files and folders are copied, and scripts run', async () => {
  const { value, failure, at, read } = served({ 'first/etc/app/x/y': 'y', 'first/hi.sh': '#!/bin/sh\necho hi $1' })
  expect(await failure('cp.get_file', 'salt://hi.sh', at('out/hi'))).toMatch(/makedirs=True/)
  expect(await value('cp.get_file', 'salt://hi.sh', at('out/'), 'makedirs=True')).toBe(at('out/hi.sh'))
  expect(await value('cp.get_dir', 'salt://etc/app', at('out'))).toEqual([at('out/app/x/y')])
  expect(read('out/app/x/y')).toBe('y')
  fs.renameSync(at('out/app/x'), at('elsewhere'))
  fs.symlinkSync(at('elsewhere'), at('out/app/x'))
  expect(await failure('cp.get_dir', 'salt://etc/app', at('out'))).toMatch(/is not followed/)
  expect(await value('cmd.script', 'salt://hi.sh', 'there')).toMatchObject({ stdout: 'hi there' })
})

test('nothing outside the roots is served or listed', async () => {
  const { value, failure, at } = served({ 'first/a': 'a', 'private/key': 'secret' })
  fs.symlinkSync(at('private'), at('first/out'))
  fs.symlinkSync(at('first'), at('first/loop'))
  fs.symlinkSync('a', at('first/alias'))
  expect(await failure('cp.get_file_str', 'salt://../private/key')).toMatch(/leaves its root/)
  expect(await failure('cp.get_file_str', 'salt://out/key')).toMatch(/leaves the roots/)
  expect(await failure('cp.get_file_str', `salt://${at('private/key')}`)).toMatch(/is not in the environment 'base'/)
  expect(await value('cp.list_master')).toEqual(['a', 'alias'])
})

test('a download replaces its destination only when it is whole and matches', async () => {
  const { value, failure, at, read } = served({ page: 'old' })
  const server = createServer(({ url }, response) => {
    if (url === '/cut') response.writeHead(200, { 'content-length': 100 }).write('part', () => response.destroy())
    else response.writeHead(url === '/page' ? 200 : 404).end('new')
  })
  onTestFinished(() => server.close().closeAllConnections())
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const site = `http://127.0.0.1:${Object(server.address()).port}`

  expect(await failure('cp.get_url', `${site}/gone?token=x`, at('page'))).toMatch(/\/gone: the server answered 404/)
  expect(await failure('cp.get_url', `${site}/cut`, at('page'))).toMatch(/Cannot fetch/)
  expect(await failure('cp.get_url', `${site}/page`, at('page'), `source_hash=${sha256('x')}`)).toMatch(/source_hash/)
  expect(read('page')).toBe('old')
  await value('cp.get_url', `${site}/page`, at('page'), `source_hash=sha256=${sha256('new')}`)
  expect(read('page')).toBe('new')
  expect(await value('cp.get_url', `${site}/page`, 'None')).toBe('new')
})
