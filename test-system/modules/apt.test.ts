import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readdirSync, readFileSync, readlinkSync, rmSync } from 'node:fs'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { call } from '../../test/modules/minion.ts'
import { writeFiles } from '../../test/states/masterless.ts'
import { packageHost, type SigningKey, sh, signingKey } from './packages.ts'

const REPOSITORY = '/tmp/apt-repo'
const NATIVE = sh('dpkg --print-architecture').trim()
const FOREIGN = 's390x'
const STABLE = `deb [trusted=yes] file:${REPOSITORY} stable main\n`
const SOURCES = `${STABLE}${STABLE.replace('stable', 'backports')}`

const read = (path: string) => readFileSync(path, 'utf8')
const status = (name: string) => sh(`dpkg-query -W -f '\${db:Status-Status} \${Version}' ${name} || true`).trim()

function build(suite: string, name: string, version: string, architecture = 'all', files: Record<string, string> = {}) {
  const same = architecture === 'all' ? '' : 'Multi-Arch: same\n'
  const control = `Package: ${name}\nVersion: ${version}\nArchitecture: ${architecture}\n${same}Maintainer: none\nDescription: probe\n`
  rmSync('/tmp/apt-build', { recursive: true, force: true })
  writeFiles('/tmp/apt-build', { 'DEBIAN/control': control, ...files })
  const path = `${REPOSITORY}/pool/${suite}/${name}_${version.replace(':', '.')}_${architecture}.deb`
  sh(`chmod -R 755 /tmp/apt-build && mkdir -p ${REPOSITORY}/pool/${suite} && dpkg-deb --build /tmp/apt-build ${path}`)
}

function publish(suite: string, release = ''): void {
  for (const architecture of [NATIVE, FOREIGN]) {
    const folder = `dists/${suite}/main/binary-${architecture}`
    sh(`cd ${REPOSITORY} && mkdir -p ${folder} && apt-ftparchive packages pool/${suite} > ${folder}/Packages`)
  }
  const sums = sh(`apt-ftparchive release ${REPOSITORY}/dists/${suite}`)
  writeFiles(REPOSITORY, { [`dists/${suite}/Release`]: `Suite: ${suite}\nComponents: main\n${release}${sums}` })
}

function useSources(text: string): void {
  sh('rm -rf /etc/apt/sources.list.d /var/lib/apt/lists/*_*')
  writeFiles('/etc/apt', { 'sources.list': text })
  sh('apt-get update')
}

beforeAll(() => {
  sh(`dpkg --add-architecture ${FOREIGN}`)
  for (const name of ['snake3.11', 'snake3.11-doc', 'tool', 'plus++']) build('stable', name, '1.0')
  for (const version of ['1.0', '1.5', '2.0']) build('stable', 'ranged', version)
  for (const architecture of [NATIVE, FOREIGN]) build('stable', 'libtwin', '1.0', architecture)
  build('stable', 'dated', '2:1.0')
  build('stable', 'ported', '1.0')
  build('backports', 'ported', '2.0')
  build('stable', 'fragile', '1.0', 'all', { 'DEBIAN/postinst': '#!/bin/sh\ntest ! -e /run/fragile-fails\n' })
  build('stable', 'settled', '1.0', 'all', { 'etc/settled.conf': 'x\n', 'DEBIAN/conffiles': '/etc/settled.conf\n' })
  build('stable', 'curious', '1.0', 'all', { 'DEBIAN/postinst': '#!/bin/sh\necho "$ANSWER" > /run/curious\n' })
  publish('stable')
  publish('backports', 'NotAutomatic: yes\nButAutomaticUpgrades: yes\n')
  useSources(SOURCES)
})

afterAll(() => void sh(`dpkg --purge libtwin:${FOREIGN} && dpkg --remove-architecture ${FOREIGN}`))

test('a name is never read as a pattern or an order', async () => {
  const { converges, fails, failure, value } = packageHost()
  await converges('pkg.installed', 'pkgs: [tool, plus++]')
  const before = sh('dpkg --get-selections')
  for (const name of ['snake3.1', 'snake3.11+', 'tool-']) {
    await fails('pkg.installed', `name: ${name}`, `Unable to locate package ${name}`)
    for (const fun of ['install', 'hold']) expect(await failure(`pkg.${fun}`, name)).toContain('Unable to locate')
  }
  for (const name of ['snake*', '~nsnake', '^snake', 'snake^', `tool:${NATIVE}-`, 'tool=1.0-', 'tool/stable-'])
    for (const fun of ['installed', 'latest', 'removed'])
      await fails(`pkg.${fun}`, `name: "${name}"`, "not a package's name")
  await fails('pkg.installed', 'name: tool, version: 2.0-', 'bad syntax')
  expect(await value('pkg.latest_version', 'snake3.1', 'refresh=False')).toBe('')
  expect(await value('pkg.owner', '/usr/bin/*')).toBe('')
  expect(sh('dpkg --get-selections')).toBe(before)
  await converges('pkg.removed', 'name: plus++')
})

test('a name may have an architecture', async () => {
  const { converges, value } = packageHost()
  await converges('pkg.installed', `pkgs: ["libtwin:${NATIVE}", "libtwin:${FOREIGN}": "1.0"], hold: true`)
  expect(await value('pkg.version', `libtwin:${NATIVE}`)).toBe('1.0')
  await converges('pkg.installed', `pkgs: ["libtwin:${NATIVE}", "libtwin:${FOREIGN}"], hold: false, normalize: false`)
  await converges('pkg.removed', `name: "libtwin:${NATIVE}"`)
  expect([status(`libtwin:${NATIVE}`), status(`libtwin:${FOREIGN}`)]).toEqual(['', 'installed 1.0'])
  await converges('pkg.purged', `name: "libtwin:${FOREIGN}"`)
})

test('a package that is half there is completed, removed or purged', async () => {
  const { converges, fails, holds } = packageHost()
  const halfInstall = `sed -i '/^Package: fragile$/{n;s/.*/Status: install reinstreq half-installed/}' /var/lib/dpkg/status`
  for (const damage of [`dpkg --unpack ${REPOSITORY}/pool/stable/fragile_*`, halfInstall]) {
    sh(damage)
    await converges('pkg.installed', 'name: fragile')
    expect(status('fragile')).toBe('installed 1.0')
  }
  sh(halfInstall)
  await fails('pkg.removed', 'name: fragile', 'reinstall it before attempting a removal')
  sh('apt-get -y --reinstall install fragile')
  await converges('pkg.removed', 'name: fragile')
  sh('touch /run/fragile-fails')
  await fails('pkg.installed', 'name: fragile', 'apt-get failed')
  expect(status('fragile')).toBe('half-configured 1.0')
  await converges('pkg.removed', 'name: fragile')
  expect(status('fragile')).not.toContain('half')

  sh('apt-get -y install settled && apt-get -y remove settled')
  await holds('pkg.removed', 'name: settled')
  await converges('pkg.purged', 'name: settled')
  expect(existsSync('/etc/settled.conf')).toBe(false)
})

test('pkg.latest takes fromrepo, and never goes back', async () => {
  const { converges, holds, value } = packageHost()
  await converges('pkg.latest', 'name: ported')
  expect(status('ported')).toBe('installed 1.0')
  expect(await value('pkg.upgrade_available', 'ported', 'repo=backports', 'refresh=False')).toBe(true)
  await converges('pkg.latest', 'name: ported, fromrepo: backports')
  writeFiles('/etc/apt/preferences.d', { ported: 'Package: ported\nPin: version 1.0\nPin-Priority: 1001\n' })
  onTestFinished(() => rmSync('/etc/apt/preferences.d/ported'))
  await holds('pkg.latest', 'name: ported')
  expect(status('ported')).toBe('installed 2.0')
})

test('a bound, a glob or a file chooses the version', async () => {
  const { converges, fails, holds } = packageHost()
  await fails('pkg.installed', 'name: ranged, version: "<1"', 'They have 2.0, 1.5, 1.0')
  expect(status('ranged')).toBe('')
  await converges('pkg.installed', 'name: ranged, version: ">=1,<2"')
  expect(status('ranged')).toBe('installed 1.5')
  await holds('pkg.installed', 'name: ranged, version: "1.0", allow_updates: true')
  await holds('pkg.removed', 'name: ranged, version: "2.*"')
  await converges('pkg.installed', `sources: [ranged: ${REPOSITORY}/pool/stable/ranged_2.0_all.deb]`)
  await converges('pkg.installed', 'name: dated, version: "1.0"')
  await holds('pkg.installed', 'name: dated, version: ">=3"')
  await fails('pkg.installed', 'name: dated, version: ">=3", ignore_epoch: true', 'no dated at version')
  await fails('pkg.installed', 'name: dated, version: "1.0", ignore_epoch: false', 'no dated at version')
})

test('env reaches the package, and cache_valid_time spares a refresh', async () => {
  const { converges } = packageHost()
  writeFiles('/etc/apt/apt.conf.d', { noted: 'APT::Update::Pre-Invoke {"touch /run/updated";};\n' })
  onTestFinished(() => rmSync('/etc/apt/apt.conf.d/noted'))
  await converges('pkg.installed', 'name: curious, env: {ANSWER: 42}, cache_valid_time: 86400')
  expect([read('/run/curious'), existsSync('/run/updated')]).toEqual(['42\n', false])
})

test.each([
  ['/var/lib/apt/lists/lock', 'pkg.refresh_db'],
  ['/var/cache/apt/archives/lock', 'pkg.install snake3.11'],
  ['/var/lib/dpkg/lock-frontend', 'pkg.hold snake3.11-doc'],
  ['/var/cache/apt/archives/lock', 'pkg.install snake3.11 reinstall=True env={"LC_ALL":"de_DE.UTF-8"}'],
])('%s is waited for by %s', async (lock, line) => {
  if (line.includes('de_DE')) sh('localedef -i de_DE -f UTF-8 de_DE.UTF-8')
  const script = `import fcntl, sys; file = open("${lock}", "w"); fcntl.lockf(file, fcntl.LOCK_EX); print(flush=True); input()`
  const holder = spawn('python3', ['-c', script])
  onTestFinished(() => void holder.kill())
  await once(holder.stdout, 'data')
  const [fun = '', ...words] = line.split(' ')
  const output = (...printed: unknown[]) => void (/lock/.test(printed.join()) && holder.kill())
  expect((await packageHost().execute(call(fun, ...words), { output })).failure).toBeNull()
  expect(holder.killed).toBe(true)
})

test('needrestart restarts other services, and not the agent', async () => {
  const service = (name: string) => ({
    [`usr/sbin/${name}d`]: '',
    [`etc/init.d/${name}`]: `#!/bin/sh\n### BEGIN INIT INFO\n# Provides: ${name}\n# Default-Start: 2 3 4 5\n### END INIT INFO\n`,
  })
  for (const name of ['muster', 'bystander']) {
    build('daemons', name, '1.0', 'all', service(name))
    sh(`dpkg -i ${REPOSITORY}/pool/daemons/${name}_* && cp /bin/sleep /usr/sbin/${name}d`)
    const pid = Number(sh(`/usr/sbin/${name}d 600 >/dev/null 2>&1 & echo $!`))
    onTestFinished(() => void process.kill(pid))
    await expect.poll(() => readlinkSync(`/proc/${pid}/exe`), { timeout: 30_000 }).toContain(`${name}d`)
    sh(`rm /usr/sbin/${name}d && cp /bin/sleep /usr/sbin/${name}d`)
  }
  writeFiles('/', {
    'etc/apt/apt.conf.d/99needrestart': read('/etc/needrestart/apt-hook'),
    'etc/needrestart/conf.d/unasked.conf':
      "$nrconf{restart} = 'a'; $nrconf{kernelhints} = 0; $nrconf{ucodehints} = 0;\n",
    'usr/local/sbin/invoke-rc.d': '#!/bin/sh\necho "$@" >> /run/restarted\n',
    'run/needrestart/unpacked': '',
  })
  onTestFinished(
    () => void sh('rm /etc/apt/apt.conf.d/99needrestart /usr/local/sbin/invoke-rc.d; dpkg --purge muster bystander'),
  )
  sh('chmod 755 /usr/local/sbin/invoke-rc.d')
  await packageHost().value('pkg.install', 'tool', 'reinstall=True')
  expect(read('/run/restarted')).toBe('bystander restart\n')
  sh('touch /run/needrestart/unpacked && apt-get -y --reinstall install tool')
  expect(read('/run/restarted')).toContain('muster restart')
})

function sign({ gpg }: SigningKey): void {
  sh(`cd ${REPOSITORY}/dists/stable && ${gpg} --clearsign -o InRelease Release`)
}

test('a source is trusted by its key, and the key goes with it', async () => {
  const { converges, fails } = packageHost()
  const [ours, other] = [signingKey('apt-ours'), signingKey('apt-other')]
  const line = `deb file:${REPOSITORY} stable main`
  const trusted = readdirSync('/etc/apt/trusted.gpg.d')
  useSources('')
  sign(ours)
  await fails('pkgrepo.managed', `name: ${line}, key_text: not a key`, 'holds no OpenPGP public key')
  await fails('pkgrepo.managed', `name: ${line}, key_url: ${other.armoured}`, 'NO_PUBKEY')
  await converges('pkgrepo.absent', `name: ${line}, keyid: "0x${other.fingerprint.slice(-16)}"`)
  expect(readdirSync('/etc/apt/trusted.gpg.d')).toEqual(trusted)

  const keyed = `file: /etc/apt/sources.list.d/ours.sources, signedby: /etc/apt/keyrings/ours.asc, aptkey: false`
  await converges('pkgrepo.managed', `name: ${line}, ${keyed}, key_url: ${ours.binary}`)
  await converges('pkg.installed', 'name: settled')
  sh(`cat ${other.binary} ${ours.binary} > /etc/apt/trusted.gpg`)
  sh(`cat ${ours.armoured} ${other.armoured} > /etc/apt/trusted.gpg.d/both.asc`)
  await converges('pkgrepo.absent', `name: ${line}, keyid: "${ours.fingerprint}"`)
  expect(['/etc/apt/keyrings/ours.asc', '/etc/apt/sources.list.d/ours.sources'].filter(existsSync)).toEqual([])
  for (const file of ['trusted.gpg', 'trusted.gpg.d/both.asc'])
    expect(sh(`${ours.gpg} --with-colons --show-keys /etc/apt/${file}`).match(/\w{40}(?=:$)/gm)).toEqual([
      other.fingerprint,
    ])
})

test('an entry is found within a stanza or a line that has others too', async () => {
  const { converges, holds } = packageHost()
  const targets = () =>
    sh(`apt-get indextargets --no-release-info --format '$(RELEASE)/$(COMPONENT)' 'Identifier: Packages' | sort -u`)
      .trim()
      .split('\n')
  useSources('# deb file:/tmp/unread old main contrib # ours\n')
  writeFiles('/etc/apt/sources.list.d', {
    'stock.sources': `# Stock\nTypes: deb deb-src\nURIs: file:/tmp/unread/\nSuites: one two\nComponents: main\n contrib\nSigned-By: /tmp/k.gpg\n`,
  })
  const entry = (words: string) => `name: deb file:/tmp/unread ${words}`
  await holds('pkgrepo.managed', `${entry('two contrib')}, file: /etc/apt/sources.list.d/more.list`)
  await converges('pkgrepo.absent', entry('two contrib'))
  await converges('pkgrepo.managed', `${entry('one main')}, disabled: true, refresh: false`)
  await converges('pkgrepo.managed', `${entry('two main extra')}, refresh: false`)
  await converges('pkgrepo.managed', `${entry('old main contrib')}, refresh: false`)
  await converges('pkgrepo.absent', entry('old main'))
  expect(targets()).toEqual(['old/contrib', 'one/contrib', 'two/extra', 'two/main'])
  expect(read('/etc/apt/sources.list')).toBe('deb file:/tmp/unread old contrib # ours\n')
})
