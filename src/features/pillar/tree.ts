// Renders what the top file of one tree of pillar files gives a minion.

import type { FunctionContext } from '../../modules/context.ts'
import { slsVariables } from '../../render/context.ts'
import { isNameInPillar } from '../../states/compile/names.ts'
import { absoluteName, expandName, faultAt, findSls, missingSls } from '../../states/compile/sls.ts'
import { readTop } from '../../states/compile/top.ts'
import { merged } from '../../states/merge.ts'
import type { Session } from '../../states/session.ts'
import { str } from '../../value/python-text.ts'
import { type Dict, dictOrEmpty, isDict, type Value } from '../../value/value.ts'

/** Null if there is no top file. */
export async function renderPillarTree(session: Session): Promise<Dict | null> {
  const top = await readTop(session, { file: 'top.sls', merging: 'merge_all', envOrder: [], defaultTop: 'base' })
  if (!top) return null
  let pillar: Dict = new Map()
  for (const { env, name, optional } of top) {
    for (const sls of await expandName(session, env, name)) {
      const data = await renderPillar(session, env, sls, new Map(), [])
      if (!data && !optional) throw missingSls(sls, env)
      pillar = layer(session.host, pillar, data ?? new Map())
    }
  }
  return pillar
}

export function layer({ settings }: FunctionContext, base: Dict, over: Dict): Dict {
  return merged(base, over, settings.states.pillarMerging, settings.states.pillarMergeLists)
}

/** Null if there is no such file. A file wins over those that it includes. */
async function renderPillar(session: Session, env: string, sls: string, defaults: Dict, above: string[]) {
  const source = await findSls(session, env, sls)
  if (!source) return null
  const known = [...slsVariables(sls, source.file), ...defaults]
  const data = (await session.render(source, env, known, { isName: isNameInPillar })) ?? new Map()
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
      const part = await renderPillar(session, env, name, dictOrEmpty(variables), [...above, sls])
      if (!part) throw faultAt(source, str(written), missingSls(name, env).message)
      const path = key === null ? [] : str(key).split(':')
      const nested = path.reduceRight((inner: Dict, step): Dict => new Map([[step, inner]]), part)
      included = layer(session.host, included, nested)
    }
  }
  return layer(session.host, included, data)
}
