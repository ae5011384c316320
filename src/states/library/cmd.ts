import { basename } from 'node:path'
import type { Arguments } from '../../functions/declare.ts'
import { anything, flag, oneOf, text, withHelp } from '../../functions/params.ts'
import { commandLine, commandParams } from '../../modules/shared/command.ts'
import { splitWords } from '../../os/processes/command-line.ts'
import { loadJson } from '../../value/json.ts'
import { str } from '../../value/python-text.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, isDict, type Value } from '../../value/value.ts'
import { declareState, type StateContext } from '../declare.ts'
import { delegated, type Plan, unchanged, unforeseen } from '../plan.ts'
import { outcome, type StateResult } from '../result.ts'
import { sourceContent, sourceParams, withPrivateCopy } from './file/source.ts'

const sharedParams = {
  name: text(),
  ...commandParams,
  stateful: withHelp(anything().default(false), 'The command says whether it changed anything: changed=yes.'),
}
const lineParams = { template: oneOf('jinja').optional(), redirect_stderr: flag().default(false) }
const runParams = { ...sharedParams, ...lineParams }
const scriptParams = { ...sharedParams, ...sourceParams, args: commandLine().optional() }
const unsupported =
  'root password ignore_timeout encoded_cmd windows_codepage with_communicate=True stdout stderr pillarenv pillar_override'
const ignored = 'log_callback'

/** `stateful: [{test_name: COMMAND}]` names a command that is safe in a test run. */
function testCommand(stateful: Value): string | undefined {
  const named = [stateful].flat().find(isDict)?.get('test_name')
  return named ? str(named) : undefined
}

async function execute(fun: string, args: Value[], name: string, stateful: Value, context: StateContext) {
  const { session, chunk } = context
  // A script has been rendered by now.
  const params = fun === 'cmd.script' ? commandParams : { ...commandParams, ...lineParams }
  const options: Dict = new Map([...chunk.args].filter(([key]) => Object.hasOwn(params, key)))
  const isQuiet = options.get('output_loglevel') === 'quiet'
  const spool = isTruthy(stateful) ? undefined : session.host.spool
  const { value, failure } = await session.invoke(fun, args, options, isQuiet ? undefined : session.host.output, spool)
  const changes: Dict = isDict(value) ? value : new Map()
  const result = outcome(failure === null, `Command "${name}" run`, changes)
  return isTruthy(stateful) ? readStateful(result) : result
}

/** A stateful command says what it did: as a JSON object, or as `key=value` words on its last line. */
function readStateful({ result, comment, changes }: StateResult): StateResult {
  const stdout = str(changes.get('stdout') ?? '')
  if (stdout === '') return outcome(result, comment, result ? {} : changes)
  const lines = stdout.split('\n')
  const isJson = stdout.trimStart().startsWith('{')
  const said = isJson ? loadJson(stdout, "the command's output") : readPairs(lines.pop() ?? '')
  if (!isDict(said))
    return outcome(false, 'A stateful command must print a JSON object, or end with key=value words', changes)
  const hasChanged = /^(true|yes|1)$/i.test(str(said.get('changed') ?? 'no'))
  const all = new Map<Value, Value>([...changes, ['stdout', isJson ? '' : lines.join('\n')], ...said])
  all.delete('comment')
  return outcome(result, str(said.get('comment') ?? ''), hasChanged || !result ? all : {})
}

function readPairs(line: string): Dict | null {
  const pairs = splitWords(line).map((word) => /^([^=]+)=(.*)$/s.exec(word))
  return pairs.every((pair) => pair !== null) ? new Map(pairs.map(([, key = '', value = '']) => [key, value])) : null
}

/** `start` runs the state's own command, or the one that it names for a test run. */
function planExecution(name: string, stateful: Value, start: (command: string) => Promise<StateResult>): Plan {
  const harmless = testCommand(stateful)
  if (harmless === undefined) return unforeseen(`Command "${name}" would have been executed`, () => start(name))
  const preview = async () => {
    const stated = await start(harmless)
    return stated.result && stated.changes.size > 0 ? { ...stated, result: null } : stated
  }
  return delegated(preview, () => start(name))
}

const planCommand = ({ name, stateful }: Arguments<typeof runParams>, context: StateContext) =>
  planExecution(name, stateful, (command) => execute('cmd.run_all', [command], command, stateful, context))

const planScript = (args: Arguments<typeof scriptParams>, context: StateContext) =>
  planExecution(args.name, args.stateful, async (command) => {
    // Where `source` is given the name is only a label, but what follows its first word still counts as arguments.
    const [, first = '', words = ''] = /^(\S+)\s*(.*)$/s.exec(command) ?? []
    const source = args.source ?? [first]
    const content = await sourceContent({ ...args, source }, context)
    return withPrivateCopy(content, basename(str(source[0] ?? 'script')), undefined, (path) =>
      execute('cmd.script', [path, args.args ?? words], command, args.stateful, context),
    )
  })

export const run = declareState({
  name: 'cmd.run',
  help: 'Run a command in a shell.',
  params: runParams,
  unsupported,
  ignored,
  plan: planCommand,
  react: planCommand,
})

export const wait = declareState({
  ...run,
  name: 'cmd.wait',
  help: 'Run a command only when a state that it watches has changed.',
  plan: () => unchanged(),
})

export const watch = declareState({ ...wait, name: 'cmd.watch', help: 'The same as cmd.wait.' })

export const script = declareState({
  name: 'cmd.script',
  help: 'Fetch a script and run it.',
  params: scriptParams,
  unsupported: `${unsupported} pillar retcode`,
  ignored,
  plan: planScript,
  react: planScript,
})

export const waitScript = declareState({
  ...script,
  name: 'cmd.wait_script',
  help: 'Fetch and run a script only when a state that it watches has changed.',
  plan: () => unchanged(),
})
