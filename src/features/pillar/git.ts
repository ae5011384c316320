// The git pillar: each remote is a tree of pillar files with a top file, read at the job's revision.

import { MusterError } from '../../base/errors.ts'
import type { ExtPillar } from '../../config/source-settings.ts'
import type { FunctionContext } from '../../modules/context.ts'
import { layered } from '../../sources/environment.ts'
import { gitSourcesOf } from '../../sources/git-sources.ts'
import { ownRevision } from '../../sources/local-files.ts'
import type { PillarRequest } from '../../states/ask-pillar.ts'
import { Session } from '../../states/session.ts'
import { treeOfEnvironments } from '../../states/tree.ts'
import type { Dict } from '../../value/value.ts'
import { sharedTexts } from './texts.ts'
import { layer, renderPillarTree } from './tree.ts'

/** Null if no remote serves the environment. */
export async function gitPillar(
  { remotes, includes }: Extract<ExtPillar, { type: 'git' }>,
  { grains, pillarenv }: PillarRequest,
  host: FunctionContext,
): Promise<Dict | null> {
  const [git, revision] = [gitSourcesOf(host.settings), await ownRevision(host)]
  if (!git || !revision) return null
  const trees = remotes.flatMap((remote) => {
    const branchEnv = remote.branchEnv ?? pillarenv ?? 'base'
    const env = remote.env ?? branchEnv
    if (env !== (pillarenv ?? env)) return []
    const environment = git.pinned(revision, remote).environment(branchEnv)
    // A branch that a minion chose need not be in every repository.
    if (!environment && (remote.branchEnv !== null || branchEnv === 'base'))
      throw new MusterError(
        'failed',
        `${remote.access.url} has no '${remote.environments.get(branchEnv)?.ref ?? remote.base}'.`,
      )
    return environment ? [{ remote, env, environment }] : []
  })

  let pillar: Dict | null = null
  // A remote with a mountpoint has no top file of its own: it only provides files to the others.
  for (const { remote, env, environment } of trees.filter((tree) => tree.remote.mountpoint === '')) {
    const others = trees.filter((other) => includes && other.env === env && other.remote !== remote)
    const all = layered([environment, ...others.map((other) => other.environment)])
    const tree = treeOfEnvironments({
      environments: async () => [env],
      environment: async (asked) => (asked === env ? all : layered([])),
    })
    const data = await renderPillarTree(
      new Session(host, {
        tree,
        texts: sharedTexts(host.files, remote.name),
        pillar: new Map(),
        grains,
        saltenv: env,
        pillarenv,
        test: false,
      }),
    )
    if (!data)
      throw new MusterError(
        'failed',
        `${remote.name} has no top.sls. Name the folder that holds it with the root option.`,
      )
    pillar = layer(host, pillar ?? new Map(), data)
  }
  return pillar
}
