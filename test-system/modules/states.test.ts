import { execSync } from 'node:child_process'
import { chmodSync, existsSync, readFileSync, readlinkSync, rmSync, statSync } from 'node:fs'
import { expect, test } from 'vitest'
import { brief, masterless, writeFiles } from '../../test/states/masterless.ts'

if (!existsSync('/run/throw-away-root'))
  throw new Error('These tests change their host. Start them with test-system/modules/run.')

const sh = (command: string) => execSync(command, { encoding: 'utf8', stdio: 'pipe' })
const read = (path: string) => readFileSync(path, 'utf8')

/** Every state would change, then changes, and then does not. */
async function converges(sls: string, host = masterless()): Promise<void> {
  const ids = [...sls.matchAll(/^(\S+?): /gm)].map(([, id]) => id)
  expect(await host.thrice(sls)).toEqual(['?', '*', ''].map((mark) => ids.map((id) => id + mark).join(' ')))
}

function publishPackage(version: string): void {
  const control = `Package: state-probe\nVersion: ${version}\nArchitecture: all\nMaintainer: none\nDescription: probe\n`
  writeFiles('/tmp/state-probe', { 'DEBIAN/control': control })
  const deb = `/tmp/state-repo/${version}.deb`
  sh(`mkdir -p /tmp/state-repo && dpkg-deb --build /tmp/state-probe ${deb}`)
  const sum = sh(`sha256sum ${deb}`).slice(0, 64)
  writeFiles('/tmp/state-repo', {
    Packages: `${control}Filename: ./${version}.deb\nSize: ${statSync(deb).size}\nSHA256: ${sum}\n`,
  })
}

test('a package comes from a managed source, is upgraded, held and purged', async () => {
  rmSync('/etc/apt/sources.list.d', { recursive: true, force: true })
  rmSync('/etc/apt/sources.list', { force: true })
  publishPackage('1.0')
  const source = 'name: "deb [trusted=yes] file:/tmp/state-repo ./"'
  await converges(`repo: {pkgrepo.managed: [${source}, file: /etc/apt/sources.list.d/probe.list]}
state-probe: {pkg.installed: [version: "1.0"]}`)
  publishPackage('1.10')
  sh('apt-get update')
  await converges('state-probe: pkg.latest')
  await converges('state-probe: {pkg.installed: [version: ">=1.9", hold: true]}')
  expect(sh('dpkg-query -W state-probe')).toContain('1.10')
  publishPackage('1.11')
  sh('apt-get update')
  await converges('state-probe: {pkg.installed: [version: "1.11", update_holds: true, runas: root]}')
  expect(sh('apt-mark showhold')).toContain('state-probe')
  await converges('state-probe: {pkg.installed: [hold: false]}')
  await converges(`state-probe: pkg.purged\nrepo: {pkgrepo.absent: [${source}]}`)
  expect(brief(await masterless().applyText('no-such-package: pkg.installed'))).toBe('no-such-package!')
  await converges('deb: {pkg.installed: [sources: [state-probe: /tmp/state-repo/1.0.deb]]}')
})

test('a user gets groups, a password, a key, a file and a cron job, and is removed', async () => {
  await converges(`crew: {group.present: [gid: 4242]}
sam: {user.present: [groups: [crew], shell: /bin/sh, fullname: Sam, password: $6$abc, maxdays: 90]}
key: {ssh_auth.present: [name: AAAAC3Nza, enc: ed25519, user: sam, comment: laptop, options: [no-pty]]}
note: {file.managed: [name: /home/sam/note, user: sam, group: crew]}
job: {cron.present: [name: date, user: sam, minute: random, hour: 3, identifier: clock]}`)
  expect(read('/etc/shadow')).toMatch(/^sam:\$6\$abc:\d+:\d*:90:/m)
  expect(read('/home/sam/.ssh/authorized_keys')).toBe('no-pty ssh-ed25519 AAAAC3Nza laptop\n')
  expect(sh('stat -c "%U %G %a" /home/sam/.ssh /home/sam/note')).toBe('sam sam 700\nsam crew 644\n')
  await converges('sam: {user.present: [password: "open: sesame", hash_password: true]}')
  expect(read('/etc/shadow')).toMatch(/^sam:\$6\$[^$:]+\$[\w./]{86}:/m)
  await converges('sam: {user.present: [password: another, hash_password: true]}')
  await converges(`sam: {user.present: [groups: [], shell: /bin/bash]}
job: {cron.present: [name: date -u, user: sam, identifier: clock]}`)
  expect(sh('crontab -u sam -l')).toMatch(/edit\n# SALT_CRON_IDENTIFIER:clock\n\* \* \* \* \* date -u\n$/)
  await masterless().applyText('job: {cron.absent: [user: sam, identifier: clock, special: "@reboot"]}')
  expect(sh('crontab -u sam -l')).toContain('date -u')
  await converges(`job: {cron.absent: [user: sam, identifier: clock]}
key: {ssh_auth.absent: [name: AAAAC3Nza, user: sam]}`)
  await converges('sam: {user.absent: [purge: true]}\ncrew: group.absent')
})

test('a service is started and enabled, restarts when its file changes, and is stopped', async () => {
  const header =
    '### BEGIN INIT INFO\n# Provides: watched\n# Default-Start: 2 3 4 5\n# Default-Stop: 0 1 6\n### END INIT INFO'
  const body = 'case $1 in status) test -e /run/watched;; stop) rm /run/watched;; *) echo $1 >> /run/watched;; esac'
  writeFiles('/etc/init.d', { watched: `#!/bin/sh\n${header}\n${body}\n` })
  chmodSync('/etc/init.d/watched', 0o755)
  const sls = (text: string) => `conf: {file.managed: [name: /etc/watched.conf, contents: ${text}]}
watched: {service.running: [enable: true, watch: [conf]]}`
  await converges(sls('one'))
  await converges(sls('two'))
  expect(read('/run/watched')).toBe('start\nrestart\n')
  await converges('watched: {service.dead: [enable: false]}')
})

test("the host's own settings converge", async () => {
  await converges(`probe.example: {host.present: [ip: 192.0.2.7]}
ops: {alias.present: [target: [ann, bob]]}
Asia/Tokyo: timezone.system
probe: {alternatives.install: [link: /usr/bin/probe, path: /bin/true, priority: 5]}
kernel.domainname: {sysctl.present: [value: probe]}`)
  expect([read('/etc/hosts'), read('/etc/aliases'), read('/etc/sysctl.conf')].join()).toMatch(
    /192.0.2.7\s+probe.example\n.*ops: ann, bob\n.*kernel.domainname = probe\n/s,
  )
  expect(readlinkSync('/etc/localtime')).toBe('/usr/share/zoneinfo/Asia/Tokyo')
  await converges('probe.example: {host.present: [ip: 192.0.2.7, comment: a probe]}')
  expect(read('/etc/hosts')).toMatch(/192.0.2.7\s+probe.example\s+# a probe\n/)
  await converges(`probe.example: {host.absent: [ip: 192.0.2.7]}
ops: alias.absent
probe: {alternatives.remove: [path: /bin/true]}`)
})

test('a checkout follows its branch, and loses local work only when told to', async () => {
  const commit = (dir: string, text: string) =>
    sh(`cd ${dir} && echo ${text} > f && git add f && git -c user.name=a -c user.email=a@b commit -m ${text}`)
  sh('git init -b trunk /tmp/upstream')
  commit('/tmp/upstream', 'one')
  sh('git -C /tmp/upstream tag v1')
  const sls = (more = '') => `app: {git.latest: [name: /tmp/upstream, target: /tmp/checkout${more}]}`
  await converges(sls())
  commit('/tmp/upstream', 'two')
  await converges(sls())
  expect(read('/tmp/checkout/f')).toBe('two\n')
  commit('/tmp/checkout', 'mine')
  expect(brief(await masterless().applyText(sls()))).toBe('app!')
  await converges(sls(', force_reset: true'))
  expect(brief(await masterless().applyText(sls(', rev: v1')))).toBe('app!')
  await converges(sls(', rev: v1, force_reset: true'))
  expect(read('/tmp/checkout/f')).toBe('one\n')
})

test('a virtual environment gets a package, and loses it', async () => {
  writeFiles('/tmp/wheel/probe-1.0.dist-info', {
    METADATA: 'Metadata-Version: 2.1\nName: probe\nVersion: 1.0\n',
    WHEEL: 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
    RECORD: '',
  })
  sh('cd /tmp/wheel && python3 -m zipfile -c probe-1.0-py3-none-any.whl probe-1.0.dist-info')
  await converges(`/tmp/venv: {virtualenv.managed: [python: /usr/bin/python3]}
probe: {pip.installed: [name: probe >= 1, bin_env: /tmp/venv, no_index: true, find_links: /tmp/wheel]}`)
  await converges('probe: {pip.removed: [bin_env: /tmp/venv]}')
  const offline = 'no_index: true, env_vars: {PIP_FIND_LINKS: /tmp/wheel}, log: /tmp/pip.log'
  await converges(`/tmp/venv: {virtualenv.managed: [pip_pkgs: [probe], ${offline}]}`)
  expect(read('/tmp/pip.log')).toContain('probe-1.0')
})

test("a user's crontab variables, git config and known hosts converge", async () => {
  await converges(`kim: user.present
job: {cron.present: [name: date, user: kim]}
MAILTO: {cron.env_present: [value: ops, user: kim]}
user.name: {git.config_set: [value: Kim Lee, user: kim, global: true]}
known: {ssh_known_hosts.present: [name: git.example, user: kim, enc: ssh-rsa, key: AAAA, hash_known_hosts: false]}`)
  expect(sh('crontab -u kim -l')).toMatch(/edit\nMAILTO=ops\n# SALT/)
  expect(read('/home/kim/.gitconfig')).toContain('name = Kim Lee')
  expect(read('/home/kim/.ssh/known_hosts')).toBe('git.example ssh-rsa AAAA\n')
  await converges(`MAILTO: {cron.env_absent: [user: kim]}
user.*: {git.config_unset: [user: kim, global: true]}`)
})

test("a locale, a package's questions and a unit's mask converge", async () => {
  await converges(`made: {locale.present: [name: nl_BE.UTF-8 UTF-8]}
chosen: {locale.system: [name: nl_BE.UTF-8]}
asked: {debconf.set: [data: {probe/on: {type: boolean, value: 1}, probe/word: {type: password, value: a b}}]}
probe-unit: service.masked`)
  expect(sh('echo GET probe/on | debconf-communicate')).toBe('0 true\n')
  expect(sh('locale -a')).toContain('nl_BE.utf8')
  await converges('probe-unit: service.unmasked')
})
