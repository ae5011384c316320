import { existsSync, readFileSync, rmSync } from 'node:fs'
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest'
import { writeFiles } from '../../test/states/masterless.ts'
import { packageHost, type SigningKey, sh, signingKey } from './packages.ts'

const NATIVE = sh('rpm --eval %_arch').trim()
const FOREIGN = NATIVE === 'x86_64' ? 'i686' : null
const [ours, stranger] = [signingKey('rpm-ours'), signingKey('rpm-stranger')]

const redHat = () => packageHost({ os_family: 'RedHat' })
const installed = (name: string) => sh(`rpm -qa ${name} | sort`).split('\n').filter(Boolean)

function build(repository: string, label: string, { key = ours, architecture = 'noarch', more = '' } = {}): void {
  const [name, version] = label.split(' ')
  const spec = `Name: ${name}\nVersion: ${version}\nRelease: 1\nSummary: probe\nLicense: none\n${more}\n%description\n%files\n`
  writeFiles('/tmp', { 'dnf-probe.spec': spec })
  sh(`rpmbuild -bb --target ${architecture} --define '_rpmdir /tmp/dnf/${repository}' /tmp/dnf-probe.spec`)
  const signer = `--define '__gpg /usr/bin/gpg' --define '_gpg_path ${key.home}' --define '_gpg_name ${key.name}'`
  sh(`rpmsign ${signer} --addsign /tmp/dnf/${repository}/${architecture}/${name}-${version}-1.*`)
}

function publish(repository: string, { gpg }: SigningKey = ours): void {
  sh(`cd /tmp/dnf/${repository} && createrepo_c . && ${gpg} --armor --detach-sign repodata/repomd.xml`)
}

const source = (id: string) =>
  `name: ${id}, baseurl: "file:///tmp/dnf/${id}", gpgcheck: true, repo_gpgcheck: 1, gpgkey: "file://${ours.armoured}"`

const forgetSources = () => rmSync('/etc/yum.repos.d', { recursive: true, force: true })

beforeAll(() => {
  forgetSources()
  for (const version of ['1.0', '1.5', '2.0']) build('base', `ranged ${version}`)
  for (const version of ['1.0', '2.0']) build('base', `core ${version}`, { more: 'Provides: installonlypkg(kernel)' })
  for (const architecture of [NATIVE, FOREIGN ?? []].flat()) build('base', 'twin 1.0', { architecture })
  build('base', `driver-6.1.${NATIVE} 1.0`)
  build('base', 'dated 1.0', { more: 'Epoch: 2' })
  build('base', 'forged 1.0', { key: stranger })
  build('testing', 'ranged 3.0')
  build('hostile', 'lure 1.0')
  publish('base')
  publish('testing')
  publish('hostile', stranger)
})

afterAll(forgetSources)

test('a signed repository gives its packages, and refuses a wrongly signed one', async () => {
  const { converges, fails } = redHat()
  await converges('pkgrepo.managed', `${source('base')}, humanname: Base, comments: [Ours]`)
  await converges('pkg.installed', 'name: ranged, version: "1.0"')
  await fails('pkg.installed', 'name: forged', 'GPG check FAILED')
  expect(installed('forged')).toEqual([])
  await converges('pkg.installed', 'name: forged, skip_verify: true')
  await converges('pkg.purged', 'name: forged')
})

test('a repository that cannot be read fails, and does not count as having nothing newer', async () => {
  const { converges, fails, failure } = redHat()
  await converges('pkgrepo.managed', `${source('hostile')}, skip_if_unavailable: false`)
  await fails('pkg.latest', 'name: ranged, refresh: false', 'repomd.xml')
  expect(await failure('pkg.upgrade_available', 'ranged', 'refresh=False')).toContain('repomd.xml')
  await converges('pkgrepo.absent', 'name: hostile')
  expect(existsSync('/etc/yum.repos.d/hostile.repo')).toBe(false)
})

test('versions follow bounds, holds and the repositories that a state names', async () => {
  const { converges, fails, holds, value } = redHat()
  await converges('pkgrepo.managed', `${source('testing')}, enabled: false`)
  await converges('pkg.installed', 'name: ranged, version: ">1.0,<2", hold: true')
  await holds('pkg.uptodate', 'name: all')
  expect(installed('ranged')).toEqual(['ranged-1.5-1.noarch'])
  await converges('pkg.installed', 'name: ranged, version: 1.0-1, update_holds: true')
  await converges('pkg.installed', 'name: ranged, hold: false')
  await fails('pkg.uptodate', 'name: all, security: true', "does not support 'security'")
  await converges('pkg.uptodate', 'name: all')
  await converges('pkg.latest', 'name: ranged, fromrepo: testing')
  await holds('pkg.latest', 'name: ranged')
  expect(installed('ranged')).toEqual(['ranged-3.0-1.noarch'])
  await converges('pkg.installed', 'sources: [ranged: /tmp/dnf/base/noarch/ranged-2.0-1.noarch.rpm]')
  expect(await value('pkg.latest_version', 'ranged', 'enablerepo=testing', 'refresh=False')).toBe('3.0-1')
  await value('pkg.install', 'pkgs=[ranged, dated]', 'reinstall=True')
  await holds('pkg.installed', 'name: dated, version: "1.0"')
  await converges('pkg.removed', 'pkgs: [dated, ranged]')
})

test('of several installed versions, only the one that is named is removed', async () => {
  const { converges } = redHat()
  await converges('pkg.installed', 'pkgs: [core: "1.0", core: "2.0"]')
  await converges('pkg.removed', 'name: core, version: "1.0"')
  expect(installed('core')).toEqual(['core-2.0-1.noarch'])
})

test.runIf(FOREIGN)('a name may have an architecture, and is no glob', async () => {
  const { converges, fails, value } = redHat()
  await converges('pkg.installed', `name: twin.${FOREIGN}, version: "1.0"`)
  await converges('pkg.latest', `name: twin.${NATIVE}`)
  expect(await value('pkg.version', 'twin*')).toEqual({ twin: '1.0-1', [`twin.${FOREIGN}`]: '1.0-1' })
  await fails('pkg.removed', 'name: twi*', "not a package's name")
  await converges('pkg.removed', `name: twin.${FOREIGN}`)
  expect(installed('twin')).toEqual([`twin-1.0-1.${NATIVE}`])
  await converges('pkg.installed', `name: driver-6.1.${NATIVE}, normalize: false, version: "1.0"`)
  await converges('pkg.removed', `name: driver-6.1.${NATIVE}`)
})

test("a section's keys are replaced whole, and its neighbours stay", async () => {
  const { converges, holds } = redHat()
  const next = '\n# The next\n[next]\nbaseurl=file:///c\nenabled=0\n'
  writeFiles('/etc/yum.repos.d', {
    'two.repo': `[first]\nname = first\nmirrorlist=file:///a\ngpgkey=file:///k1\n  file:///k2\nexclude=x\ngpgcheck=True\n${next}`,
  })
  await holds('pkgrepo.managed', 'name: first, gpgcheck: 1, gpgkey: [file:///k1, file:///k2]')
  await converges('pkgrepo.managed', 'name: first, baseurl: file:///b, gpgkey: file:///k3, exclude: "", disabled: true')
  expect(readFileSync('/etc/yum.repos.d/two.repo', 'utf8')).toBe(
    `[first]\nname = first\ngpgkey=file:///k3\ngpgcheck=True\nbaseurl=file:///b\nenabled=0\n${next}`,
  )
  await converges('pkgrepo.absent', 'name: first')
  expect(readFileSync('/etc/yum.repos.d/two.repo', 'utf8')).toBe(next)
})

// Debian has no dnf 5. The stand-in prints what its `list` and `versionlock list` do.
const DNF5 = `#!/bin/sh
case "$*" in
  *"versionlock list") printf '# Added by hand\\nPackage name: core\\nevr = 2.0-1\\n';;
  *"--available core") printf 'Available packages\\ncore.noarch %s base\\ncore.src 9-1 source\\n' "$(cat /run/offered)";;
  *--available*) echo 'No matching packages to list' >&2; exit 1;;
  *) echo "unexpected: $*" >&2; exit 2;;
esac
`

test('what dnf 5 lists as available is an upgrade only if it is newer', async () => {
  const { holds, value } = redHat()
  writeFiles('/tmp/dnf5', { dnf: DNF5 })
  sh('chmod 755 /tmp/dnf5/dnf')
  vi.stubEnv('PATH', `/tmp/dnf5:${process.env.PATH}`)
  onTestFinished(() => void vi.unstubAllEnvs())
  for (const offered of ['1.0-1', '2.0-1']) {
    writeFiles('/run', { offered })
    await holds('pkg.latest', 'name: core, refresh: false, hold: true')
    expect(await value('pkg.upgrade_available', 'core', 'refresh=False')).toBe(false)
  }
  writeFiles('/run', { offered: '1:0.5-1' })
  expect(await value('pkg.latest_version', 'core', 'none', 'refresh=False')).toEqual({ core: '1:0.5-1', none: '' })
})
