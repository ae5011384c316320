import { anything, dict, flag, text } from '../../functions/params.ts'
import { declare } from '../../modules/context.ts'
import { loadYaml } from '../../render/yaml-load.ts'
import { loadJson } from '../../value/json.ts'
import { traverseKeys } from '../../value/traverse.ts'
import { dictOrEmpty, type Value } from '../../value/value.ts'
import { copyOf, deepCopy, merged, mergeInto } from '../merge.ts'
import { sessionFor } from '../open-session.ts'

const options = {
  merge_lists: flag().default(false),
  in_place: flag().default(true),
  convert_none: flag().default(true),
}

export const get = declare({
  name: 'defaults.get',
  help: 'Look up a key such as app:port, whose first part is a folder with a defaults.yaml or defaults.json.',
  params: { key: text(), default: anything().default('') },
  async run({ key, default: fallback }, context) {
    const [folder, ...path] = key.split(':')
    const session = await sessionFor(context)
    let data: Value = null
    for (const [ending, load] of [
      ['yaml', loadYaml],
      ['json', loadJson],
    ] as const) {
      const file = `${folder}/defaults.${ending}`
      const text: string | null = data === null ? await session.text('base', file) : null
      if (text !== null) data = load(text, file) ?? new Map()
    }
    const found = traverseKeys(data, path)
    return found === undefined ? fallback : found
  },
})

export const merge = declare({
  name: 'defaults.merge',
  help: 'Lay src over dest, which is changed unless in_place is False.',
  params: { dest: dict().optional(), src: dict().optional(), ...options },
  run: ({ dest = new Map(), src = new Map(), merge_lists, in_place }) =>
    mergeInto(in_place ? dest : deepCopy(dest), src, merge_lists),
})

export const update = declare({
  name: 'defaults.update',
  help: 'Give every dict in dest the defaults that it lacks.',
  params: { dest: dict(), defaults: dict(), ...options, merge_lists: flag().default(true) },
  run({ dest, defaults, merge_lists, in_place }) {
    const nodes = in_place ? dest : deepCopy(dest)
    for (const [key, node] of nodes) nodes.set(key, merged(defaults, dictOrEmpty(node), 'recurse', merge_lists))
    return nodes
  },
})

export const deepcopy = declare({
  name: 'defaults.deepcopy',
  help: 'Return a copy that shares nothing with the original.',
  params: { source: anything() },
  run: ({ source }) => copyOf(source),
})
