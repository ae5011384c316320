import { setTimeout as sleep } from 'node:timers/promises'
import { split } from 'shlex'
import { formatDuration } from '../../../src/base/duration.ts'
import { messageOf } from '../../../src/base/errors.ts'
import { plural } from '../../../src/base/plural.ts'
import { formatCounts } from '../../../src/cli/tally.ts'
import { countOutcomes } from '../../../src/protocol/outcome.ts'
import { expectCommand, expectJob, expectLinks } from './expectations.ts'
import { inflict } from './faults.ts'
import { peakOf } from './promises.ts'
import type { Scenario, Step, StepOf } from './schema.ts'
import { type Level, Stage } from './stage.ts'
import { Timeline } from './timeline.ts'
import { TrackedJob, Tracker } from './tracker.ts'
import { judge } from './verdict.ts'

export interface RunOptions {
  level: Level
  print(line: string): void
  /** A directory for the agents' logs and the ledger. */
  keepIn?: string
}

interface Play {
  stage: Stage
  tracker: Tracker
  timeline: Timeline
}

const FAULTS_SHOWN_MAX = 20

/** Prints a timeline and a verdict, and gives what went wrong: nothing, if the scenario passed. */
export async function runScenario(scenario: Scenario, { level, print, keepIn }: RunOptions): Promise<string[]> {
  print(`${scenario.name} (${level})`)
  const timeline = new Timeline(print)
  const tracker = new Tracker((job, news) => timeline.news(job, news))
  const stage = await Stage.open(scenario.hosts, level)
  const faults: string[] = []
  try {
    await stage.start(scenario.timeline.flatMap(({ step }) => (step.verb === 'fill' ? step.subject : [])))
    timeline.tell(`${plural(stage.ids.length, 'minion')} linked`)
    faults.push(...(await playTimeline(scenario, { stage, tracker, timeline })))
    timeline.tell('end every fault, and let every job settle')
    faults.push(...(await judge(stage, tracker)))
    for (const job of tracker.jobs.values()) timeline.tell(summaryOf(job, stage))
  } catch (error) {
    faults.push(messageOf(error))
  } finally {
    await tracker.stop()
    await stage.close(keepIn)
  }
  printVerdict(scenario.name, faults, print)
  return faults
}

export function printVerdict(name: string, faults: string[], print: (line: string) => void): void {
  print(`${faults.length > 0 ? 'FAIL' : 'PASS'}  ${name}`)
  for (const fault of faults.slice(0, FAULTS_SHOWN_MAX)) print(`  ${fault}`)
  if (faults.length > FAULTS_SHOWN_MAX) print(`  and ${faults.length - FAULTS_SHOWN_MAX} more`)
}

/** Stops at the first step that fails, since the later ones build on it. */
async function playTimeline({ file, timeline }: Scenario, play: Play): Promise<string[]> {
  for (const { step, line, text } of timeline) {
    if (step.verb === 'wait') play.timeline.tell(`wait: ${formatDuration(step.subject)}`)
    else if (step.verb !== 'expect' && step.verb !== 'links') play.timeline.tell(text)
    try {
      await perform(step, play)
    } catch (error) {
      return [`${file}, line ${line}: ${messageOf(error)}`]
    }
  }
  return []
}

async function perform(step: Step, play: Play): Promise<void> {
  const { stage, tracker, timeline } = play
  switch (step.verb) {
    case 'job':
      return submit(step, play)
    case 'release':
      return stage.ledger.release(step.subject)
    case 'wait':
      return sleep(step.subject)
    case 'expect':
      return expectJob(step, stage, tracker)
    case 'links':
      await expectLinks(step, stage)
      return timeline.tell(`  ${step.subject} has made ${plural(step.made, 'link')}`)
    case 'muster':
      return timeline.quote(await expectCommand(step, stage, tracker))
    default:
      return inflict(step, stage)
  }
}

async function submit({ subject, target, options, run, hold, on }: StepOf<'job'>, play: Play): Promise<void> {
  const { stage, tracker } = play
  const master = on ? stage.member(on) : stage.founder
  const submittedAtMs = performance.now()
  const command = stage.ledger.command(subject, run, hold)
  const jid = await master.host.submit('exec', ...split(options), target, 'cmd.run', command)
  tracker.follow(new TrackedJob(subject, jid, master, submittedAtMs))
}

function summaryOf({ name, targets, view }: TrackedJob, { ledger }: Stage): string {
  const all = [...targets.values()]
  const runs = ledger.runs(name)
  const ran = `${plural(runs.length, 'run')} on ${plural(new Set(runs.map(({ id }) => id)).size, 'host')}`
  const peak = view?.rollout ? `, at most ${peakOf(runs, all)} at once` : ''
  return `${name}: ${plural(all.length, 'outcome')} (${formatCounts(countOutcomes(all))}); ${ran}${peak}`
}
