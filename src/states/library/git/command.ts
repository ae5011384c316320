import { MusterError } from '../../../base/errors.ts'
import { type ToolResult, toolError } from '../../../os/processes/program.ts'
import type { StateContext } from '../../declare.ts'
import { type AsUser, tryAs } from '../tool.ts'

/** A git hook that runs `muster call` has these set, and they would aim git at the hook's own repository. */
const REPOSITORY_VARIABLES = ['GIT_DIR', 'GIT_WORK_TREE', 'GIT_INDEX_FILE', 'GIT_OBJECT_DIRECTORY', 'GIT_COMMON_DIR']

export function tryGit(words: string[], how: AsUser, context: StateContext): Promise<ToolResult> {
  const inherited = REPOSITORY_VARIABLES.filter((name) => name in process.env)
  if (inherited.length > 0 && process.platform === 'win32')
    throw new MusterError('failed', `${inherited[0]} is set, which would aim git at another repository.`)
  const unset = inherited.length > 0 ? ['env', ...inherited.flatMap((name) => ['-u', name])] : []
  return tryAs([...unset, 'git', ...words], how, context)
}

/** Returns git's output. Throws with git's message if it fails. */
export async function runGit(words: string[], how: AsUser, context: StateContext): Promise<string> {
  const result = await tryGit(words, how, context)
  if (result.retcode !== 0) throw toolError(['git'], result)
  return result.stdout
}
