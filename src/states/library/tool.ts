// Runs one of the host's tools for a state, as the user that the state names.

import { type ToolResult, toolError } from '../../os/processes/program.ts'
import { str } from '../../value/python-text.ts'
import { isDict } from '../../value/value.ts'
import type { StateContext } from '../declare.ts'

export interface AsUser {
  user?: string
  cwd?: string
  env?: Record<string, string>
}

export async function tryAs(
  argv: string[],
  { user, cwd, env }: AsUser,
  { session }: StateContext,
): Promise<ToolResult> {
  const done = await session.call('cmd.run_all', [argv], { runas: user, cwd, env })
  const field = (key: string) => str((isDict(done) && done.get(key)) || '')
  return { retcode: Number(field('retcode')), stdout: field('stdout'), stderr: field('stderr') }
}

/** Returns the tool's output. Throws with the tool's message if it fails. */
export async function runAs(argv: string[], how: AsUser, context: StateContext): Promise<string> {
  const result = await tryAs(argv, how, context)
  if (result.retcode !== 0) throw toolError(argv, result)
  return result.stdout
}
