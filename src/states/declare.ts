// A state function is one declaration: name, typed parameters, one line of help, and how it plans.
import type { Arguments, Params, Signature } from '../functions/declare.ts'
import type { Package } from '../modules/pkg/backend.ts'
import type { Dict } from '../value/value.ts'
import type { Chunk } from './compile/chunk.ts'
import type { Plan } from './plan.ts'
import type { LookAhead } from './run/look-ahead.ts'
import type { Session } from './session.ts'

/** What the states of one run remember for each other. */
export interface RunMemory {
  /** `file.accumulated`: by file, then by accumulator. */
  accumulated: Map<string, Map<string, string[]>>
  /** Cached look-ups that each cost a process. They are cleared when a state that may affect them makes a change. */
  accountIds: Map<string, number>
  packages: Package[] | null
  packageListsAreFresh: boolean
  sources: LookAhead
  /** Actions that would end the agent, and so wait until every state has run. */
  atEnd: (() => Promise<unknown>)[]
}

/** Deliberately does not say whether this is a test run: only the runner knows. */
export interface StateContext {
  session: Session
  chunk: Chunk
  /** The states that this one requires or watches, or whose changes it waits for. */
  required: Chunk[]
  memory: RunMemory
  /** The arguments that the state's function does not take. As in Salt, its template gets them as variables. */
  strays: Dict
  /**
   * Call it to go on planning without something that an earlier state may provide, such as a file's owner.
   * A real run cannot, so there it throws `fault`.
   */
  assume(fault: unknown): void
  /** Adds a line to the state's comment: what it keeps or leaves out on purpose, and why. Call it while planning. */
  note(text: string): void
  /** Has `cleanUp` called when the state has finished, whether its plan was applied or not. */
  defer(cleanUp: () => Promise<unknown>): void
}

export interface StateFunction<P extends Params = Params> extends Signature<P> {
  /**
   * Salt's arguments that muster lacks. `KEY` fails the state when its value is true or not empty. `KEY=True`, or
   * `KEY=None|0`, fails it with any value but those, and is for a default of Salt's that a false value would overrule.
   */
  readonly unsupported?: string
  /** Salt's arguments that have no effect on a host, such as a log level. Unlike stray ones, they get no warning. */
  readonly ignored?: string
  /** Compares, and changes nothing on the host. An error that it throws fails the state. */
  plan(args: Arguments<P>, context: StateContext): Plan | Promise<Plan>
  /** Salt's `mod_watch`: what to do when a state that it watches or listens to has changed. */
  react?(args: Arguments<P>, context: StateContext): Plan | Promise<Plan>
}

export const declareState = <P extends Params>(declaration: StateFunction<P>): StateFunction<P> => declaration
