// Finds the work in a checkout that an update would lose.
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { MusterError } from '../../../base/errors.ts'
import type { Checkout } from './checkout.ts'

/** The commit at which a state last left a detached HEAD. It came from the remote, even if no tag has it any more. */
export const LAST_CHECKOUT = 'refs/muster/checkout'

/** The refs that keep a commit from being collected: all except HEAD and the reflog. */
const HOLDERS = '--glob=refs/*'

const UNFINISHED = new Map([
  ['MERGE_HEAD', 'merge'],
  ['rebase-merge', 'rebase'],
  ['rebase-apply', 'rebase'],
  ['CHERRY_PICK_HEAD', 'cherry-pick'],
  ['REVERT_HEAD', 'revert'],
])

const refusal = (what: string) => new MusterError('failed', `${what}. Discard that work with force_reset: True.`)

export async function refuseUnfinished(git: Checkout): Promise<void> {
  const directory = await git.run('rev-parse', '--absolute-git-dir')
  for (const [file, operation] of UNFINISHED)
    if (existsSync(join(directory, file))) throw refusal(`${git.args.target} is in the middle of a ${operation}`)
}

export const headIsUnheld = (git: Checkout) => git.hasMoreThan('HEAD', HOLDERS)

export async function refuseUnheldHead(git: Checkout, commit: string): Promise<void> {
  if (await git.hasMoreThan('HEAD', HOLDERS, commit))
    throw refusal(`${git.args.target} has commits that are on no branch`)
}

export async function refuseDiverged(git: Checkout, tip: string, commit: string): Promise<void> {
  if ((await git.ask('merge-base', '--is-ancestor', tip, commit)) === null)
    throw refusal(`${git.args.target} cannot be fast-forwarded: it has commits that ${git.args.rev} lacks`)
}

/** A submodule's HEAD is detached, so a commit made there is on no branch. */
export async function refuseSubmoduleCommits(git: Checkout): Promise<void> {
  const script = `test "$(git rev-parse HEAD)" = "$sha1" || test -z "$(git rev-list -1 HEAD --not '${HOLDERS}')" || echo "$displaypath"`
  const [path] = (await git.run('submodule', '--quiet', 'foreach', '--recursive', script)).split('\n')
  if (path) throw refusal(`The submodule ${path} of ${git.args.target} has commits that are on no branch`)
}

/** Checks out what `submodule update` is about to, which would itself overwrite a submodule's ignored files. */
export async function moveSubmodulesWithCare(git: Checkout): Promise<void> {
  const script = `
    how=$(git -C "$toplevel" config "submodule.$name.update" || git config -f "$toplevel/.gitmodules" "submodule.$name.update")
    test "\${how:-checkout}" = checkout && test "$(git rev-parse HEAD)" != "$sha1" || exit 0
    has() { git cat-file -e "$sha1" 2> /dev/null; }
    has || git fetch --quiet --no-recurse-submodules
    has || git fetch --quiet --no-recurse-submodules origin "$sha1"
    git checkout --quiet --no-recurse-submodules --no-overwrite-ignore --detach "$sha1"`
  await git.run('submodule', '--quiet', 'foreach', '--recursive', script)
}
