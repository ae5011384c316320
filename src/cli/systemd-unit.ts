// The agent's systemd unit: the same for the system packages and for `muster service install`.
import { MusterError } from '../base/errors.ts'

export const UNIT_NAME = 'muster.service'

/** Marks a unit that muster wrote, and so may overwrite. */
export const UNIT_HEADING = '# Written by muster. Make your changes with: systemctl edit muster'

/** Absolute paths. */
export interface Installation {
  node: string
  dist: string
  /** The `node_modules` that holds LevelDB. */
  modules: string
}

const COPY_NAME = 'muster-program'
const COPY = `/run/${COPY_NAME}`

export function systemdUnit({ node, dist, modules }: Installation, flags: string[] = []): string {
  if (/["'\\$]/.test(node)) {
    throw new MusterError('failed', `systemd cannot run ${node}: the path has a quote, a backslash or a dollar sign.`)
  }
  return `${UNIT_HEADING}
[Unit]
Description=muster agent
After=network.target
StartLimitIntervalSec=0

[Service]
# This also gives jobs their HOME.
User=root
# The agent loads its parts as it needs them. It runs from a copy, so that an upgrade cannot take them away.
RuntimeDirectory=${COPY_NAME}
ExecStartPre=${commandLine(['/bin/cp', '-RT', dist, `${COPY}/dist`])}
ExecStartPre=${commandLine(['/bin/ln', '-sfT', modules, `${COPY}/node_modules`])}
ExecStart=${commandLine([node, `${COPY}/dist/muster.js`, 'agent', ...flags])}
ExecReload=/bin/sh -c 'kill -HUP $MAINPID'
# "muster service restart" only asks the agent to end, and relies on this.
Restart=always
RestartSec=1
# What no restart cures: a wrong config, or a store that is too new or damaged.
RestartPreventExitStatus=64
# The agent ends its own jobs. Plain commands outlive it, as does what a job left running on purpose.
KillMode=process
OOMPolicy=continue
TasksMax=infinity
LimitNOFILE=65536

[Install]
WantedBy=multi-user.target
`
}

function commandLine(words: string[]): string {
  return words.map(unitWord).join(' ')
}

/** systemd reads C escapes within double quotes, and expands `%` and `$` everywhere. */
function unitWord(word: string): string {
  return /^[\w@+=:,./-]+$/.test(word) ? word : JSON.stringify(word).replace(/[%$]/g, '$&$&')
}
