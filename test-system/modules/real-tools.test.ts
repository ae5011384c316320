import { execSync } from 'node:child_process'
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { expect, test, vi } from 'vitest'
import type { Value } from '../../src/value/value.ts'
import { call, minion } from '../../test/modules/minion.ts'

if (!existsSync('/run/throw-away-root'))
  throw new Error('These tests change their host. Start them with test-system/modules/run.')

function put(path: string, content: string): void {
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, content, { mode: 0o755 })
}

function publishPackage(version: string): void {
  const control = `Package: muster-probe\nVersion: ${version}\nArchitecture: all\nMaintainer: none\nDescription: probe\n`
  put('/tmp/probe/DEBIAN/control', control)
  put('/tmp/probe/usr/share/muster-probe', version)
  mkdirSync('/tmp/repo', { recursive: true })
  execSync(`dpkg-deb --build /tmp/probe /tmp/repo/${version}.deb`)
  const deb = `/tmp/repo/${version}.deb`
  const sum = execSync(`sha256sum ${deb}`).toString().slice(0, 64)
  put('/tmp/repo/Packages', `${control}Filename: ./${version}.deb\nSize: ${readFileSync(deb).length}\nSHA256: ${sum}\n`)
}

test('apt installs, upgrades, holds and removes a package', async () => {
  const { value, failure } = minion()
  rmSync('/etc/apt/sources.list.d', { recursive: true, force: true })
  put('/etc/apt/sources.list', 'deb [trusted=yes] file:/tmp/repo ./\n')
  publishPackage('1.0')
  expect(await value('pkg.install', 'muster-probe', 'refresh=True')).toEqual({
    'muster-probe': { old: '', new: '1.0' },
  })
  expect(await value('pkg.install', 'pkgs=[muster-probe]')).toEqual({})
  expect(await value('pkg.owner', '/usr/share/muster-probe')).toBe('muster-probe')

  publishPackage('1.10')
  expect(await value('pkg.latest_version', 'muster-probe')).toBe('1.10')
  expect(await value('pkg.list_upgrades', 'refresh=False')).toEqual({ 'muster-probe': '1.10' })
  await value('pkg.hold', 'muster-probe')
  expect(await value('pkg.upgrade')).toEqual({})
  await value('pkg.unhold', 'muster-probe')
  expect(await value('pkg.upgrade')).toEqual({ 'muster-probe': { old: '1.0', new: '1.10' } })
  expect(await value('pkg.version_cmp', '1.9', '1.10')).toBe(-1)

  expect(await value('pkg.purge', 'muster-probe')).toEqual({ 'muster-probe': { old: '1.10', new: '' } })
  expect(await value('pkg.version', 'muster-probe')).toBe('')
  expect(await failure('pkg.install', 'no-such-package')).toContain('Unable to locate package no-such-package')
})

function publishRpm(version: string): void {
  put(
    '/tmp/probe.spec',
    `Name: probe\nVersion: ${version}\nRelease: 1\nSummary: probe\nLicense: none\nBuildArch: noarch\n%description\n%files\n`,
  )
  execSync('rpmbuild -bb --define "_rpmdir /tmp/rpms" /tmp/probe.spec && createrepo_c /tmp/rpms', { stdio: 'pipe' })
}

test('dnf installs, upgrades and removes a package', async () => {
  const { value, failure } = minion(() => ({ grains: { os_family: 'RedHat' } }))
  put('/etc/yum.repos.d/probe.repo', '[probe]\nname=probe\nbaseurl=file:///tmp/rpms\ngpgcheck=0\n')
  publishRpm('1.0')
  expect(await value('pkg.install', 'probe')).toEqual({ probe: { old: '', new: '1.0-1' } })
  expect(await value('pkg.latest_version', 'probe', 'refresh=False')).toBe('')
  publishRpm('1.10')
  expect(await value('pkg.latest_version', 'probe')).toBe('1.10-1')
  expect(await value('pkg.list_upgrades', 'refresh=False')).toEqual({ probe: '1.10-1' })
  expect(await value('pkg.upgrade', 'refresh=False')).toEqual({ probe: { old: '1.0-1', new: '1.10-1' } })
  expect(await value('pkg.version_cmp', '1.9', '1.10')).toBe(-1)
  expect(await value('pkg.remove', 'probe')).toEqual({ probe: { old: '1.10-1', new: '' } })
  expect(await failure('pkg.install', 'no-such-package')).toContain('no-such-package')
})

test('users and groups are added, changed, run as and deleted', async () => {
  const { value, failure } = minion()
  await value('group.add', 'probes', 'gid=4321')
  await value('user.add', 'probe', 'uid=4322', 'groups=probes', 'fullname=A Probe', 'shell=/bin/sh')
  await value('user.chshell', 'probe', '/bin/bash')
  expect(await value('user.info', 'probe')).toMatchObject({
    uid: 4322,
    groups: ['probe', 'probes'],
    fullname: 'A Probe',
    shell: '/bin/bash',
  })
  put('/home/probe/.bash_profile', 'echo hello; export MINE=1\n')
  expect(await value('cmd.run', 'id -Gn; echo $HOME $MINE; pwd', 'runas=probe')).toBe(
    'probe probes\n/home/probe 1\n/home/probe',
  )
  expect(await value('cmd.exec_code', 'sh', 'id -un', 'runas=probe')).toBe('probe')

  put('/tmp/owned', 'a\n')
  await value('file.chown', '/tmp/owned', 'probe', 'probes')
  await value('file.replace', '/tmp/owned', 'a', 'b')
  expect(await value('file.stats', '/tmp/owned')).toMatchObject({ user: 'probe', group: 'probes' })

  await value('group.deluser', 'probes', 'probe')
  expect(await value('group.info', 'probes')).toMatchObject({ gid: 4321, members: [] })
  await value('user.delete', 'probe', 'remove=True')
  await value('group.delete', 'probes')
  expect(await value('user.info', 'probe')).toEqual({})
  expect(await failure('user.chshell', 'probe', '/bin/sh')).toContain("user 'probe' does not exist")
})

const initScript = (name: string) => `#!/bin/sh
### BEGIN INIT INFO
# Provides: ${name}
# Required-Start:
# Required-Stop:
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
case $1 in start|restart) touch /run/${name}.up ;; stop) rm /run/${name}.up ;; status) test -e /run/${name}.up ;; esac
`

test('an init script is started, enabled and stopped', async () => {
  const { value, failure } = minion()
  put('/etc/init.d/probe', initScript('probe'))
  const state = async () => [await value('service.status', 'probe'), await value('service.enabled', 'probe')]
  for (const verb of ['start', 'enable']) await value(`service.${verb}`, 'probe')
  expect(await state()).toEqual([true, true])
  for (const verb of ['stop', 'disable']) await value(`service.${verb}`, 'probe')
  expect(await state()).toEqual([false, false])
  expect(await failure('service.start', 'nosuch')).toContain("no service 'nosuch'")
})

test("a restart of the agent's own service reports first", async () => {
  put('/etc/init.d/own', initScript('own'))
  put('/var/run/own.pid', String(process.pid))
  expect([await minion().value('service.restart', 'own'), existsSync('/run/own.up')]).toEqual([true, false])
  await expect.poll(() => existsSync('/run/own.up'), { timeout: 30_000 }).toBe(true)
})

test('a reboot with wait is ok only with a new boot id', async () => {
  put('/tmp/fake/shutdown', '#!/bin/sh\necho "$@" >/run/shutdown-asked\n')
  vi.stubEnv('PATH', `/tmp/fake:${process.env.PATH}`)
  const { execute } = minion()
  const reboot = call('system.reboot', 'wait=True', 'timeout=1')
  let resumed: Value | undefined
  async function announceAbsence(_: number, note: Value) {
    expect(existsSync('/run/shutdown-asked')).toBe(false)
    resumed = note
  }
  expect((await execute(reboot, { announceAbsence })).failure).toContain('still up')
  expect(readFileSync('/run/shutdown-asked', 'utf8')).toBe('-r now\n')
  expect((await execute(reboot, { resumed })).failure).toContain('its boot id is the same')
  expect(await execute(reboot, { resumed: 'an earlier boot' })).toMatchObject({ value: true, failure: null })
})
