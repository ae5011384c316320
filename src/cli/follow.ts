// Following a job from the command line, until it ends, the operator detaches or the agent goes away.

import { formatDuration } from '../base/duration.ts'
import { MusterError, messageOf } from '../base/errors.ts'
import { shellWord } from '../base/shell-word.ts'
import type { Request, RequestOf } from '../features/control.ts'
import { withLargeReturns } from '../protocol/control/large-returns.ts'
import { countOutcomes, isFinal } from '../protocol/outcome.ts'
import { toValue } from '../value/value.ts'
import { AgentGone, ask, askFor, type ClientOptions, currentUser, musterFor } from './client.ts'
import { EXIT } from './exit-status.ts'
import { JobReport, type ReportOptions, reportOptions } from './job-report.ts'
import { inertLine } from './output/inert.ts'
import type { Output, OutputOptions } from './output/output.ts'
import { nextStopSignal, type StopSignal } from './signals.ts'
import { formatCounts } from './tally.ts'
import { clearProgress, flush, isInteractive, notice, showProgress, writeError } from './terminal.ts'

export const asyncOption = {
  async: { group: 'Job:', type: 'boolean', describe: 'Print the job id, and do not wait' },
} as const

export const followOptions = {
  stream: { group: 'Output:', type: 'boolean', describe: "Print each line of the commands' output as it comes" },
  ...reportOptions,
} as const

type JobRequest = RequestOf<'exec' | 'job-retry' | 'job-watch'>

const PROGRESS_EVERY_MS = 200

/** After Ctrl-C, how long to wait for the id of a job that may have been submitted already. */
const JID_WAIT_MS = 3000

function nothingSent(request: JobRequest): MusterError {
  const cause = request.type === 'exec' ? 'No minions matched the target' : 'No target needs a retry'
  return new MusterError('unavailable', `${cause}. No command was sent, no jid was assigned.`)
}

function maybeSubmitted(options: ClientOptions): string {
  return `The job may have been submitted: check '${musterFor(options)} job list' before you run it again.`
}

function explained(error: unknown, request: JobRequest, options: ClientOptions): unknown {
  if (!(error instanceof AgentGone) || request.type === 'job-watch') return error
  return new MusterError('unavailable', `the agent went away. ${maybeSubmitted(options)}`)
}

/** `--async` */
export async function startJob(
  request: JobRequest,
  options: ClientOptions & OutputOptions,
  output: Output,
): Promise<number> {
  const [reply] = await askFor(options, request, 'job').catch((error) => {
    throw explained(error, request, options)
  })
  if (!reply) {
    output.write(output.outputter.end())
    throw nothingSent(request)
  }
  const { jid, retryOf } = reply.job
  output.writeAside(`Executed command with job ID: ${jid}\n`)
  if (output.outputter.strict || options['out-file'] !== undefined)
    output.show(toValue({ jid, ...(retryOf && { retry_of: retryOf }) }))
  return EXIT.ok
}

export async function followJob(
  request: JobRequest,
  options: ClientOptions & ReportOptions,
  output: Output,
): Promise<number> {
  const startedMs = performance.now()
  const elapsed = () => formatDuration(performance.now() - startedMs)
  const { report, signal, error } = await listen(request, options, output, elapsed)
  if (!report) {
    if (error) throw explained(error, request, options)
    output.write(output.outputter.end())
    if (!signal) throw nothingSent(request)
    if (request.type !== 'job-watch') notice(`interrupted before the agent answered. ${maybeSubmitted(options)}`)
    return EXIT[signal]
  }

  const { jid, rollout } = report.job
  // Pause first, since the rollout would move on while results are being printed.
  const paused = signal === 'SIGINT' && rollout !== null && request.type !== 'job-watch' && (await pause(jid, options))
  if (signal && isInteractive(process.stderr)) writeError('\r\x1b[K')
  report.close(request.type === 'job-watch' ? `job ${jid}` : `job ${jid}, ${elapsed()}`)
  if (error) notice(error instanceof AgentGone ? 'the agent went away. The job is on its disk.' : messageOf(error))
  if (signal) notice(paused ? 'the rollout is paused. What has started runs on.' : 'detached. The job goes on.')
  writeError(nextSteps(report, musterFor(options), { left: Boolean(signal || error), paused }))
  if (signal) return EXIT[signal]
  return report.allOk && !error ? EXIT.ok : EXIT.failed
}

interface Heard {
  report?: JobReport
  signal?: StopSignal
  error?: unknown
}

async function listen(
  request: JobRequest,
  options: ClientOptions & ReportOptions,
  output: Output,
  elapsed: () => string,
): Promise<Heard> {
  const heard: Heard = {}
  const detach = new AbortController()
  void nextStopSignal().then((signal) => {
    heard.signal = signal
    setTimeout(() => detach.abort(), heard.report?.targets.length ? 0 : JID_WAIT_MS)
  })
  const draw = () => showProgress(`${progressOf(heard.report)} (${elapsed()})`)
  const progress = isInteractive(process.stderr) ? setInterval(draw, PROGRESS_EVERY_MS) : undefined
  try {
    const askAgent = (each: Request) => ask(options, each, detach.signal)
    for await (const reply of withLargeReturns(askAgent, askAgent(request))) {
      if (reply.type === 'job') heard.report ??= new JobReport(reply.job, options, output)
      else if (reply.type === 'targets') heard.report?.update(reply.targets)
      else if (reply.type === 'output') heard.report?.stream(reply.id, reply.text)
      else if (reply.type === 'notice') notice(reply.text)
      if (heard.signal && reply.type === 'targets') break
      await flush()
    }
  } catch (error) {
    heard.error = error
  }
  clearInterval(progress)
  clearProgress()
  return { ...heard }
}

function progressOf(report: JobReport | undefined): string {
  if (!report) return 'waiting for the agent'
  const { targets } = report
  const done = targets.filter(({ outcome }) => isFinal(outcome)).length
  return `${done}/${report.job.targetCount} done: ${formatCounts(countOutcomes(targets))}`
}

async function pause(jid: string, options: ClientOptions): Promise<boolean> {
  try {
    await askFor(options, { type: 'job-steer', jid, action: 'pause', user: currentUser() }, 'notice')
    return true
  } catch (error) {
    notice(`the rollout was NOT paused: ${messageOf(error)}`)
    return false
  }
}

function nextSteps(report: JobReport, muster: string, { left, paused }: { left: boolean; paused: boolean }): string {
  const { targets, job } = report
  const silent = targets.find(({ outcome, site }) => (outcome === 'offline' || outcome === 'lost') && site !== null)
  const open = left || targets.some(({ outcome }) => !isFinal(outcome))
  const lost = targets.some(({ outcome }) => outcome === 'lost')
  const missed = targets.some(({ outcome }) => isFinal(outcome) && outcome !== 'ok' && outcome !== 'failed')
  const steps = [
    paused && `To go on:  ${muster} job resume ${job.jid}`,
    open && `To ${left ? 'watch:' : 'check:'}  ${muster} job ${left ? 'watch' : 'show'} ${job.jid}`,
    left && `To cancel: ${muster} job cancel ${job.jid}`,
    !left && missed && `To retry:  ${muster} job retry ${job.jid}`,
    !left && silent && `For why:   ${muster} why ${shellWord(silent.id)}`,
  ]
  const lines = [lost && 'A lost target may have run the job, and its word will replace this outcome.', ...steps]
  return lines.flatMap((line) => (line ? `${inertLine(line)}\n` : [])).join('')
}
