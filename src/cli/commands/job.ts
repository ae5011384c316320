import { MusterError } from '../../base/errors.ts'
import { formatMoment } from '../../base/moment.ts'
import { shellWord } from '../../base/shell-word.ts'
import { parseCount } from '../../protocol/amount.ts'
import { withLargeReturns } from '../../protocol/control/large-returns.ts'
import type { JobView } from '../../protocol/control/views.ts'
import { ask, askFor, clientOptions, currentUser } from '../client.ts'
import { command, readOption } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import { asyncOption, followJob, followOptions, startJob } from '../follow.ts'
import { JobReport, reportOptions } from '../job-report.ts'
import { inert, inertLine } from '../output/inert.ts'
import { openOutput, outputOptions } from '../output/output.ts'
import { table } from '../output/table.ts'
import { viewValue } from '../output/view-value.ts'
import { revisionLines } from '../revision-lines.ts'
import { formatCounts } from '../tally.ts'
import { flush, notice, writeError, writeOut } from '../terminal.ts'

const JID = '20260115102030057001'

const list = command({
  name: 'job list',
  words: '',
  summary: 'List recent jobs, newest first',
  options: {
    limit: { group: 'Output:', type: 'string', alias: 'n', describe: 'How many (50)' },
    ...outputOptions,
    ...clientOptions,
  },
  examples: [['muster job list -n 5', 'The last five jobs']],
  async run(options) {
    const limit = readOption(options, 'limit', (text, what) => parseCount(text, what, 1)) ?? 50
    const output = await openOutput(options)
    const jobs = (await askFor(options, { type: 'job-list', limit }, 'jobs')).flatMap((reply) => reply.jobs)
    const headings = ['JID', 'SUBMITTED (UTC)', 'USER', 'STATE', 'TARGET', 'FUNCTION', 'OUTCOMES']
    if (options.out === 'jsonl') for (const job of jobs) output.show(viewValue(job))
    else output.show(viewValue(jobs), { layout: (paint) => table(headings, jobs.map(row), paint) })
    if (jobs.length === limit && options.limit === undefined) notice(`these are the last ${limit}. For more, give -n.`)
    return EXIT.ok
  },
})

function row({ jid, submittedAtMs, user, origin, state, target, calls, counts }: JobView): string[] {
  const matched = target.expression.length > 30 ? `${target.expression.slice(0, 27)}...` : target.expression
  const functions = calls.map(({ fun }) => fun).join(',')
  return [
    jid,
    formatMoment(submittedAtMs),
    origin ? `${user}@${origin}` : user,
    state,
    matched,
    functions,
    formatCounts(counts),
  ]
}

const show = command({
  name: 'job show',
  words: 'JID',
  summary: 'Show every target of a job as it stands',
  options: { ...reportOptions, ...outputOptions, ...clientOptions },
  examples: [[`muster job show ${JID} --out=jsonl`, 'One line a target, with its outcome and reason']],
  async run(options, [jid = '']) {
    const output = await openOutput(options)
    let report: JobReport | undefined
    try {
      const replies = ask(options, { type: 'job-show', jid })
      for await (const reply of withLargeReturns((request) => ask(options, request), replies)) {
        if (reply.type === 'job') {
          const about = [heading(reply.job), ...revisionLines(reply.job.git, options.verbose === true)]
          for (const line of [...(output.outputter.strict ? [] : about), ...retryLines(reply.job)])
            writeError(`${inertLine(line)}\n`)
          report ??= new JobReport(reply.job, options, output)
        } else if (reply.type === 'targets') report?.update(reply.targets)
        else if (reply.type === 'notice') notice(reply.text)
        await flush()
      }
    } finally {
      report?.close(`job ${jid}, ${report.job.state}`)
    }
    if (!report) throw new MusterError('unavailable', `there is no job ${jid}. See: muster job list`)
    return EXIT.ok
  },
})

function heading({ calls, target, user, origin, issuer, submittedAtMs }: JobView): string {
  const line = calls.map(({ fun, words }) => [fun, ...words].map(shellWord).join(' ')).join(' , ')
  const site = target.site === null ? '' : ` in ${target.site}`
  const who = `${user} on ${origin ?? issuer}`
  return `${line} on ${target.type} ${shellWord(target.expression)}${site}, by ${who} at ${formatMoment(submittedAtMs)} UTC`
}

function retryLines({ retryOf, retries }: JobView): string[] {
  return [...(retryOf ? [`Retry of: ${retryOf}`] : []), ...(retries ? [`Retried by: ${retries.join(', ')}`] : [])]
}

const watch = command({
  name: 'job watch',
  words: 'JID',
  summary: 'Follow a job until it ends; Ctrl-C leaves it running',
  options: { ...followOptions, ...outputOptions, ...clientOptions },
  examples: [[`muster job watch ${JID} --stream`, 'Pick up a long job, with its output']],
  run: async (options, [jid = '']) =>
    followJob({ type: 'job-watch', jid, stream: options.stream === true }, options, await openOutput(options)),
})

const retry = command({
  name: 'job retry',
  words: 'JID',
  summary: 'Run a job again on the targets that are not ok',
  options: {
    'include-lost': {
      group: 'Job:',
      type: 'boolean',
      alias: 'lost',
      describe: 'Also lost ones, which may have run it',
    },
    again: { group: 'Job:', type: 'boolean', describe: 'Also those that another retry served or is serving' },
    ...asyncOption,
    ...followOptions,
    ...outputOptions,
    ...clientOptions,
  },
  examples: [[`muster job retry ${JID}`, 'Catch up the hosts that were offline or failed']],
  async run(options, [jid = '']) {
    const choices = { includeLost: options['include-lost'] === true, again: options.again === true }
    const request = {
      type: 'job-retry',
      jid,
      user: currentUser(),
      stream: options.stream === true,
      ...choices,
    } as const
    const detach = options.async === true
    return (detach ? startJob : followJob)({ ...request, detach }, options, await openOutput(options))
  },
})

function steering(action: 'cancel' | 'pause' | 'resume', summary: string) {
  return command({
    name: `job ${action}`,
    words: 'JID',
    summary,
    options: clientOptions,
    examples: [[`muster job ${action} ${JID}`, "The id is from the job's summary, or from 'muster job list'"]],
    async run(options, [jid = '']) {
      const replies = await askFor(options, { type: 'job-steer', jid, action, user: currentUser() }, 'notice')
      for (const { text } of replies) writeOut(`${inert(text)}\n`)
      return EXIT.ok
    },
  })
}

export const commands = [
  list,
  show,
  watch,
  retry,
  steering('cancel', 'Stop a job where it runs, and skip the rest'),
  steering('pause', 'Start a rollout on no more targets for now'),
  steering('resume', 'Go on with a paused rollout'),
]
