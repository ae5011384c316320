// Compiles one minion's pillar from the pillar roots of the host that it runs on.
import { MusterError } from '../core/errors.ts'
import { str } from '../core/python-text.ts'
import { isTruthy } from '../core/truth.ts'
import { type Dict, isDict, type Value } from '../core/value.ts'
import type { FunctionContext } from '../modules/context.ts'
import { slsVariables } from '../render/context.ts'
import { absoluteName, expandName, faultAt, findSls, missingSls } from './compile/sls.ts'
import { readTop } from './compile/top.ts'
import { merged } from './merge.ts'
import { Session } from './session.ts'
import { localTree } from './tree.ts'

export interface PillarRequest {
  id: string
  grains: Dict
  /** Null merges every environment. */
  pillarenv: string | null
}

/** Templates call their functions on `host`, with the minion's id and grains. Throws at the first fault. */
export async function compilePillar(request: PillarRequest, host: FunctionContext): Promise<Dict> {
  const { id, grains, pillarenv } = request
  if (isTruthy(host.config.get('ext_pillar')))
    throw new MusterError('usage', 'ext_pillar is not supported, and the pillar would be incomplete without it.')
  const roots = host.settings.states.pillarRoots
  if (pillarenv !== null && !roots.has(pillarenv))
    throw new MusterError('usage', `pillar_roots has no environment '${pillarenv}'.`)
  const session = new Session(
    { ...host, settings: { ...host.settings, id }, grains: async () => grains },
    { tree: localTree(roots), pillar: new Map(), grains, saltenv: pillarenv, pillarenv, test: false },
  )
  const top = await readTop(session, { file: 'top.sls', merging: 'merge_all', envOrder: [], defaultTop: 'base' })
  let pillar: Dict = new Map()
  for (const { env, name, optional } of top ?? []) {
    for (const sls of await expandName(session, env, name)) {
      const data = await renderPillar(session, env, sls, new Map(), [])
      if (!data && !optional) throw missingSls(sls, env)
      pillar = layer(session, pillar, data ?? new Map())
    }
  }
  return pillar
}

function layer({ host }: Session, base: Dict, over: Dict): Dict {
  return merged(base, over, host.settings.states.pillarMerging, host.settings.states.pillarMergeLists)
}

/** Null if there is no such file. A file wins over those that it includes. */
async function renderPillar(session: Session, env: string, sls: string, defaults: Dict, above: string[]) {
  const source = await findSls(session, env, sls)
  if (!source) return null
  const data = (await session.render(source, env, [...slsVariables(sls, source.file), ...defaults])) ?? new Map()
  if (!isDict(data)) throw faultAt(source, '', 'a pillar file must be a mapping')
  const includes = data.get('include') ?? []
  if (!Array.isArray(includes)) throw faultAt(source, 'include', 'include must be a list')
  data.delete('include')

  let included: Dict = new Map()
  for (const item of includes) {
    const [written, options] = (isDict(item) && [...item][0]) || [item, null]
    const option = (key: string): Value => (isDict(options) && options.get(key)) || null
    const [variables, key] = [option('defaults'), option('key')]
    for (const name of await expandName(session, env, absoluteName(str(written), sls, source))) {
      if (name === sls || above.includes(name)) continue
      const part = await renderPillar(session, env, name, isDict(variables) ? variables : new Map(), [...above, sls])
      if (!part) throw faultAt(source, str(written), missingSls(name, env).message)
      const path = key === null ? [] : str(key).split(':')
      const nested = path.reduceRight((inner: Dict, step): Dict => new Map([[step, inner]]), part)
      included = layer(session, included, nested)
    }
  }
  return layer(session, included, data)
}
