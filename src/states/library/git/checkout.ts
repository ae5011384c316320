// The arguments of `git.latest`, and git as it is run in its target.
import { quote } from 'shlex'
import type { Arguments } from '../../../functions/declare.ts'
import { flag, integer, param, text } from '../../../functions/params.ts'
import { lines, toolError } from '../../../os/processes/program.ts'
import type { StateContext } from '../../declare.ts'
import { name as path } from '../file/attributes.ts'
import { runGit, tryGit } from './command.ts'

const [yes, no] = [flag().default(true), flag().default(false)]

export const params = {
  name: text(),
  target: path,
  rev: text().default('HEAD'),
  branch: text().optional(),
  user: text().optional(),
  remote: text().default('origin'),
  depth: integer().optional(),
  identity: path.optional(),
  submodules: no,
  force_clone: no,
  force_checkout: no,
  force_fetch: no,
  force_reset: param('True, False or remote-changes', false, (value) =>
    value === 'remote-changes' ? value : flag().read(value)?.value,
  ).default(false),
  update_head: yes,
  fetch_tags: yes,
  sync_tags: flag().optional(),
}

/** Objects by the full names of their refs. */
export type Refs = Map<string, string>

/** Reads lines of an object and a name. */
export function parseRefs(listing: string): Refs {
  const rows = lines(listing).map((line) => line.split(/\s/))
  return new Map(rows.flatMap(([object = '', name = '']) => (object === 'ref:' ? [] : [[name, object]])))
}

export class Checkout {
  readonly args: Arguments<typeof params>
  readonly #context: StateContext

  constructor(args: Arguments<typeof params>, context: StateContext) {
    this.args = args
    this.#context = context
  }

  get #how() {
    const { user, identity } = this.args
    const ssh = identity && { GIT_SSH_COMMAND: `ssh -o BatchMode=yes -o IdentitiesOnly=yes -i ${quote(identity)}` }
    return { user, cwd: '/', env: { GIT_TERMINAL_PROMPT: '0', GIT_OPTIONAL_LOCKS: '0', ...ssh } }
  }

  anywhere(...words: string[]): Promise<string> {
    return runGit(words, this.#how, this.#context)
  }

  run(...words: string[]): Promise<string> {
    return this.anywhere('-C', this.args.target, ...words)
  }

  /** Null where git answers no. If git itself fails, this throws. */
  async ask(...words: string[]): Promise<string | null> {
    const result = await tryGit(['-C', this.args.target, ...words], this.#how, this.#context)
    if (result.retcode !== 0 && result.retcode !== 1) throw toolError(['git'], result)
    return result.retcode === 0 ? result.stdout : null
  }

  /** Null if this repository lacks the revision. */
  commitOf(revision: string): Promise<string | null> {
    return this.ask('rev-parse', '--verify', '--quiet', `${revision}^{commit}`)
  }

  /** Whether the history of `revision` has a commit that is reachable from none of `holders`. */
  async hasMoreThan(revision: string, ...holders: string[]): Promise<boolean> {
    return (await this.run('rev-list', '--max-count=1', revision, '--not', ...holders, '--')) !== ''
  }
}
