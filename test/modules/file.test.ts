import { lstatSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { minion } from './minion.ts'

function withFile(content: string) {
  const host = minion()
  const path = join(host.dir, 'a.conf')
  writeFileSync(path, content, { mode: 0o640, encoding: 'latin1' })
  return { ...host, path, read: (ending = '') => readFileSync(path + ending, 'latin1') }
}

test('replace keeps the mode, the link and stray bytes, and leaves a backup', async () => {
  const { value, path, read } = withFile('port=80\n\xff\n')
  await value('file.symlink', path, `${path}.link`)
  expect(await value('file.replace', `${path}.link`, '^port=(\\d+)', 'port=\\g<1>80')).toMatch(
    /^--- \n\+\+\+ \n@@ -1,2 \+1,2 @@\n-port=80\n\+port=8080\n/,
  )
  expect([read(), read('.link.bak')]).toEqual(['port=8080\n\xff\n', 'port=80\n\xff\n'])
  expect([statSync(path).mode & 0o777, lstatSync(`${path}.link`).isSymbolicLink()]).toEqual([0o640, true])
})

test('edits that add text do so once', async () => {
  const { value, path, read } = withFile('a')
  await value('file.append', path, 'x=1')
  for (const _ of [1, 2]) {
    await value('file.replace', path, '^zzz', 'b', 'append_if_not_found=True')
    await value('file.blockreplace', path, '#<', '#>', 'in', 'append_if_not_found=True')
    await value('file.comment', path, '^a$')
  }
  expect(read()).toBe('#a\nx=1\nb\n#<\nin\n#>\n')
  await value('file.uncomment', path, '^a$')
  expect(await value('file.search', path, '^A$', 'flags=[I, M]')).toBe(true)
})

test('paths are made, described, copied, archived and removed', async () => {
  const { value, dir, path } = withFile('hello')
  await value('file.mkdir', `${dir}/x/y`, 'mode=0750')
  await value('file.copy', path, `${dir}/x/y/b`)
  expect(await value('file.get_mode', `${dir}/x`)).toBe('0750')
  expect(await value('file.stats', `${dir}/x/y/b`, 'md5')).toMatchObject({
    size: 5,
    mode: '0640',
    type: 'file',
    sum: '5d41402abc4b2a76b9719d911017c592',
  })
  await value('archive.tar', 'czf', `${dir}/t.tgz`, 'x/*', `cwd=${dir}`)
  expect([await value('file.remove', `${dir}/x`), await value('file.remove', `${dir}/x`)]).toEqual([true, false])
  await value('archive.tar', 'xf', `${dir}/t.tgz`, `dest=${dir}`)
  expect(await value('file.find', `${dir}/x`, 'type=f')).toEqual([`${dir}/x/y/b`])
})

test('bad input names its cause', async () => {
  const { failure, path } = withFile('a')
  expect(await failure('file.read', `${path}.none`)).toContain('no such file')
  expect(await failure('file.read', 'a.conf')).toContain('an absolute path')
  expect(await failure('file.chown', path, 'no-such-user')).toContain("'no-such-user' does not exist")
  expect(await failure('file.replace', path, '(', 'x')).toContain('not a valid regular expression')
})

test('find selects by size and age', async () => {
  const { value, failure, path, dir } = withFile('x'.repeat(2500))
  await value('file.touch', path, `mtime=${Math.floor(Date.now() / 1000) - 3 * 86_400}`)
  const finds = (word: string) => value('file.find', dir, 'name=a.conf', word)
  for (const word of ['size=+2k', 'size=2k', 'size=-1m', 'mtime=2', 'mtime=+2d12h', 'mtime=-1w'])
    expect(await finds(word), word).toEqual([path])
  for (const word of ['size=+3k', 'size=1k', 'size=-2k', 'mtime=4d', 'mtime=-2h'])
    expect(await finds(word), word).toEqual([])
  expect(await failure('file.find', dir, 'size=big')).toContain('a size such as')
})
