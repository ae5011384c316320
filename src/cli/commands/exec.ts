import { MusterError } from '../../base/errors.ts'
import type { Target } from '../../protocol/job.ts'
import { callOptions, readCalls } from '../calls.ts'
import { askFor, type ClientOptions, clientOptions, currentUser } from '../client.ts'
import { command, usageError } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import { asyncOption, followJob, followOptions, startJob } from '../follow.ts'
import { type Output, openOutput, outputOptions } from '../output/output.ts'
import { ignored, NO_METADATA, refused, saltAuthOptions, saltCommonOptions, saltJobOptions } from '../salt-options.ts'
import { readSubmission, readTarget, submissionOptions, targetOptions } from '../submission.ts'

export const exec = command({
  name: 'exec',
  words: 'TARGET FUNCTION [ARG...]',
  checksWords: true,
  summary: 'Run a function on the minions that match a target',
  details:
    "The word 'exec' is needed only where the target is named like a command. An ARG may be KEY=VALUE.\n" +
    'Exit status: 0 if every target is ok, 1 if any is not, 2 if nothing was sent, 64 for wrong usage.',
  options: {
    ...targetOptions,
    'preview-target': { group: targetOptions.list.group, type: 'boolean', describe: 'List the matches; run nothing' },
    ...submissionOptions,
    ...asyncOption,
    ...callOptions,
    ...followOptions,
    ...outputOptions,
    ...clientOptions,
    ...saltCommonOptions,
    ...saltAuthOptions('a'),
    ...saltJobOptions,
    progress: ignored('boolean', 'a terminal always shows progress', 'p'),
    return_config: refused('string', "a returner's settings come only from the master's config"),
    return_kwargs: refused('string', "a returner's settings come only from the master's config"),
    metadata: ignored('string', NO_METADATA),
    'config-dump': refused('boolean', "see the settings with 'muster call --local config.items'"),
  },
  examples: [
    ["muster '*' test.ping", 'Ask every minion to answer'],
    ["muster -G os:Debian cmd.run 'uname -r' --out=grouped", 'Find the odd host'],
    ["muster 'web*' -b 10% --canary 1 --max-fail 2 cmd.run ./deploy cwd=/srv", 'Roll out a change'],
    ["muster db1 --stream cmd.run 'apt-get -y upgrade'", 'See output as it comes'],
    ['muster web1 test.ping,cmd.run , uptime', 'Call two functions in one job'],
  ],
  async run(options, words) {
    const [expression, fun, ...rest] = options.doc ? docWords(words) : words
    if (expression === undefined) throw usageError('TARGET and FUNCTION are missing.', 'exec')
    const target = readTarget(expression, options)
    if (options['preview-target']) return preview(target, options, await openOutput(options))
    if (fun === undefined) throw usageError(`FUNCTION is missing after the target '${expression}'.`, 'exec')

    const submission = readSubmission(target, await readCalls(fun, rest, options), options)
    const request = { type: 'exec', submission, user: currentUser(), stream: options.stream === true } as const
    const detach = options.async === true
    return (detach ? startJob : followJob)({ ...request, detach }, options, await openOutput(options, fun))
  },
})

export const commands = [exec]

/** Salt's forms: `-d`, `-d NAME` and `-d TARGET NAME`. */
function docWords(words: string[]): string[] {
  const [target = '*', ...names] = words.length > 1 ? words : ['*', ...words]
  return [target, 'sys.doc', ...names]
}

async function preview(target: Target, options: ClientOptions, output: Output): Promise<number> {
  const ids = (await askFor(options, { type: 'preview', target }, 'matches')).flatMap((reply) => reply.ids)
  output.show(ids.sort())
  if (ids.length === 0) throw new MusterError('unavailable', 'no minions matched the target.')
  return EXIT.ok
}
