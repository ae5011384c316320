// What the remote repository offers, and fetching it.
import { MusterError } from '../../../base/errors.ts'
import { shownUrl } from '../file/download.ts'
import { type Checkout, parseRefs, type Refs } from './checkout.ts'

export interface Wanted {
  /** The commit's id, which may be abbreviated. */
  commit: string
  branch?: string
  tag?: string
  /** The branch of the remote's HEAD. */
  defaultBranch?: string
  /** All of the remote's branches and tags. */
  offered: Refs
}

export async function resolveRemote(git: Checkout): Promise<Wanted> {
  const { name, rev } = git.args
  const listing = await git.anywhere('ls-remote', '--symref', '--', name, 'HEAD', 'refs/heads/*', 'refs/tags/*')
  const offered = parseRefs(listing)
  const head = rev === 'HEAD' ? offered.get('HEAD') : undefined
  const remote = { offered, defaultBranch: /^ref: refs\/heads\/(\S+)\tHEAD$/m.exec(listing)?.[1] }
  if (head) return { ...remote, commit: head, branch: remote.defaultBranch }
  const tip = offered.get(`refs/heads/${rev}`)
  if (tip) return { ...remote, commit: tip, branch: rev }
  const tagged = offered.get(`refs/tags/${rev}^{}`) ?? offered.get(`refs/tags/${rev}`)
  if (tagged) return { ...remote, commit: tagged, tag: rev }
  if (/^[0-9a-f]{4,64}$/i.test(rev)) return { ...remote, commit: rev.toLowerCase() }
  throw new MusterError('failed', `${shownUrl(name)} has no branch or tag '${rev}'.`)
}

/** Where a copy of each fetched tag is kept, which tells it from one that was made in the checkout. */
export const fetchedTags = ({ args }: Checkout) => `refs/muster/${args.remote}/tags/`

/** `source` is the remote's name or its address. */
function fetchFrom(git: Checkout, source: string, options: string[], refspecs: string[]): Promise<string> {
  // The user's own config may ask for pruning, which would delete the tags that were made here.
  return git.run('fetch', '--no-prune', '--no-recurse-submodules', ...options, '--', source, ...refspecs)
}

/**
 * Gives the wanted commit in full. `depth` is for the first fetch only: in a later one it would cut off the history
 * that tells a fast-forward from a loss.
 */
export async function fetchWanted(git: Checkout, wanted: Wanted, source: string, isFirst: boolean): Promise<string> {
  const { name, remote, depth, fetch_tags } = git.args
  const branches = depth && (wanted.branch || wanted.tag) ? wanted.branch : '*'
  const tags = fetch_tags ? '*' : wanted.tag
  const options = depth && isFirst ? [`--depth=${depth}`] : []
  await fetchFrom(git, source, options, [
    ...(branches ? [`+refs/heads/${branches}:refs/remotes/${remote}/${branches}`] : []),
    ...(tags ? ['refs/tags/', fetchedTags(git)].map((place) => `+refs/tags/${tags}:${place}${tags}`) : []),
  ])
  const isWhole = wanted.commit.length >= 40
  if (isWhole && !(await git.commitOf(wanted.commit))) await fetchFrom(git, source, options, [wanted.commit])
  const commit = await git.commitOf(wanted.commit)
  if (!commit) throw new MusterError('failed', `${shownUrl(name)} has no branch, tag or commit '${git.args.rev}'.`)
  return commit
}

/** In a shallow checkout two commits may seem unrelated only because the history between them is missing. */
export async function fetchHistoryBetween(git: Checkout, source: string, tip: string, commit: string): Promise<void> {
  if ((await git.ask('merge-base', tip, commit)) !== null) return
  if ((await git.run('rev-parse', '--is-shallow-repository')) === 'true')
    await fetchFrom(git, source, ['--unshallow'], [commit])
}
