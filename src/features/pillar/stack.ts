// PillarStack: a config lists YAML files, and each is rendered with what the earlier ones gave, and merged into it.

import { basename, dirname, join } from 'node:path'
import { MusterError } from '../../base/errors.ts'
import type { ExtPillar } from '../../config/source-settings.ts'
import type { FunctionContext } from '../../modules/context.ts'
import { matchingUnder } from '../../os/files/walk.ts'
import { pathParts } from '../../protocol/files.ts'
import { SourceError } from '../../render/source-error.ts'
import { loadYaml } from '../../render/yaml-load.ts'
import type { PillarRequest } from '../../states/ask-pillar.ts'
import { faultAt } from '../../states/compile/sls.ts'
import { Session } from '../../states/session.ts'
import { localTree } from '../../states/tree.ts'
import { repr, str } from '../../value/python-text.ts'
import { traverse } from '../../value/traverse.ts'
import { type Dict, isDict, toDict, type Value } from '../../value/value.ts'
import { mergeStack, UnknownStrategy } from './stack-merge.ts'
import { sharedTexts } from './texts.ts'

export async function stackPillar(
  { configs, selectors }: Extract<ExtPillar, { type: 'stack' }>,
  { grains, pillarenv }: PillarRequest,
  context: FunctionContext,
  pillar: Dict,
): Promise<Dict> {
  const env = pillarenv ?? 'base'
  // A stack's templates have Jinja's own defaults, under which an undefined name is empty.
  const config: Dict = new Map([...context.config].filter(([key]) => !str(key).startsWith('jinja_')))
  const host = { ...context, config: config.set('allow_undefined', true) }
  const sessionIn = (folders: string[]) =>
    new Session(host, {
      tree: localTree(new Map([[env, folders]])),
      texts: sharedTexts(host.files, `stack ${folders}`),
      pillar,
      grains,
      saltenv: env,
      pillarenv,
      test: false,
    })

  const selected = selectors.flatMap(({ data, path, configs: choices }) => {
    const value = repr(traverse(sessionIn([])[data], path, ':') ?? null)
    const paths = choices.findLast(([key]) => repr(key === '__env__' ? env : key) === value)?.[1] ?? []
    return paths.map((each) => each.split('__env__').join(pathParts(env).join('/')))
  })
  let stack: Dict = new Map()
  for (const path of [...configs, ...selected]) {
    const next = await applyConfig(sessionIn([dirname(path)]), env, path, stack)
    if (!next && configs.includes(path)) throw new MusterError('failed', `there is no ${path}.`)
    stack = next ?? stack
  }
  return stack
}

/** Null if there is no such config. */
async function applyConfig(session: Session, env: string, path: string, start: Dict): Promise<Dict | null> {
  const { opts, grains } = session
  const folder = dirname(path)
  let stack = start
  async function render(file: string) {
    const text = await session.text(env, file)
    const variables = Object.entries<Value>({
      stack,
      minion_id: session.host.settings.id,
      pillarenv: opts.get('pillarenv') ?? null,
      ymlpath: join(folder, file),
      __opts__: opts,
      __grains__: grains,
      __stack__: toDict({ cfg_path: path }),
    })
    return text === null ? null : { file, text: await session.renderTemplate({ file, text }, env, variables) }
  }

  const listing = await render(basename(path))
  if (!listing) return null
  for (const pattern of patternsOf(listing.text)) {
    const parts = pathParts(pattern.startsWith(`${folder}/`) ? pattern.slice(folder.length) : pattern)
    for (const file of (await matchingUnder(folder, parts)).sort()) {
      const source = await render(file)
      const data = source && loadYaml(source.text, `${file} (as rendered)`)
      try {
        if (isDict(data)) stack = mergeStack(stack, toDict(data))
      } catch (error) {
        throw source && error instanceof UnknownStrategy ? faultAt(source, error.written, error.message) : error
      }
    }
  }
  return stack
}

/** A config is a YAML list, or else has a pattern on each line. */
function patternsOf(text: string): string[] {
  try {
    const list = loadYaml(text, '')
    if (Array.isArray(list)) return list.map(str)
  } catch (error) {
    if (!(error instanceof SourceError)) throw error
  }
  return text
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => line !== '' && !line.startsWith('#'))
}
