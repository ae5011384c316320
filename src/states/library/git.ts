import { existsSync } from 'node:fs'
import { readdir } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { quote } from 'shlex'
import type { Arguments } from '../../core/declare.ts'
import { MusterError, nullIfMissing } from '../../core/errors.ts'
import { flag, integer, param, text } from '../../core/params.ts'
import { removeTree } from '../../modules/file/move-tree.ts'
import { lines, operand, optionsOf } from '../../modules/host/program.ts'
import { realPlace } from '../../modules/host/real-path.ts'
import { change, declareState, type StateContext, unchanged } from '../declare.ts'
import { name as path } from './file/attributes.ts'
import { shownUrl } from './file/download.ts'
import { runAs, tryAs } from './tool.ts'

export * from './git-config.ts'

const no = flag().default(false)

const params = {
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
    typeof value === 'boolean' || value === 'remote-changes' ? value : undefined,
  ).default(false),
  update_head: param('True', false, (value) => value === true || undefined).default(true),
}

type GitArguments = Arguments<typeof params>

class Checkout {
  readonly #args: GitArguments
  readonly #context: StateContext

  constructor(args: GitArguments, context: StateContext) {
    this.#args = args
    this.#context = context
  }

  get #how() {
    const { user, identity } = this.#args
    const ssh = identity && { GIT_SSH_COMMAND: `ssh -o BatchMode=yes -o IdentitiesOnly=yes -i ${quote(identity)}` }
    return { user, cwd: '/', env: { GIT_TERMINAL_PROMPT: '0', GIT_OPTIONAL_LOCKS: '0', ...ssh } }
  }

  anywhere(...words: string[]): Promise<string> {
    return runAs(['git', ...words], this.#how, this.#context)
  }

  run(...words: string[]): Promise<string> {
    return this.anywhere('-C', this.#args.target, ...words)
  }

  /** Null where git answers no. */
  async ask(...words: string[]): Promise<string | null> {
    const { retcode, stdout } = await tryAs(['git', '-C', this.#args.target, ...words], this.#how, this.#context)
    return retcode === 0 ? stdout : null
  }
}

/** The commit that `rev` names, which may be abbreviated, and its branch if it is one. */
async function resolveRemote(git: Checkout, { name, rev }: GitArguments): Promise<{ commit: string; branch?: string }> {
  const listing = await git.anywhere('ls-remote', '--symref', '--', name, rev, `${rev}^{}`)
  const refs = new Map(
    lines(listing)
      .filter((line) => !line.startsWith('ref:'))
      .map((line) => [line.split('\t')[1], line.split('\t')[0]]),
  )
  const head = rev === 'HEAD' ? refs.get('HEAD') : undefined
  if (head) return { commit: head, branch: /^ref: refs\/heads\/(\S+)\tHEAD$/m.exec(listing)?.[1] }
  const tip = refs.get(`refs/heads/${rev}`)
  if (tip) return { commit: tip, branch: rev }
  const commit = refs.get(`refs/tags/${rev}^{}`) ?? refs.get(`refs/tags/${rev}`) ?? /^[0-9a-f]{4,64}$/.exec(rev)?.[0]
  if (!commit) throw new MusterError('failed', `${shownUrl(name)} has no branch or tag '${rev}'.`)
  return { commit }
}

async function prepare(git: Checkout, args: GitArguments): Promise<void> {
  const isEmpty = !(await readdir(args.target).catch(nullIfMissing))?.length
  if (!isEmpty && (!args.force_clone || dirname(args.target) === args.target))
    throw new MusterError(
      'failed',
      `${args.target} is not empty, and is no checkout. Replace it with force_clone: True.`,
    )
  if (!isEmpty) await removeTree(await realPlace(args.target))
  await git.anywhere('init', '--quiet', '--', args.target)
}

async function moveTo(
  git: Checkout,
  wanted: { commit: string; branch?: string },
  local: string | undefined,
  args: GitArguments,
) {
  const { remote, force_reset, force_checkout } = args
  const hasRemote = (await git.ask('config', `remote.${remote}.url`)) !== null
  await git.run('remote', hasRemote ? 'set-url' : 'add', '--', remote, args.name)
  await git.run(
    'fetch',
    '--quiet',
    '--tags',
    ...optionsOf({ '--force': args.force_fetch, '--depth': args.depth }),
    remote,
  )
  // The commit that the move would leave behind.
  const tip = await git.ask('rev-parse', '--verify', '--quiet', local ? `refs/heads/${local}` : 'HEAD')
  const isSafe =
    !tip || !local || args.depth || (await git.ask('merge-base', '--is-ancestor', tip, wanted.commit)) !== null
  if (!isSafe && !force_reset)
    throw new MusterError(
      'failed',
      `${args.target} cannot be fast-forwarded. Discard its commits with force_reset: True.`,
    )
  const force = optionsOf({ '--force': Boolean(force_reset) || force_checkout })
  await git.run('checkout', '--quiet', ...force, ...(local ? ['-B', local] : ['--detach']), wanted.commit, '--')
  if (local && wanted.branch) await git.run('branch', '--quiet', `--set-upstream-to=${remote}/${wanted.branch}`)
  if (args.submodules) await git.run('submodule', '--quiet', 'update', '--init', '--recursive')
}

export const latest = declareState({
  name: 'git.latest',
  help: 'Keep a checkout at the newest commit of a branch, or at a tag or commit.',
  params,
  unsupported: 'bare mirror https_user https_pass password refspec_branch refspec_tag',
  async run(args, context) {
    for (const word of [args.rev, args.remote, args.branch ?? 'none']) operand(word, 'name that git takes')
    const git = new Checkout(args, context)
    const wanted = await resolveRemote(git, args)
    const exists = existsSync(join(args.target, '.git'))
    const ask = (...words: string[]) => (exists ? git.ask(...words) : null)
    const old = await ask('rev-parse', '--verify', '--quiet', 'HEAD')
    const onBranch = old ? await ask('symbolic-ref', '--quiet', '--short', 'HEAD') : null
    const local = args.branch ?? (wanted.branch && (onBranch ?? wanted.branch))
    const changes = {
      ...(!exists && { new: `${shownUrl(args.name)} => ${args.target}` }),
      ...(exists &&
        (await ask('config', `remote.${args.remote}.url`)) !== args.name && { remote: shownUrl(args.name) }),
      ...(!old?.startsWith(wanted.commit) && { revision: { old, new: wanted.commit } }),
      ...(old && args.branch && args.branch !== onBranch && { branch: { old: onBranch, new: args.branch } }),
      ...(args.force_reset === true &&
        (await ask('status', '--porcelain', '--untracked-files=no')) && { 'forced update': true }),
    }
    if (Object.keys(changes).length === 0) return unchanged(`${args.target} is up to date`)
    return change(context, [args.target, old ? 'updated' : 'cloned'], changes, async () => {
      if (!exists) await prepare(git, args)
      await moveTo(git, wanted, local, args)
    })
  },
})
