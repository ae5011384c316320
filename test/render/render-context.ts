import type { RenderContext } from '../../src/render/context.ts'
import { traverse } from '../../src/value/traverse.ts'
import { toDict, type Value } from '../../src/value/value.ts'

/** A minion with two grains and `grains.get`, whose file root holds `files`. */
export function contextWith(files: Record<string, string> = {}, variables: object = {}): RenderContext {
  const grains = toDict({ id: 'web1', kernel: 'Linux' })
  return {
    variables: toDict({ grains, ...variables }),
    load: async (path) => new Map(Object.entries(files)).get(path) ?? null,
    salt: {
      has: (name) => name === 'grains.get',
      call: async (_, [path, fallback = '']: Value[]) => traverse(grains, String(path), ':') ?? fallback,
    },
  }
}
