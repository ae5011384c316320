// A state function is one declaration: name, typed parameters, one line of help, body.
import type { Arguments, Params, Signature } from '../core/declare.ts'
import { type Dict, type Plain, toDict } from '../core/value.ts'
import type { Package } from '../modules/pkg/backend.ts'
import type { Chunk } from './compile/chunk.ts'
import type { LookAhead } from './run/look-ahead.ts'
import type { Session } from './session.ts'

export interface StateResult {
  /** Null: it would change something, in a test run. */
  result: boolean | null
  comment: string
  changes: Dict
  /** Its changes are no substitute for its reaction, as they are for most states. */
  stillReacts?: boolean
  /** The job that a step of an orchestration ran, under Salt's key. */
  __jid__?: string
}

/** What the states of one run remember for each other. */
export interface RunMemory {
  /** `file.accumulated`: by file, then by accumulator. */
  accumulated: Map<string, Map<string, string[]>>
  /** Look-ups that cost a process. They are forgotten when a state that might touch them has changed something. */
  accountIds: Map<string, number>
  packages: Package[] | null
  packageListsAreFresh: boolean
  sources: LookAhead
  /** What would end the agent, and so waits until every state has run. */
  lastly: (() => Promise<unknown>)[]
}

export interface StateContext {
  /** Nothing may be changed. */
  test: boolean
  session: Session
  chunk: Chunk
  /** The states that this one requires or watches, or whose changes it waits for. */
  required: Chunk[]
  memory: RunMemory
  /** The arguments that its function does not take. As in Salt, its template gets them as variables. */
  strays?: Dict
}

export interface StateFunction<P extends Params = Params> extends Signature<P> {
  /**
   * Salt's arguments that muster lacks. `KEY` fails the state when its value is true or not empty. `KEY=True`, or
   * `KEY=None|0`, fails it with any value but those, and is for a default of Salt's that a false value would overrule.
   */
  readonly unsupported?: string
  /** Salt's arguments that have no effect on a host, such as a log level. They get no warning, as stray ones do. */
  readonly ignored?: string
  /** An error that it throws fails the state. */
  run(args: Arguments<P>, context: StateContext): StateResult | Promise<StateResult>
  /** Salt's `mod_watch`: what to do when a state that it watches or listens to has changed. */
  react?(args: Arguments<P>, context: StateContext): StateResult | Promise<StateResult>
}

export const declareState = <P extends Params>(declaration: StateFunction<P>): StateFunction<P> => declaration

export type Changes = Dict | Record<string, Plain>

export function outcome(result: boolean | null, comment: string, changes: Changes = {}): StateResult {
  return { result, comment, changes: toDict(changes) }
}

export const unchanged = (comment: string) => outcome(true, comment)

/**
 * Does `work`, or in a test run only says so. `subject` and `verb` make the comment: "User ann", "added".
 * `changes` is read after the work, which may add to it.
 */
export async function change(
  { test }: StateContext,
  [subject, verb]: [subject: string, verb: string],
  changes: Changes,
  work: () => Promise<unknown>,
): Promise<StateResult> {
  if (test) return outcome(null, `${subject} would be ${verb}`, changes)
  await work()
  return outcome(true, `${subject} ${verb}`, changes)
}
