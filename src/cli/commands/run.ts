import { readValue } from '../../protocol/returns.ts'
import { callOptions, readCalls } from '../calls.ts'
import { ask, clientOptions, currentUser } from '../client.ts'
import { command, usageError } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import { inert } from '../output/inert.ts'
import { openOutput, outputOptions } from '../output/output.ts'
import { ignored, refused, saltAuthOptions, saltCommonOptions, saltProfilingOptions } from '../salt-options.ts'
import { flush, notice } from '../terminal.ts'

const run = command({
  name: 'run',
  words: 'RUNNER [ARG...]',
  summary: 'Call a runner on this master',
  options: {
    'no-parse': callOptions['no-parse'],
    'args-stdin': callOptions['args-stdin'],
    quiet: { group: 'Output:', type: 'boolean', describe: 'Print no result' },
    ...outputOptions,
    ...clientOptions,
    ...saltCommonOptions,
    ...saltAuthOptions('a'),
    ...saltProfilingOptions,
    timeout: ignored('string', 'a runner is followed to its end', 't'),
    async: ignored('boolean', 'a runner is followed to its end'),
    jid: refused('string', 'the master chooses job ids'),
  },
  examples: [
    ['muster run manage.down', 'List the minions that are down'],
    ['muster run jobs.lookup_jid 20260115102030057001 --out=json', "A job's returns, in Salt's shape"],
  ],
  async run(options, [fun = '', ...words]) {
    if (fun.includes(',')) throw usageError('give one runner at a time.', 'run')
    const output = await openOutput(options.quiet ? { ...options, out: 'quiet' } : options)
    let failed = false
    for (const call of await readCalls(fun, words, { ...options, 'args-separator': undefined, doc: undefined })) {
      for await (const reply of ask(options, { type: 'run', call, user: currentUser() })) {
        if (reply.type === 'notice') notice(reply.text)
        if (reply.type === 'output' && !options.quiet) output.write(inert(reply.text))
        await flush()
        if (reply.type !== 'value') continue
        failed = reply.retcode !== 0
        // `state.event` prints no return, since scripts read every line of its output as an event.
        if (fun !== 'state.event') output.show(readValue(reply.value), { failed })
      }
    }
    return failed ? EXIT.failed : EXIT.ok
  },
})

export const commands = [run]
