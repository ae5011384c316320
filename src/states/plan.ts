// A plan is what a state finds on a host: plain data, with the action beside it. Making one changes nothing.
import type { Plain } from '../value/value.ts'
import { type Changes, combine, outcome, type StateResult } from './result.ts'

/** One thing on a host that is not as a state wants it. */
export interface Difference {
  /** The kind of thing, such as `file`, `package` or `user`. */
  resource: string
  /** Which one of its kind: for a file, the path. */
  name: string
  /** What is there, and what would be. Null is absence. A digest or a mask stands for what is large or secret. */
  old: Plain
  new: Plain
}

/** Makes the change. An error that it throws fails the state. */
export type Action = () => Promise<StateResult>

/** A function is a step that depends on the steps before it, and so is planned in its turn. */
export type Step = Plan | (() => Plan | Promise<Plan>)

/** Each `comment` and `changes` is what a test run reports. An action gives what a real run reports. */
export type Plan =
  | { kind: 'unchanged'; comment: string }
  | { kind: 'failed'; comment: string; changes: Changes }
  | { kind: 'blocked'; comment: string; changes: Changes; failure: string }
  | { kind: 'change'; comment: string; changes: Changes; differences: Difference[]; apply: Action }
  | { kind: 'unforeseen'; comment: string; apply: Action }
  | { kind: 'upkeep'; comment: string; apply: Action }
  | { kind: 'delegated'; preview: Action; apply: Action }
  | { kind: 'steps'; steps: Step[]; report: (results: StateResult[]) => StateResult }

export const unchanged = (comment = ''): Plan => ({ kind: 'unchanged', comment })

/** The same as throwing a `MusterError`, but with changes, and without losing the report of earlier steps. */
export const failed = (comment: string, changes: Changes = {}): Plan => ({ kind: 'failed', comment, changes })

/** The state lacks something that an earlier one may provide: a test run says `comment`, and a real run fails. */
export function blocked(comment: string, failure = comment, changes: Changes = {}): Plan {
  return { kind: 'blocked', comment, changes, failure }
}

/** `subject` and `verb` make both comments: "User ann would be added", "User ann added". */
export function change(
  differences: Difference | Difference[],
  [subject, verb]: [subject: string, verb: string],
  changes: Changes,
  work: () => Promise<unknown>,
): Plan {
  return reportingChange(differences, `${subject} would be ${verb}`, changes, async () => {
    await work()
    return outcome(true, `${subject} ${verb}`, changes)
  })
}

/** A change whose action makes its own report, such as the versions that a package manager chose. */
export function reportingChange(
  differences: Difference | Difference[],
  comment: string,
  changes: Changes,
  apply: Action,
): Plan {
  const all = [differences].flat().map((each) => ({ ...each, old: each.old ?? null }))
  return { kind: 'change', comment, changes, differences: all, apply }
}

/** An action whose effect cannot be known before it has run, such as a command. */
export const unforeseen = (comment: string, apply: Action): Plan => ({ kind: 'unforeseen', comment, apply })

/** Work that counts as no change, and that a test run leaves out, such as fetching a package manager's lists. */
export function upkeep(work: () => Promise<unknown>, comment = '', commentAfter = comment): Plan {
  return { kind: 'upkeep', comment, apply: () => work().then(() => outcome(true, commentAfter)) }
}

/** Another program or host does the comparing. `preview` asks it for a test run, and must change nothing. */
export const delegated = (preview: Action, apply: Action): Plan => ({ kind: 'delegated', preview, apply })

/** Plans that are applied in order, until one fails. `report` gets the results so far. */
export const steps = (all: Step[], report = combine): Plan => ({ kind: 'steps', steps: all, report })

/** What a test run reports. */
export async function previewPlan(plan: Plan): Promise<StateResult> {
  switch (plan.kind) {
    case 'unchanged':
    case 'upkeep':
      return outcome(true, plan.comment)
    case 'failed':
      return outcome(false, plan.comment, plan.changes)
    case 'blocked':
    case 'change':
      return outcome(null, plan.comment, plan.changes)
    case 'unforeseen':
      return outcome(null, plan.comment)
    case 'delegated':
      return plan.preview()
    case 'steps':
      return plan.report(await takeSteps(plan.steps, previewPlan))
  }
}

/** Only the runner calls this, and actions, which may apply the plans of other states. */
export async function applyPlan(plan: Plan): Promise<StateResult> {
  switch (plan.kind) {
    case 'unchanged':
    case 'failed':
      return previewPlan(plan)
    case 'blocked':
      return outcome(false, plan.failure, plan.changes)
    case 'change':
    case 'unforeseen':
    case 'upkeep':
    case 'delegated':
      return plan.apply()
    case 'steps':
      return plan.report(await takeSteps(plan.steps, applyPlan))
  }
}

async function takeSteps(all: Step[], take: (plan: Plan) => Promise<StateResult>): Promise<StateResult[]> {
  const results: StateResult[] = []
  for (const step of all) {
    results.push(await take(typeof step === 'function' ? await step() : step))
    if (results.at(-1)?.result === false) break
  }
  return results
}
