// Wraps the program's folder as a .deb, an .rpm or an archive, each with its own system's tool.
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import path from 'node:path'
import manifest from '../../package.json' with { type: 'json' }
import { FINISH_SIGNAL } from '../../src/cli/signals.ts'
import { UNIT_NAME } from '../../src/cli/systemd-unit.ts'
import type { Needs } from './needs.ts'
import { unitFor } from './program.ts'
import { ARCHITECTURES, type Runtime } from './runtime.ts'
import { runTool } from './tool.ts'

export interface Order {
  program: string
  /** An empty folder, on the same file system as the program. */
  scratch: string
  out: string
  release: string
  runtime: Runtime
  needs: Needs
}

/** Each gives the path of the file that it made. */
export const FORMATS = { deb, rpm, tar }

const HOME = '/usr/lib/muster'

/** To dpkg and rpm, a tilde marks what comes before a release. */
const VERSION = manifest.version.replaceAll('-', '~')

// These may run within a job of the agent that they replace, so none of them may stop it or wait for it.
const whenSystemdRuns = (...lines: string[]) => `if [ -d /run/systemd/system ]; then\n  ${lines.join('\n  ')}\nfi`
const RELOAD_AND_RESTART = whenSystemdRuns(
  'systemctl daemon-reload || true',
  `if systemctl --quiet is-active ${UNIT_NAME}; then /usr/bin/muster service restart -c /etc/muster || true; fi`,
)
const FIRST_STEPS = `if [ ! -e /etc/muster/muster.yaml ] && [ ! -e /var/lib/muster/key ]; then cat <<'END'
To join a fleet, write /etc/muster/muster.yaml, and then run: systemctl enable --now muster
  join: HOST:4507
  fleet_fingerprint: FINGERPRINT    # on a master: muster key --finger-fleet
Then accept this host's key on a master, or give it a token too. A first master needs only: roles: [master]
END
fi`
const AFTER_INSTALL = `${RELOAD_AND_RESTART}\n${FIRST_STEPS}`
const BEFORE_REMOVAL = `systemctl --quiet disable ${UNIT_NAME} 2>/dev/null || true
${whenSystemdRuns(`grep -q '/${UNIT_NAME}$' /proc/self/cgroup || systemctl stop ${UNIT_NAME} || true`)}`
// An agent that is removing itself ends after that job. With its unit gone, nothing starts it again.
const AFTER_REMOVAL = whenSystemdRuns(
  'systemctl daemon-reload || true',
  `systemctl kill --kill-who=main --signal=${FINISH_SIGNAL} ${UNIT_NAME} 2>/dev/null || true`,
)

function put(file: string, text: string, mode = 0o644): void {
  mkdirSync(path.dirname(file), { recursive: true })
  writeFileSync(file, text, { mode })
}

/** No package owns a config file or the data directory, so none can replace or remove them. */
function layOutSystem({ program, scratch }: Order, unitFolder: string): string {
  const root = path.join(scratch, 'root')
  for (const folder of ['usr/lib', 'usr/bin', 'etc/muster/muster.d'])
    mkdirSync(`${root}/${folder}`, { recursive: true })
  runTool('cp', ['-al', program, root + HOME])
  symlinkSync('../lib/muster/bin/muster', `${root}/usr/bin/muster`)
  put(`${root}${unitFolder}/${UNIT_NAME}`, unitFor(HOME))
  return root
}

function description({ runtime }: Order): string {
  return `The agent and the command line, with their own Node.js ${runtime.version}.`
}

function deb(order: Order): string {
  const { out, release, runtime, needs } = order
  const { deb: arch } = ARCHITECTURES[runtime.arch]
  const root = layOutSystem(order, '/lib/systemd/system')
  const control = `Package: muster
Version: ${VERSION}-${release}
Architecture: ${arch}
Maintainer: muster <root@localhost>
Installed-Size: ${Number.parseInt(runTool('du', ['-sk', root]), 10)}
Depends: libc6 (>= ${needs.glibc}), libstdc++6
Section: admin
Priority: optional
Description: ${manifest.description}
 ${description(order)}
`
  put(`${root}/DEBIAN/control`, control)
  const script = (name: string, action: string, body: string) =>
    put(`${root}/DEBIAN/${name}`, `#!/bin/sh\nset -e\n[ "$1" = ${action} ] || exit 0\n${body}\n`, 0o755)
  script('postinst', 'configure', AFTER_INSTALL)
  script('prerm', 'remove', BEFORE_REMOVAL)
  script('postrm', 'remove', AFTER_REMOVAL)
  const file = path.join(out, `muster_${VERSION}-${release}_${arch}.deb`)
  // Every dpkg reads gzip, which also packs Node.js ten times as fast as xz does.
  runTool('dpkg-deb', ['--root-owner-group', '-Zgzip', '-z6', '--build', root, file])
  return file
}

function rpm(order: Order): string {
  const { scratch, out, release, runtime } = order
  const { rpm: arch } = ARCHITECTURES[runtime.arch]
  const root = layOutSystem(order, '/usr/lib/systemd/system')
  const spec = `Name: muster
Version: ${VERSION}
Release: ${release}
Summary: ${manifest.description}
License: Unspecified
AutoProv: no
%global __requires_exclude ^/usr/bin/env$
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio

%description
${description(order)}

%install
cp -al "%{staged}/." "%{buildroot}"

%files
%defattr(-,root,root,-)
${HOME}
/usr/bin/muster
/usr/lib/systemd/system/${UNIT_NAME}
%dir /etc/muster
%dir /etc/muster/muster.d

%posttrans
${AFTER_INSTALL}

%preun
[ "$1" = 0 ] || exit 0
${BEFORE_REMOVAL}

%postun
[ "$1" = 0 ] || exit 0
${AFTER_REMOVAL}
`
  put(`${scratch}/muster.spec`, spec)
  const name = `muster-${VERSION}-${release}.${arch}.rpm`
  const macros = { _topdir: scratch, _rpmdir: scratch, _rpmfilename: name, _buildhost: 'localhost', staged: root }
  const defines = Object.entries(macros).flatMap(([macro, value]) => ['--define', `${macro} ${value}`])
  runTool('rpmbuild', ['-bb', '--target', arch, ...defines, `${scratch}/muster.spec`])
  runTool('mv', [path.join(scratch, name), out])
  return path.join(out, name)
}

function tar({ program, scratch, out, runtime }: Order): string {
  runTool('cp', ['-al', program, `${scratch}/muster`])
  put(`${scratch}/muster/${UNIT_NAME}`, unitFor('/opt/muster'))
  const file = path.join(out, `muster-${manifest.version}-linux-${runtime.arch}.tar.gz`)
  runTool('tar', ['--owner=0', '--group=0', '--numeric-owner', '--sort=name', '-czf', file, '-C', scratch, 'muster'])
  return file
}
