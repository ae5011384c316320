// What the file states owe to owners, ACLs, capabilities and file systems. Only root can set these up.
import { execSync } from 'node:child_process'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { expect, onTestFinished, test } from 'vitest'
import { snapshot } from '../../test/states/file-trees.ts'
import { brief, masterless } from '../../test/states/masterless.ts'

if (!existsSync('/run/throw-away-root'))
  throw new Error('These tests change their host. Start them with test-system/modules/run.')

function prepared(script: string) {
  const host = masterless({ 'salt/tree/secret': 'new\n' })
  const sh = (command: string) => execSync(command, { cwd: host.dir, encoding: 'utf8', stdio: 'pipe' })
  if (script.includes('mount ')) onTestFinished(() => void sh('umount mnt'))
  sh(`set -e; ${script}`)
  const attributes = (path: string) =>
    sh(`stat -c '%a %U' ${path}; getfattr -d -m - -e hex ${path} | tail -n +2 | sort`)
  return { ...host, sh, attributes }
}

const DECORATED = `echo port=1 > f; chown daemon f; chmod 4700 f; setfacl -m u:nobody:rw f; setfattr -n user.note -v kept f
setfattr -n security.selinux -v system_u:object_r:etc_t:s0 f; setcap cap_net_raw+p f`

test.each([
  ['replace: [pattern: "1", repl: "2"]', ':'],
  ['replace: [pattern: "1", repl: "2"]', 'ln f twin'],
  ['managed: [contents: port=2]', 'setfacl -d -m u:bin:rwx .'],
  ['append: [text: port=2]', ':'],
])('file.%s keeps the ACL, the attributes, the capabilities and the label, after %s', async (state, more) => {
  const host = prepared(`${DECORATED}; ${more}`)
  const before = host.attributes('f')
  expect(before).toMatch(/capability.*selinux.*posix_acl_access.*user.note/s)
  expect(await host.thrice(`a: {file.${state.replace('[', '[name: $DIR/f, ')}}`)).toEqual(['a?', 'a*', 'a'])
  expect([host.attributes('f'), host.read(more.includes('twin') ? 'twin' : 'f')]).toEqual([
    before,
    expect.stringContaining('port=2'),
  ])
  if (state.startsWith('replace')) expect(host.sh('getfacl -c f.bak')).toBe(host.sh('getfacl -c f'))
})

test("a replaced file does not take on its directory's default ACL", async () => {
  const host = prepared('echo a > f; chmod 640 f; setfacl -d -m u:nobody:r .')
  await host.applyText('$DIR/f: {file.managed: [contents: b]}')
  expect([host.read('f'), host.sh('getfacl -c f')]).toEqual(['b\n', expect.not.stringContaining('nobody')])
})

test('a full disk leaves a file with two links whole', async () => {
  const host = prepared('mkdir mnt; mount -t tmpfs -o size=64k tmpfs mnt; echo old > mnt/f; ln mnt/f mnt/twin')
  const before = snapshot(`${host.dir}/mnt`)
  // The first does not fit at all. The second fits as a draft, but not again in the file.
  for (const size of [80_000, 40_000]) {
    const results = await host.applyText(
      `$DIR/mnt/f: {file.replace: [pattern: old, repl: ${'x'.repeat(size)}, backup: false]}`,
    )
    expect([results[0]?.comment, snapshot(`${host.dir}/mnt`)]).toEqual([expect.stringContaining('ENOSPC'), before])
  }
})

test('a file that is a mount is edited in place', async () => {
  const host = prepared('echo a long line > f; touch mnt; mount --bind f mnt')
  await host.applyText('$DIR/mnt: {file.managed: [contents: b]}')
  expect(host.read('f')).toBe('b\n')
})

test('a move to another file system keeps all, and one that does not fit loses nothing', async () => {
  const host = prepared(`mkdir from mnt; mount -t tmpfs -o size=64k tmpfs mnt; mkdir mnt/to; echo old > mnt/to/old
cd from; ${DECORATED}; ln f twin; mkfifo pipe; setfacl -m u:nobody:rx .; head -c 99999 /dev/urandom > large`)
  const sls = 'a: {file.rename: [name: $DIR/mnt/to, source: $DIR/from, force: true]}'
  expect([brief(await host.applyText(sls)), host.sh('ls -A mnt mnt/to')]).toEqual(['a!', 'mnt:\nto\n\nmnt/to:\nold\n'])
  host.sh('rm from/large')
  const all = (path: string) => [snapshot(`${host.dir}/${path}`), host.attributes(path), host.attributes(`${path}/f`)]
  const before = all('from')
  expect(await host.thrice(sls)).toEqual(['a?', 'a*', 'a'])
  expect([all('mnt/to'), host.sh('stat -c %h mnt/to/f'), existsSync(`${host.dir}/from`)]).toEqual([
    before,
    '2\n',
    false,
  ])
})

test('an owner is given to a link in a copy or an archive, and not to what it leads to', async () => {
  const host = prepared(
    'mkdir outside from; touch outside/secret from/plain; ln -s $PWD/outside from/link; tar -cf a.tar from; zip -qry a.zip from',
  )
  const before = snapshot(`${host.dir}/outside`)
  await host.applyText(`
$DIR/copy/from: {file.copy: [source: $DIR/from, owner: nobody, makedirs: true]}
$DIR/tar: {archive.extracted: [source: $DIR/a.tar, user: nobody]}
$DIR/zip: {archive.extracted: [source: $DIR/a.zip, user: nobody]}
$DIR/unzip: {archive.extracted: [source: $DIR/a.zip, user: nobody, options: -a]}`)
  expect(host.sh('stat -c %U */from/link */from/plain')).toBe('nobody\n'.repeat(8))
  expect(snapshot(`${host.dir}/outside`)).toEqual(before)
})

test.each([
  'file.directory: [name: $DIR/home/link, user: nobody, recurse: [user]]',
  'file.directory: [name: $DIR/home/link, clean: true]',
  'file.absent: [name: $DIR/home/link/secret]',
  'file.recurse: [name: $DIR/home/link, source: salt://tree]',
  'file.managed: [name: $DIR/home/link/secret, user: nobody]',
  'file.append: [name: $DIR/home/link/secret, text: more]',
  'file.copy: [name: $DIR/home/copy, source: $DIR/home/link, user: nobody]',
  'archive.extracted: [name: $DIR/home/link, source: $DIR/a.tar]',
])("%s follows a user's link only to what is that user's", async (state) => {
  const host = prepared(
    'mkdir home outside; echo a > outside/secret; ln -s ../outside home/link; chown -hR nobody home; tar -cf a.tar salt/tree',
  )
  const before = snapshot(`${host.dir}/outside`)
  expect(await host.applyText(`a: {${state}}`)).toMatchObject([
    { result: false, comment: expect.stringContaining('is not followed') },
  ])
  expect(snapshot(`${host.dir}/outside`)).toEqual(before)
  host.sh('chown nobody outside')
  expect(brief(await host.applyText(`a: {${state}}`))).toBe('a*')
})

test('/etc/hosts keeps the bytes around a name that goes or comes', async () => {
  const saved = readFileSync('/etc/hosts')
  onTestFinished(() => writeFileSync('/etc/hosts', saved))
  writeFileSync('/etc/hosts', '# caf\xe9\r\n 10.0.0.1   old a  b # \xff\r\n', 'latin1')
  await masterless().applyText('old: {host.absent: [ip: 10.0.0.1]}\nnew: {host.present: [ip: 10.0.0.2]}')
  expect(readFileSync('/etc/hosts', 'latin1')).toBe('# caf\xe9\r\n 10.0.0.1   a  b # \xff\r\n10.0.0.2\t\tnew\r\n')
})
