import { resolve } from 'node:path'
import { resolveConfigDir } from '../../config/directories.ts'
import type { Call } from '../../protocol/job.ts'
import { readValue } from '../../protocol/returns.ts'
import type { Value } from '../../value/value.ts'
import { callOptions, readCalls } from '../calls.ts'
import { askForOne, type ClientOptions, clientOptions, currentUser } from '../client.ts'
import { command, usageError } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import { openOutput, outputOptions } from '../output/output.ts'
import {
  ignored,
  NO_METADATA,
  refused,
  saltCommonOptions,
  saltJobOptions,
  saltProfilingOptions,
} from '../salt-options.ts'
import { nextStopSignal, type StopSignal } from '../signals.ts'
import { notice } from '../terminal.ts'

const flag = { group: 'Call:', type: 'boolean' } as const

const LOCAL_OPTIONS = ['id', 'file-root', 'pillar-root'] as const

type LocalOptions = Record<(typeof LOCAL_OPTIONS)[number], string | undefined>

const call = command({
  name: 'call',
  words: 'FUNCTION [ARG...]',
  checksWords: true,
  summary: 'Run a function on this host',
  options: {
    local: { ...flag, describe: 'Run it in this process, with no agent' },
    id: { ...flag, type: 'string', describe: "With --local, this host's id" },
    'file-root': { ...flag, type: 'string', describe: 'With --local, the directory of the state tree' },
    'pillar-root': { ...flag, type: 'string', describe: 'With --local, the directory of the pillar' },
    grains: { ...flag, alias: 'g', describe: "Show this host's grains" },
    'retcode-passthrough': { ...flag, describe: "Exit with the function's own status" },
    ...callOptions,
    ...outputOptions,
    ...clientOptions,
    ...saltCommonOptions,
    ...saltJobOptions,
    ...saltProfilingOptions,
    timeout: ignored('string', 'to limit a command, give it timeout=SECONDS', 't'),
    master: refused('string', 'the agent chooses among its --join addresses'),
    'module-dirs': ignored('string', 'muster loads no Python modules', 'm'),
    'states-dir': ignored('string', 'muster loads no Python modules'),
    return: ignored('string', 'returners run on the masters, and a call is not reported to them'),
    metadata: ignored('boolean', NO_METADATA),
    'set-metadata': ignored('string', NO_METADATA),
    'refresh-grains-cache': ignored('boolean', 'grains are not cached on disk'),
    'no-return-event': ignored('boolean', 'a call is not reported to the master'),
  },
  examples: [
    ['muster call --local grains.get os', 'Read a grain, with no agent'],
    ["muster call saltutil.cmd 'db*' test.ping", "Run a job from a minion, under the master's peer rules"],
  ],
  async run(options, words) {
    const implied = options.doc ? ['sys.doc'] : options.grains ? ['grains.items'] : []
    const [fun, ...rest] = [...implied, ...words]
    if (fun === undefined) throw usageError('FUNCTION is missing.', 'call')
    const needsLocal = LOCAL_OPTIONS.find((name) => options[name] !== undefined)
    if (needsLocal && !options.local) throw usageError(`--${needsLocal} needs --local.`, 'call')
    const calls = await readCalls(fun, rest, options)
    const output = await openOutput(options, fun)
    const { value, retcode, signal } = await (options.local ? here(calls, options) : onAgent(calls, options))
    output.show(new Map([['local', value]]), { failed: retcode !== 0 })
    if (signal) return EXIT[signal]
    if (retcode === 0) return EXIT.ok
    return (options['retcode-passthrough'] && retcode & 0xff) || EXIT.failed
  },
})

export const commands = [call]

interface Result {
  value: Value
  retcode: number
  signal?: StopSignal
}

async function onAgent(calls: Call[], options: ClientOptions): Promise<Result> {
  const { value, retcode } = await askForOne(options, { type: 'call', calls, user: currentUser() }, 'value')
  return { value: readValue(value), retcode }
}

async function here(calls: Call[], options: ClientOptions & LocalOptions): Promise<Result> {
  const { loadSettings } = await import('../../features/settings.ts')
  const { callLocally } = await import('../local-call.ts')
  const { settings, warnings } = loadSettings(resolveConfigDir(options['config-dir']), {
    id: options.id,
    data_dir: options['data-dir'],
    log_level: options['log-level'] ?? 'warning',
  })
  if (settings.logLevel !== 'silent' && settings.logLevel !== 'error') for (const text of warnings) notice(text)
  const onlyBase = (root: string | undefined) => (root === undefined ? undefined : new Map([['base', [resolve(root)]]]))
  settings.fileRoots = onlyBase(options['file-root']) ?? settings.fileRoots
  settings.states.pillarRoots = onlyBase(options['pillar-root']) ?? settings.states.pillarRoots
  // Commands run in their own process group, which a terminal's Ctrl-C does not reach.
  const stop = new AbortController()
  void nextStopSignal().then((signal) => stop.abort(signal))
  const { value, retcode, failure } = await callLocally(settings, calls, stop.signal)
  return { value, retcode: retcode || Number(failure !== null), signal: stop.signal.reason }
}
