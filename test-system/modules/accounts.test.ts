import { execSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, existsSync, readFileSync, writeFileSync } from 'node:fs'
import { beforeAll, expect, test } from 'vitest'
import { until } from '../../scripts/simnet/until.ts'
import { brief, masterless, writeFiles } from '../../test/states/masterless.ts'

if (!existsSync('/run/throw-away-root'))
  throw new Error('These tests change their host. Start them with test-system/modules/run.')

const sh = (command: string) => execSync(command, { encoding: 'utf8', stdio: 'pipe' }).trim()
const shadowOf = (user: string) => sh(`grep ^${user}: /etc/shadow`).split(':')
const converges = async (state: string) => expect(await masterless().thrice(`s: ${state}`)).toEqual(['s?', 's*', 's'])
const holds = async (state: string) => expect(brief(await masterless().applyText(`s: ${state}`))).toBe('s')
const fails = async (state: string, reason: RegExp) =>
  expect(await masterless().applyText(`s: ${state}`)).toMatchObject([
    { result: false, comment: expect.stringMatching(reason) },
  ])

/** A real SSSD, which lists neither accounts nor a group's members, and answers with names of its own. */
beforeAll(async () => {
  const nsswitch = readFileSync('/etc/nsswitch.conf', 'utf8')
  writeFiles('/', {
    'var/lib/extrausers/passwd': 'dora:x:70001:70001::/tmp:/bin/sh\n',
    'var/lib/extrausers/group': 'people:x:70001:\nadmins:x:70002:dora\nauditors:x:70003:\n',
    'etc/nsswitch.conf': nsswitch.replace(/^(passwd|group):.*/gm, '$1: files sss'),
    'etc/sssd/sssd.conf': `[sssd]
services = nss
domains = corp
[domain/corp]
id_provider = proxy
proxy_lib_name = extrausers
auth_provider = none
ignore_group_members = true
`,
  })
  chmodSync('/etc/sssd/sssd.conf', 0o600)
  const sssd = spawn('/usr/sbin/sssd', ['--interactive'], { stdio: 'ignore' })
  const exited = once(sssd, 'exit')
  await until('SSSD to answer', async () => sh('getent passwd dora'))
  expect(sh('getent group; getent passwd')).not.toMatch(/admins|dora/)
  return async () => {
    writeFileSync('/etc/nsswitch.conf', nsswitch)
    sssd.kill()
    await exited
  }
}, 120_000)

test("a directory's user and groups are found, though none can be listed", async () => {
  await holds('{user.present: [name: dora, gid: people, groups: [admins], optional_groups: [nosuch]]}')
  await holds('{user.present: [name: dora@corp, groups: [admins@corp]]}')
  await holds('{group.present: [name: admins, gid: 70002, addusers: [dora]]}')
  expect(await masterless().value('user.list_groups', 'dora')).toEqual(['admins', 'people'])
  await converges('{group.present: [name: builders, addusers: [dora]]}')
  await converges('{user.present: [name: dora, groups: [staff]]}')
  expect(await masterless().value('user.info', 'dora')).toMatchObject({ groups: ['admins', 'people', 'staff'] })
  await converges('{user.present: [name: lou, gid: people, groups: [builders]]}')
  expect(sh('id -Gn lou')).toBe('people builders')
})

test('what only the directory can change fails its state', async () => {
  await fails('{user.present: [name: dora, groups: [auditors], remove_groups: false]}', /auditors/)
  await fails('{group.present: [name: admins, delusers: [dora]]}', /admins/)
  await fails('{user.present: [name: dora, maxdays: 5]}', /not in \/etc\/shadow/)
})

test('usergroup, optional_groups and non_unique mean what they do in Salt', async () => {
  await fails('{user.present: [name: una, groups: [nosuch]]}', /nosuch does not exist/)
  await converges('{user.present: [name: una, usergroup: false, nologinit: true, groups: [staff]]}')
  expect(sh('id -Gn una')).toBe('users staff')
  await converges('{user.present: [name: una, optional_groups: [games, nosuch]]}')
  expect(sh('id -Gn una')).toBe('users games')
  await converges('{group.present: [name: twin]}')
  await converges('{group.present: [name: twin, gid: 50, non_unique: true]}')
  await fails('{group.present: [name: twin, addusers: [una], delusers: [una]]}', /both/)
  await fails('{user.present: [name: una, fullname: "Doe, Una"]}', /no comma/)
})

test('a password is locked and unlocked, and no blank value opens or ends an account', async () => {
  await converges('{user.present: [name: pat]}')
  await fails('{user.present: [name: pat, password_lock: false]}', /would let anyone in/)
  await converges('{user.present: [name: pat, password: $6$abc, enforce_password: false, date: 100]}')
  await holds('{user.present: [name: pat, password: "", shell: "", home: "", expire: 0]}')
  await converges('{user.present: [name: pat, password: $6$abc, password_lock: true]}')
  expect(shadowOf('pat').slice(1, 3)).toEqual(['!$6$abc', '100'])
  await converges('{user.present: [name: pat, password_lock: false]}')
  expect(shadowOf('pat')[1]).toBe('$6$abc')
  await converges('{user.present: [name: pat, password: word, hash_password: true, password_lock: true]}')
  expect(shadowOf('pat')[1]).toMatch(/^!\$6\$.{80}/)
})

test('a name of digits does not stand for the account with that id', async () => {
  sh('groupadd -g 4711 bystander && useradd -m -u 4711 -g 4711 -s /bin/sh bystander')
  const before = sh('getent passwd bystander; getent group bystander')
  await fails('{user.present: [name: 4711, shell: /bin/false]}', /4711 is the id of the user bystander/)
  await fails('{user.absent: [name: 4711]}', /id of the user bystander/)
  await fails('{group.present: [name: 4711, members: [root]]}', /id of the group bystander/)
  await fails('{group.absent: [name: 4711]}', /id of the group bystander/)
  await fails('{ssh_auth.present: [name: AAAA, user: 4711]}', /id of the user bystander/)
  await fails('{ssh_known_hosts.present: [name: a, key: AAAA, enc: ssh-rsa, user: 4711]}', /id of the user bystander/)
  expect(sh('getent passwd bystander; getent group bystander')).toBe(before)
  expect(existsSync('/home/bystander/.ssh')).toBe(false)
})
