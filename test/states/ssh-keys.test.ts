// The ssh states, for a user whose home is in the test's directory.
import { createHash } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { isRoot, other, preparedHost } from './prepared-host.ts'

const [KEYS, KNOWN] = ['home/.ssh/authorized_keys', 'home/.ssh/known_hosts']

function withUser(file?: string, lines: string[] = []) {
  const host = preparedHost(file ? 'mkdir -p home/.ssh' : 'mkdir home', {
    'salt/keys': '# team\nno-pty ssh-rsa CCCC cy\nssh-ed25519 DDDD\n',
    'salt/empty': '# none\n',
  })
  if (file) writeFileSync(host.at(file), `${lines.join('\n')}\n`)
  host.standIn('getent', `[ "$3" = ann ] || exit 2; echo "ann:x:${other.uid}:${other.gid}::$PWD/home:/bin/sh"`)
  host.standIn(
    'ssh-keyscan',
    `echo "# $5"; [ "$5" = git ] || exit 1; printf '%s\\n' "$5 ssh-rsa RRRR" "$5 ssh-ed25519 EEEE"`,
  )
  return { ...host, lines: (path: string) => host.text(path).split('\n').slice(0, -1) }
}

const ofAnn = (state: string) => state.replace('[', '[user: ann, ')

const [COMMENT, A, B] = ['#ssh-rsa AAAA', 'ssh-rsa AAAA al', 'from="a b",no-pty   ssh-rsa  BBBB bo b']

test.each([
  ['present: [name: CCCC, enc: ed25519, comment: cy]', [COMMENT, A, B, A, 'ssh-ed25519 CCCC cy']],
  ['present: [name: AAAA, options: [no-pty, restrict]]', [COMMENT, 'no-pty,restrict ssh-rsa AAAA', B]],
  ['present: [name: AAAA al]', [COMMENT, A, B]],
  [
    'present: [name: "restrict sk-ssh-ed25519@openssh.com BBBB b"]',
    [COMMENT, A, 'restrict sk-ssh-ed25519@openssh.com BBBB b', A],
  ],
  ['present: [source: salt://keys]', [COMMENT, A, B, A, 'no-pty ssh-rsa CCCC cy', 'ssh-ed25519 DDDD']],
  ['absent: [name: AAAA]', [COMMENT, B]],
  ['absent: [name: BBBB]', [COMMENT, A, A]],
])('ssh_auth.%s changes only its own keys', async (state, after) => {
  const host = withUser(KEYS, [COMMENT, A, B, A])
  await host.converges(ofAnn(`ssh_auth.${state}`))
  expect(host.lines(KEYS)).toEqual(after)
})

test.each([
  ['ssh_auth.present: [name: AAAA]', KEYS, '700 600'],
  ['ssh_auth.present: [name: AAAA, config: "%h/.ssh/%u%%"]', 'home/.ssh/ann%', '700 600'],
  ['ssh_known_hosts.present: [name: git]', KNOWN, '700 644'],
])("%s makes %s, as its user's", async (state, file, modes) => {
  const host = withUser()
  await host.converges(ofAnn(state))
  const owner = `${other.uid}:${other.gid}`
  expect([host.modes(`home/.ssh ${file}`), host.owners(`home/.ssh ${file}`)]).toEqual([modes, `${owner} ${owner}`])
})

test('known hosts for all users can be read by all', async () => {
  const host = withUser()
  await host.converges('ssh_known_hosts.present: [name: git, config: $W/etc/known]')
  expect(host.modes('etc etc/known')).toBe('755 644')
})

test.each([
  ['ssh_auth.present: [user: bob, name: AAAA]', 'does not exist'],
  ['ssh_auth.present: [user: ann, source: salt://none]', 'There is no'],
  ['ssh_auth.absent: [user: ann, source: salt://empty]', 'no public key'],
  ['ssh_auth.present: [user: ann, name: AAAA, comment: "a\\nssh-rsa BBBB"]', 'one line'],
  ['ssh_auth.present: [user: ann, name: AAAA, options: "a\\nb"]', 'one line'],
  ['ssh_known_hosts.present: [user: bob, name: git, config: $W/known]', 'does not exist'],
  ['ssh_known_hosts.present: [user: ann, name: down]', 'no key'],
  ['ssh_known_hosts.present: [user: ann, name: git, fingerprint: "00:11"]', 'No key of git'],
  ['ssh_known_hosts.present: [user: ann, name: git, enc: ecdsa]', 'No key of git'],
  ['ssh_known_hosts.present: [user: ann, name: git, key: AAAA]', 'needs its type'],
  ['ssh_known_hosts.present: [user: ann, name: git, key: AAAA, enc: ssh-rsa, fingerprint: "00"]', 'no fingerprint'],
  ['ssh_known_hosts.present: [user: ann, name: "git other"]', "a host's name"],
])('%s fails', (state, cause) => withUser().fails(state, cause))

test.each([
  'ssh_auth.absent: [user: bob, name: AAAA]',
  'ssh_auth.absent: [user: ann, name: CCCC]',
  `ssh_auth.present: [user: ann, name: BBBB, options: ['from="a b"', no-pty], comment: bo b]`,
  'ssh_known_hosts.absent: [user: bob, name: git, config: $W/known]',
  'ssh_known_hosts.absent: [user: ann, name: git]',
])('%s has nothing to do', (state) => withUser(KEYS, [B]).holds(state))

test.each(['home/.ssh', KEYS])("a user's link at %s is not followed", async (link) => {
  const host = withUser(KEYS, [A])
  host.sh(`mv ${link} moved; ln -s "$PWD/moved" ${link}; ${isRoot ? `chown -h ${other.uid} ${link} moved` : ''}`)
  await host.fails(ofAnn('ssh_auth.present: [name: BBBB]'), "a user's link")
})

const HOSTS = ['# git', 'gitlab ssh-rsa XXXX', 'git ssh-rsa OLD', '[git]:2222 ssh-rsa YYYY', 'git ssh-dss DDDD']
const without = (...gone: number[]) => HOSTS.filter((_, index) => !gone.includes(index))
const digest = (type: string, form: 'hex' | 'base64') => createHash(type).update('EEEE', 'base64').digest(form)

test.each([
  ['present: [enc: ssh-rsa]', [...without(2), 'git ssh-rsa RRRR'], without(2)],
  ['present: [enc: ssh-rsa, key: NEW]', [...without(2), 'git ssh-rsa NEW'], HOSTS],
  [`present: [fingerprint: "SHA256:${digest('sha256', 'base64')}"]`, [...HOSTS, 'git ssh-ed25519 EEEE'], HOSTS],
  [
    `present: [fingerprint: "${digest('md5', 'hex').toUpperCase()}", fingerprint_hash_type: md5]`,
    [...HOSTS, 'git ssh-ed25519 EEEE'],
    HOSTS,
  ],
  ['absent: [port: 22]', without(2, 4), HOSTS],
  ['absent: [port: 2222]', without(3), HOSTS],
])('ssh_known_hosts.%s changes only the keys that it means', async (state, after, before) => {
  const host = withUser(KNOWN, before)
  const plain = state.startsWith('present') ? 'hash_known_hosts: false, ' : ''
  await host.converges(`ssh_known_hosts.${state.replace('[', `[user: ann, name: git, ${plain}`)}`)
  expect(host.lines(KNOWN)).toEqual(after)
})

test("a hashed name is not taken for another host's", async () => {
  const host = withUser()
  for (const name of ['one', 'two'])
    await host.converges(ofAnn(`ssh_known_hosts.present: [name: ${name}, enc: ssh-rsa, key: ${name}]`))
  await host.converges(ofAnn('ssh_known_hosts.absent: [name: one]'))
  expect(host.text(KNOWN)).toMatch(/^\|1\|\S+ ssh-rsa two\n$/)
})
