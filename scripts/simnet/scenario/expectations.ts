// The steps that look and change nothing. Each throws an `Unmet` that says what it saw instead.
import { setTimeout as sleep } from 'node:timers/promises'
import { split } from 'shlex'
import { formatDuration } from '../../../src/base/duration.ts'
import { globToRegExp } from '../../../src/base/glob.ts'
import { plural } from '../../../src/base/plural.ts'
import { JOB_REFERENCE } from './load.ts'
import { outputOf } from './promises.ts'
import type { StepOf } from './schema.ts'
import type { Stage } from './stage.ts'
import type { Tracker } from './tracker.ts'

export class Unmet extends Error {}

const LOOK_EVERY_MS = 50
const COMMAND_EVERY_MS = 300

/** Looks until `objection` has none. */
export async function eventually(
  objection: () => string | undefined | Promise<string | undefined>,
  withinMs: number,
  everyMs = LOOK_EVERY_MS,
): Promise<void> {
  for (const endMs = performance.now() + withinMs; ; await sleep(everyMs)) {
    const text = await objection()
    if (text === undefined) return
    if (performance.now() >= endMs) throw new Unmet(withinMs > 0 ? `after ${formatDuration(withinMs)}, ${text}` : text)
  }
}

export function expectJob(step: StepOf<'expect'>, stage: Stage, tracker: Tracker): Promise<void> {
  const { targets } = tracker.job(step.subject)
  function* each<T>(wanted: Record<string, T>): Iterable<[string, T]> {
    for (const [glob, value] of Object.entries(wanted)) {
      const pattern = globToRegExp(glob)
      for (const id of stage.ids) if (pattern.test(id)) yield [id, value]
    }
  }
  const told = (id: string): string => {
    const { outcome = 'no target', reason = null } = targets.get(id) ?? {}
    return `${id} is ${outcome}${reason ? ` (${reason})` : ''}`
  }
  function* objections(): Iterable<string> {
    const runs = stage.ledger.runs(step.subject)
    const ended = runs.filter(({ end }) => end).length
    if (runs.length < step.started) yield `${plural(runs.length, 'run')} started, not ${step.started}`
    if (ended < step.ended) yield `${plural(ended, 'run')} ended, not ${step.ended}`
    for (const [id, outcomes] of each(step.outcomes)) {
      if (!outcomes.some((one) => one === targets.get(id)?.outcome)) yield `${told(id)}, not ${outcomes.join(' or ')}`
    }
    for (const [id, pattern] of each(step.reasons)) {
      if (!pattern.test(targets.get(id)?.reason ?? '')) yield `${told(id)}, and the reason is not ${pattern}`
    }
    for (const [id, pattern] of each(step.output)) {
      const output = outputOf(targets.get(id)?.value ?? null)
      if (!pattern.test(output)) yield `the output of ${id} is ${JSON.stringify(output)}, not ${pattern}`
    }
    for (const [id, count] of each(step.runs)) {
      const { length } = runs.filter((run) => run.id === id)
      if (length !== count) yield `${id} ran it ${plural(length, 'time')}, not ${count}`
    }
  }
  const first = (): string | undefined => {
    const [objection] = objections()
    return objection
  }
  return eventually(first, step.within ?? stage.patienceMs)
}

export function expectLinks(step: StepOf<'links'>, stage: Stage): Promise<void> {
  const objection = (): string | undefined => {
    const { linksMade } = stage.member(step.subject)
    return linksMade === step.made ? undefined : `it has made ${plural(linksMade, 'link')}, not ${step.made}`
  }
  return eventually(objection, step.within ?? stage.patienceMs)
}

/** Gives what the command printed last. */
export async function expectCommand(step: StepOf<'muster'>, stage: Stage, tracker: Tracker): Promise<string> {
  const { host } = step.on ? stage.member(step.on) : stage.founder
  const words = split(step.subject.replace(JOB_REFERENCE, (_, name) => tracker.job(name).jid))
  let printed = ''
  const objection = async (): Promise<string | undefined> => {
    const command = host.begin(...words)
    const timer = setTimeout(() => command.process.kill('SIGKILL'), 5 * stage.patienceMs)
    const { status, stdout, stderr } = await command.done
    clearTimeout(timer)
    printed = (stdout + stderr).trimEnd()
    const missing = step.prints.find((pattern) => !pattern.test(printed))
    if (status === null) return `it did not end. It printed:\n${printed}`
    if (status !== step.status) return `its status is ${status}, not ${step.status}. It printed:\n${printed}`
    return missing && `it did not print ${missing}, but:\n${printed}`
  }
  await eventually(objection, step.within ?? 0, COMMAND_EVERY_MS)
  for (const endMs = performance.now() + step.for; performance.now() < endMs; await sleep(COMMAND_EVERY_MS)) {
    await eventually(objection, 0)
  }
  return printed
}
