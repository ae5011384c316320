// Stops synchronous work that may never end, such as matching a user's regular expression.
import { createContext, Script } from 'node:vm'
import { MusterError } from './errors.ts'

let runner: { script: Script; context: { work?: () => void } } | undefined

/** Whether the caller is inside `withinTime` already. */
export function isTimed(): boolean {
  return runner?.context.work !== undefined
}

/** Throws `complaint` as a usage error once the time is up. A call costs about 0.1 ms, so wrap a loop, not its body. */
export function withinTime<T>(limitMs: number, complaint: string, work: () => T): T {
  runner ??= { script: new Script('work()'), context: createContext({}) }
  const outer = runner.context.work
  runner.context.work = work
  try {
    return runner.script.runInContext(runner.context, { timeout: limitMs, displayErrors: false })
  } catch (error) {
    // This error is made in the other context, so it is no instance of our Error.
    const timedOut =
      typeof error === 'object' && error && 'code' in error && error.code === 'ERR_SCRIPT_EXECUTION_TIMEOUT'
    throw timedOut ? new MusterError('usage', complaint) : error
  } finally {
    runner.context.work = outer
  }
}
