import { on } from 'node:events'
import { onBrokenInvariant } from '../../base/assert.ts'
import { MusterError } from '../../base/errors.ts'
import { resolveConfigDir } from '../../config/directories.ts'
import type { Settings } from '../../config/settings.ts'
import type { Logger } from '../../logging/logger.ts'
import type { Load } from '../../node/reloader.ts'
import { clientOptions } from '../client.ts'
import { command, usageError } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import { FINISH_SIGNAL, nextStopSignal } from '../signals.ts'

const role = { group: 'Roles (a minion by default):', type: 'boolean' } as const
const fleet = { group: 'Fleet:', type: 'string' } as const
const api = { group: 'REST API, on a master:', type: 'string' } as const

const agent = command({
  name: 'agent',
  words: '',
  summary: 'Run a master, a relay or a minion',
  details:
    'It logs to stderr, reloads its config on SIGHUP, and stops on SIGTERM or Ctrl-C.\nEvery option is also a key of muster.yaml.',
  options: {
    master: { ...role, describe: 'Issue jobs and enrol hosts; with no --join, found a fleet' },
    relay: { ...role, alias: 'syndic', describe: 'Pass jobs down and results up' },
    minion: { ...role, describe: 'Also execute jobs, on a master or a relay' },
    join: { ...fleet, array: true, describe: 'Masters or relays to dial: HOST:PORT,...' },
    token: { ...fleet, describe: "From 'muster key token'; needed only at the first start" },
    'fleet-fingerprint': { ...fleet, describe: "Join no other fleet; from 'muster key --finger-fleet'" },
    id: { ...fleet, describe: "This host's id (its name)" },
    site: { ...fleet, describe: 'Its site, unless the token names one' },
    listen: { ...fleet, describe: 'Where a master or a relay listens (0.0.0.0:4507)' },
    advertise: { ...fleet, array: true, describe: 'Where other masters can dial this one: HOST:PORT,...' },
    'direct-returns': { ...fleet, type: 'boolean', describe: 'Send results straight to a master' },
    api: { ...api, describe: 'Serve it, and the dashboard, on HOST:PORT' },
    'api-cert': { ...api, describe: 'A certificate for TLS, as PEM' },
    'api-key': { ...api, describe: "The certificate's key" },
    'api-plain-http': { ...api, type: 'boolean', describe: 'Serve it without TLS, even off loopback' },
    metrics: { group: 'Monitoring:', type: 'string', describe: 'Serve /metrics, /healthz and /readyz on HOST:PORT' },
    'log-file': { group: 'Log:', type: 'string', describe: 'Log to this file as well' },
    'log-file-level': { ...clientOptions['log-level'], group: 'Log:', alias: [], describe: "The file's level" },
    'log-format': { group: 'Log:', type: 'string', describe: 'json or text (json)' },
    ...clientOptions,
  },
  examples: [
    ['muster agent --master', 'Found a fleet'],
    ['muster agent --relay --site east --join master1:4507 --token TOKEN', "Start a site's relay"],
    ['muster agent --join east-1:4507,east-2:4507 --token TOKEN', 'Start a minion with two ways in'],
  ],
  async run(options) {
    // Hide the token, or any local user could read it from `ps` while the agent runs, and enrol a host with it.
    const words = [process.argv0, ...process.execArgv, ...process.argv.slice(1)]
    if (options.token) process.title = words.join(' ').replaceAll(options.token, '...')
    const { loadSettings } = await import('../../features/settings.ts')
    const { createLogger } = await import('../../logging/logger.ts')
    const roles = (['master', 'relay', 'minion'] as const).filter((name) => options[name])
    const flags = {
      roles: roles.length > 0 ? roles : undefined,
      join: options.join?.map(String),
      advertise: options.advertise?.map(String),
      token: options.token,
      fleet_fingerprint: options['fleet-fingerprint'],
      id: options.id,
      site: options.site,
      listen: options.listen,
      direct_returns: options['direct-returns'],
      api: options.api,
      api_cert: options['api-cert'],
      api_key: options['api-key'],
      api_plain_http: options['api-plain-http'],
      metrics: options.metrics,
      data_dir: options['data-dir'],
      log_level: options['log-level'],
      log_file: options['log-file'],
      log_level_logfile: options['log-file-level'],
      log_format: options['log-format'],
    }
    const load = () => loadSettings(resolveConfigDir(options['config-dir']), flags)
    const { settings, warnings } = load()
    if (settings.join.length === 0 && !settings.roles.includes('master')) {
      throw usageError(`a ${settings.roles[0]} needs --join HOST:PORT. To found a fleet, give --master.`, 'agent')
    }
    if (settings.join.length === 0 && settings.token !== null) {
      throw usageError('a token needs --join HOST:PORT. To found a new fleet, give no token.', 'agent')
    }
    const log = createLogger(settings.logLevel, settings.logs)
    for (const warning of warnings) log.warn({}, warning)
    return runUntilStopped(settings, log, load)
  },
})

export const commands = [agent]

async function runUntilStopped(settings: Settings, log: Logger, load: Load): Promise<number> {
  // Listen first, so that a signal during the start is not lost.
  const stopSignal = nextStopSignal('SIGHUP')
  const reloadSignals = on(process, 'SIGHUP')
  const finishSignal = new Promise((resolve) => process.on(FINISH_SIGNAL, resolve))
  // An orderly stop would write and send what is now known to be wrong. The store is made to survive a kill.
  onBrokenInvariant(({ invariant, stack }) => {
    log.error({ invariant, stack }, 'stopping at once, as an invariant is broken. This is a bug in muster')
    process.exit(EXIT.failed)
  })
  const { tuneV8 } = await import('../../node/v8-settings.ts')
  tuneV8(settings)
  const { startAgent } = await import('../../node/agent.ts')
  const { Reloader } = await import('../../node/reloader.ts')
  const running = await startAgent(settings, log)
  void new Reloader(running.node, settings, log, load).follow(reloadSignals)
  const finished = finishSignal.then(async () => {
    log.info({}, 'the agent will stop as soon as it runs no job')
    await running.idle()
    return FINISH_SIGNAL
  })
  const cause = await Promise.race([stopSignal, finished, running.failed])
  if (!(cause instanceof MusterError)) log.info({ signal: cause }, 'stopping')
  await running.stop()
  if (cause instanceof MusterError) throw cause
  return EXIT.ok
}
