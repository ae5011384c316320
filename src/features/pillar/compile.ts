// Compiles one minion's pillar from the pillar roots and the external pillars of the host that it runs on.

import { MusterError, messageOf } from '../../base/errors.ts'
import type { ExtPillar } from '../../config/source-settings.ts'
import type { FunctionContext } from '../../modules/context.ts'
import { SourceError } from '../../render/source-error.ts'
import type { PillarRequest } from '../../states/ask-pillar.ts'
import { refuseLackingSettings } from '../../states/lacking-settings.ts'
import { decrypt } from '../../states/secrets/decrypt.ts'
import { Session } from '../../states/session.ts'
import { localTree } from '../../states/tree.ts'
import { WatchedDict } from '../../states/watched-dict.ts'
import { str } from '../../value/python-text.ts'
import { traverseKeys } from '../../value/traverse.ts'
import { type Dict, isDict, toDict } from '../../value/value.ts'
import { sharedTexts } from './texts.ts'
import { layer, renderPillarTree } from './tree.ts'

/** Only `source` may be shown to the minion: the message may quote other minions' data. */
export class ExtPillarError extends MusterError {
  readonly source: string

  constructor(name: string, cause: unknown) {
    super(cause instanceof MusterError ? cause.kind : 'failed', `ext_pillar ${name}: ${messageOf(cause)}`)
    this.source = `ext_pillar ${name}`
  }
}

/** By pillar: the top-level keys that PillarStack looked up. Under Salt, a run's `pillar=` would show there. */
export const keysReadByStack = new WeakMap<Dict, string[]>()

/** Templates call their functions on `context`, with the minion's id and grains. Throws at the first fault. */
export async function compilePillar(request: PillarRequest, context: FunctionContext): Promise<Dict> {
  const { id, grains, pillarenv } = request
  const { pillarRoots, sources } = context.settings.states
  const host = { ...context, settings: { ...context.settings, id }, grains: async () => grains }
  refuseLackingSettings(context.config, 'pillar')
  const stackKeys = new Set<string>()
  let isKnown = pillarenv === null || pillarRoots.has(pillarenv)

  async function withExternal(start: Dict): Promise<Dict> {
    let pillar = start
    for (const source of sources.extPillar) {
      const seen = source.type === 'stack' ? new WatchedDict(pillar, (key) => stackKeys.add(str(key))) : pillar
      const data = await external(source, request, host, seen).catch((error) => {
        throw error instanceof SourceError
          ? error
          : new ExtPillarError('name' in source ? source.name : source.type, error)
      })
      // A command is not told the environment, so its output does not prove that the environment exists.
      isKnown ||= data !== null && !('command' in source)
      if (data) pillar = layer(host, new Map(seen), data)
    }
    return pillar
  }

  const first: Dict = sources.extPillarFirst ? await withExternal(new Map()) : new Map()
  const parts = {
    tree: localTree(pillarRoots),
    texts: sharedTexts(host.files, 'roots'),
    pillar: toDict(first),
    grains,
    saltenv: pillarenv,
    pillarenv,
    test: false,
  }
  const own = (await renderPillarTree(new Session(host, parts))) ?? new Map()
  const pillar = sources.extPillarFirst ? layer(host, first, own) : await withExternal(own)
  if (!isKnown)
    throw new MusterError('usage', `pillar_roots has no environment '${pillarenv}', and nor has ext_pillar.`)
  keysReadByStack.set(pillar, [...stackKeys])
  return withDecrypted(pillar, host)
}

/** Null if the source has no such environment. */
async function external(source: ExtPillar, request: PillarRequest, host: FunctionContext, pillar: Dict) {
  switch (source.type) {
    case 'git':
      return (await import('./git.ts')).gitPillar(source, request, host)
    case 'stack':
      return (await import('./stack.ts')).stackPillar(source, request, host, pillar)
    case 'cmd_json':
    case 'cmd_yaml':
      return (await import('./command.ts')).commandPillar(source, host)
    case 'unsupported':
      throw new MusterError('usage', 'it is not supported. The external pillars are stack, git, cmd_json and cmd_yaml.')
  }
}

async function withDecrypted(pillar: Dict, host: FunctionContext): Promise<Dict> {
  for (const { path, cipher } of host.settings.states.sources.decrypt) {
    const [parent, key] = [traverseKeys(pillar, path.slice(0, -1)), path.at(-1) ?? '']
    if (isDict(parent) && parent.has(key)) parent.set(key, await decrypt(cipher, parent.get(key) ?? null, host, path))
  }
  return pillar
}
