import { spawnSync } from 'node:child_process'
import { lstatSync, readFileSync, realpathSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import path from 'node:path'
import { codeOf, MusterError, messageOf } from '../../base/errors.ts'
import { resolveConfigDir } from '../../config/directories.ts'
import { runsSystemd } from '../../os/systemd.ts'
import { directoryOptions } from '../client.ts'
import { command } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import { FINISH_SIGNAL } from '../signals.ts'
import { type Installation, systemdUnit, UNIT_HEADING, UNIT_NAME } from '../systemd-unit.ts'
import { notice, writeOut } from '../terminal.ts'

const UNIT_FILE = `/etc/systemd/system/${UNIT_NAME}`

const install = command({
  name: 'service install',
  words: '',
  summary: 'Write a systemd unit that runs this muster, with this Node.js',
  details: `It writes ${UNIT_FILE}, and starts nothing. The .deb and the .rpm have their own unit.`,
  options: {
    print: { group: 'Unit:', type: 'boolean', describe: 'Print it, and write nothing' },
    ...directoryOptions,
  },
  examples: [['muster service install && systemctl enable --now muster', 'Run the agent from now on']],
  async run(options) {
    const { 'config-dir': configDir = process.env.MUSTER_DIR, 'data-dir': dataDir } = options
    const unit = systemdUnit(thisInstallation(), [
      ...(configDir ? ['--config-dir', path.resolve(configDir)] : []),
      ...(dataDir ? ['--data-dir', path.resolve(dataDir)] : []),
    ])
    if (options.print) {
      writeOut(unit)
      return EXIT.ok
    }
    writeUnit(unit)
    if (runsSystemd()) systemctl('daemon-reload')
    const configFile = path.resolve(configDir || '/etc/muster', 'muster.yaml')
    writeOut(`Wrote ${UNIT_FILE}. Put this host's settings in ${configFile}, then: systemctl enable --now muster\n`)
    return EXIT.ok
  },
})

const restart = command({
  name: 'service restart',
  words: '',
  summary: 'Restart the systemd service as soon as it runs no job',
  details: 'It returns at once, so a job can use it. If the config is wrong, it says so and restarts nothing.',
  options: { 'config-dir': directoryOptions['config-dir'] },
  examples: [['npm install -g ./muster.tgz && muster service restart', 'Upgrade, also from within a job']],
  async run(options) {
    const pid = runsSystemd() ? systemctl('show', '--value', '--property=MainPID', UNIT_NAME) : '0'
    if (pid === '0') {
      notice(`${UNIT_NAME} is not running, so there is nothing to restart.`)
      return EXIT.ok
    }
    const { loadSettings } = await import('../../features/settings.ts')
    loadSettings(resolveConfigDir(options['config-dir']))
    systemctl('kill', '--kill-who=main', `--signal=${FINISH_SIGNAL}`, UNIT_NAME)
    writeOut('The agent restarts as soon as it runs no job.\n')
    return EXIT.ok
  },
})

export const commands = [install, restart]

function thisInstallation(): Installation {
  const bin = realpathSync(process.argv[1] ?? '')
  const level = createRequire(bin).resolve('level')
  return { node: process.execPath, dist: path.dirname(bin), modules: path.resolve(level, '../..') }
}

function writeUnit(unit: string): void {
  try {
    const existing = lstatSync(UNIT_FILE, { throwIfNoEntry: false })
    if (existing && !(existing.isFile() && readFileSync(UNIT_FILE, 'utf8').startsWith(UNIT_HEADING))) {
      throw new Error("one that is not muster's is there. Move it away, or if it is masked: systemctl unmask muster")
    }
    writeFileSync(UNIT_FILE, unit, { mode: 0o644 })
  } catch (error) {
    const causes: Record<string, string> = {
      EACCES: 'permission denied. Run this as root, or give --print',
      ENOENT: "this host has no systemd. Have its own service manager run 'muster agent'",
    }
    throw new MusterError('failed', `cannot write ${UNIT_FILE}: ${causes[codeOf(error) ?? ''] ?? messageOf(error)}.`)
  }
}

function systemctl(...args: string[]): string {
  const { status, stdout, stderr, error } = spawnSync('systemctl', args, { encoding: 'utf8' })
  if (status === 0) return stdout.trim()
  throw new MusterError('failed', `systemctl ${args[0]} failed: ${error ? messageOf(error) : stderr.trim()}`)
}
