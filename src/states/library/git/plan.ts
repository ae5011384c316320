// What it takes to bring a checkout to the wanted commit.
import { lines } from '../../../os/processes/program.ts'
import type { Difference } from '../../plan.ts'
import type { Changes } from '../../result.ts'
import { pathDifference, stateAt } from '../file/difference.ts'
import { shownUrl } from '../file/download.ts'
import { type Checkout, parseRefs, type Refs } from './checkout.ts'
import {
  headIsUnheld,
  LAST_CHECKOUT,
  moveSubmodulesWithCare,
  refuseDiverged,
  refuseSubmoduleCommits,
  refuseUnfinished,
  refuseUnheldHead,
} from './local-work.ts'
import { fetchHistoryBetween, fetchWanted, type Wanted } from './remote.ts'
import { deleteTags, planTags } from './tags.ts'
import { cloneOver, inTheWay } from './target.ts'

/** With no `branch`, HEAD is detached. */
async function checkOut(git: Checkout, commit: string, branch: string | undefined, force: boolean): Promise<void> {
  const how = [force ? '--force' : '--no-overwrite-ignore', ...(branch ? ['-B', branch] : ['--detach'])]
  await git.run('checkout', '--quiet', '--no-recurse-submodules', ...how, commit, '--')
  if (!branch) await git.run('update-ref', LAST_CHECKOUT, commit)
}

/** With null, the branch tracks nothing. */
async function track(git: Checkout, branch: string, upstream: string | null): Promise<void> {
  if (upstream === null) return void (await git.run('branch', '--unset-upstream', '--', branch))
  await git.run('config', `branch.${branch}.remote`, git.args.remote)
  await git.run('config', `branch.${branch}.merge`, `refs/heads/${upstream}`)
}

const updateSubmodules = (git: Checkout) => git.run('submodule', '--quiet', 'update', '--init', '--recursive')

/** The paths of the submodules that are missing or at another commit, but for those that ask not to be updated. */
async function staleSubmodules(git: Checkout): Promise<string[]> {
  const status = lines(await git.run('submodule', 'status', '--recursive'))
  const stale = status.flatMap((line) => /^[-+]\w+ (.+?)(?: \(.*\))?$/.exec(line)?.[1] ?? [])
  if (stale.length === 0) return []
  const setting = (key: string) => git.ask('config', '--file=.gitmodules', key)
  const skipping = (await git.ask('config', '--file=.gitmodules', '--get-regexp', '\\.update$', '^none$')) ?? ''
  const skipped = await Promise.all(lines(skipping).map((line) => setting(line.replace(/update none$/, 'path'))))
  return stale.filter((path) => !skipped.includes(path))
}

interface Work {
  differences: Difference[]
  changes: Changes
  /** Notes on what stays although the remote lacks it. */
  notes: string[]
  apply(): Promise<void>
}

export async function planClone(git: Checkout, wanted: Wanted): Promise<Work> {
  const { name, target, remote, submodules, depth } = git.args
  // As in Salt, which clones and then resets to rev. Only with a depth does it clone rev itself.
  const branch = git.args.branch ?? (depth ? wanted.branch : (wanted.defaultBranch ?? wanted.branch))
  const old = await inTheWay(git)
  const cloned = { url: shownUrl(name), commit: wanted.commit, branch }
  return {
    differences: [
      ...(await Promise.all(old.map(async (path) => pathDifference(path, await stateAt(path), null)))),
      { resource: 'git', name: target, old: null, new: cloned },
    ],
    changes: {
      new: `${shownUrl(name)} => ${target}`,
      ...(old.length > 0 && { 'forced clone': true }),
      revision: { old: null, new: wanted.commit },
    },
    notes: [],
    async apply() {
      const commit = await cloneOver(git, old, async () => {
        await git.run('remote', 'add', '--', remote, name)
        return fetchWanted(git, wanted, remote, true)
      })
      await checkOut(git, commit, branch, false)
      if (branch && wanted.branch) await track(git, branch, wanted.branch)
      if (submodules) await updateSubmodules(git)
    },
  }
}

/** Where HEAD is, and where it is to go. */
async function planHead(git: Checkout, wanted: Wanted) {
  const { args } = git
  const old = await git.commitOf('HEAD')
  const onBranch = old && (await git.ask('symbolic-ref', '--quiet', 'HEAD'))?.replace('refs/heads/', '')
  const switches = Boolean(old && args.branch && args.branch !== onBranch)
  const isBehind = !old?.startsWith(wanted.commit)
  const moves = !old || switches || (isBehind && args.update_head)
  const isEdited = Boolean(old && (await git.run('status', '--porcelain', '-uno', '--ignore-submodules')))
  const force = Boolean((moves && args.force_reset) || (switches && args.force_checkout))
  const discards = isEdited && (force || (args.force_reset === true && !isBehind))
  const branch = moves ? (args.branch ?? onBranch ?? wanted.branch) : (onBranch ?? undefined)
  return { old, onBranch: onBranch ?? null, branch, switches, isBehind, moves, isEdited, discards, force }
}

/** Throws if it can tell without a fetch that work would be lost. `apply` checks the rest before it changes a file. */
export async function planUpdate(git: Checkout, wanted: Wanted): Promise<Work> {
  const { name, target, rev, remote, force_reset, submodules } = git.args
  const refs = parseRefs(await git.run('for-each-ref', '--format=%(objectname) %(refname)'))
  const url = await git.ask('config', `remote.${remote}.url`)
  const tags = await planTags(git, wanted, refs)
  const head = await planHead(git, wanted)
  const { old, branch, moves } = head
  const stale = submodules && old ? await staleSubmodules(git) : []
  const known = await git.commitOf(wanted.commit)
  const upstream = wanted.branch ?? null
  const tracks = branch && (rev !== 'HEAD' || branch !== head.onBranch) && (moves || !head.isBehind || upstream)
  const retracks =
    tracks && (await git.ask('config', `branch.${branch}.merge`)) !== (upstream && `refs/heads/${upstream}`)

  const guards = moves && !force_reset
  const start = branch ? refs.get(`refs/heads/${branch}`) : old
  const followsTag = wanted.tag && tags.moved.includes(rev) && start === (await git.commitOf(`refs/tags/${rev}`))
  const tip = guards && !followsTag && start
  // Asked before the fetch, which may move the only ref that shows a commit to have come from the remote.
  const isUnheld = guards && old !== null && !head.onBranch && (await headIsUnheld(git))
  if (guards) await refuseUnfinished(git)
  if (submodules && old && !force_reset && (moves || stale.length > 0)) await refuseSubmoduleCommits(git)
  if (known && isUnheld) await refuseUnheldHead(git, known)
  if (known && tip && (await git.ask('merge-base', tip, known))) await refuseDiverged(git, tip, known)

  const tagsIn = (all: Refs) =>
    new Map([...tags.added, ...tags.moved, ...tags.deleted].map((tag) => [tag, all.get(`refs/tags/${tag}`)]))
  const before = {
    url: url && shownUrl(url),
    commit: old,
    branch: head.onBranch,
    tags: tagsIn(refs),
    isEdited: head.isEdited,
  }
  const after = {
    url: shownUrl(name),
    commit: moves ? wanted.commit : old,
    branch,
    tags: tagsIn(wanted.offered),
    isEdited: head.isEdited && !head.discards,
  }
  return {
    differences: [{ resource: 'git', name: target, old: before, new: after }],
    changes: {
      ...(url !== name && { remote: shownUrl(name) }),
      ...(moves && head.isBehind && { revision: { old, new: wanted.commit } }),
      ...(!moves && !known && { fetched: wanted.commit }),
      ...(head.switches && { branch: { old: head.onBranch, new: branch ?? null } }),
      ...(retracks && { upstream: upstream && `${remote}/${upstream}` }),
      ...(head.discards && { 'forced update': true }),
      ...(tags.added.length > 0 && { new_tags: tags.added }),
      ...(tags.moved.length > 0 && { moved_tags: tags.moved }),
      ...(tags.deleted.length > 0 && { deleted_tags: tags.deleted }),
      ...(stale.length > 0 && { submodules: stale }),
    },
    notes: [
      ...(head.isEdited && !head.discards ? ['Its uncommitted changes are kept'] : []),
      ...(tags.kept.length > 0 ? [`Tags that only sync_tags: True would delete: ${tags.kept.join(', ')}`] : []),
      ...(guards && followsTag ? [`It follows the tag ${rev} wherever that has moved, as force_fetch is set`] : []),
      ...(head.isBehind && !moves ? [`HEAD is not at ${rev}, and stays, as update_head is False`] : []),
    ],
    async apply() {
      const source = url === name ? remote : name
      // A deleted tag may stand in the way of a new one, as v1 does of v1/final.
      await deleteTags(git, tags.deleted)
      const commit = await fetchWanted(git, wanted, source, !old && refs.size === 0)
      if (isUnheld) await refuseUnheldHead(git, commit)
      if (tip) {
        await fetchHistoryBetween(git, source, tip, commit)
        await refuseDiverged(git, tip, commit)
      }
      if (moves || head.discards) await checkOut(git, commit, branch, head.force || head.discards)
      if (url !== name) await git.run('remote', url === null ? 'add' : 'set-url', '--', remote, name)
      if (tracks && (upstream || retracks)) await track(git, branch, upstream)
      if (!submodules || (!moves && stale.length === 0)) return
      if (!force_reset) await moveSubmodulesWithCare(git)
      await updateSubmodules(git)
    },
  }
}
