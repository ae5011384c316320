// Keeps a checkout's tags as the remote has them.
import { MusterError } from '../../../base/errors.ts'
import type { Checkout, Refs } from './checkout.ts'
import { fetchedTags, type Wanted } from './remote.ts'

export interface TagPlan {
  added: string[]
  moved: string[]
  deleted: string[]
  /** Tags that the remote lacks, and that stay because no fetch is known to have brought them. */
  kept: string[]
}

const TAGS = 'refs/tags/'

const tagsOf = (refs: Refs) =>
  [...refs.keys()].filter((ref) => ref.startsWith(TAGS) && !ref.endsWith('^{}')).map((ref) => ref.slice(TAGS.length))

/** Throws if a tag may not move or go. */
export async function planTags(git: Checkout, { offered, tag: wanted }: Wanted, refs: Refs): Promise<TagPlan> {
  const { target, fetch_tags, sync_tags, force_fetch, force_reset } = git.args
  const wasFetched = (tag: string) => refs.get(fetchedTags(git) + tag) === refs.get(TAGS + tag)
  const differing = tagsOf(offered).filter(
    (tag) => (fetch_tags || tag === wanted) && offered.get(TAGS + tag) !== refs.get(TAGS + tag),
  )
  const moved = differing.filter((tag) => refs.has(TAGS + tag))
  const extra = sync_tags === false ? [] : tagsOf(refs).filter((tag) => !offered.has(TAGS + tag))
  const deleted = extra.filter((tag) => sync_tags || wasFetched(tag))

  if (!force_fetch && !force_reset) {
    if (wanted && moved.includes(wanted))
      throw new MusterError(
        'failed',
        `The tag ${wanted} has moved: it is not the same in ${target} as in the remote. Follow it with force_fetch: True.`,
      )
    for (const tag of [...moved, ...deleted])
      if (!wasFetched(tag) && (await git.hasMoreThan(TAGS + tag, '--branches', '--remotes')))
        throw new MusterError(
          'failed',
          `The tag ${tag} of ${target} is not the remote's, and holds commits that no branch has. Give them up with force_fetch: True.`,
        )
  }
  return {
    added: differing.filter((tag) => !refs.has(TAGS + tag)),
    moved,
    deleted,
    kept: extra.filter((tag) => !sync_tags && !wasFetched(tag)),
  }
}

export async function deleteTags(git: Checkout, tags: string[]): Promise<void> {
  for (const tag of tags) for (const place of [TAGS, fetchedTags(git)]) await git.run('update-ref', '-d', place + tag)
}
