import { anything, dict, flag } from '../../core/params.ts'
import { isDict, toDict, toValue } from '../../core/value.ts'
import { declare } from '../../modules/context.ts'
import { merged, mergeInto } from '../merge.ts'

const options = {
  merge_lists: flag().default(false),
  in_place: flag().default(true),
  convert_none: flag().default(true),
}

export const merge = declare({
  name: 'defaults.merge',
  help: 'Lay src over dest, which is changed unless in_place is False.',
  params: { dest: dict().optional(), src: dict().optional(), ...options },
  run: ({ dest = new Map(), src = new Map(), merge_lists, in_place }) =>
    mergeInto(in_place ? dest : toDict(dest), src, merge_lists),
})

export const update = declare({
  name: 'defaults.update',
  help: 'Give every dict in dest the defaults that it lacks.',
  params: { dest: dict(), defaults: dict(), ...options, merge_lists: flag().default(true) },
  run({ dest, defaults, merge_lists, in_place }) {
    const nodes = in_place ? dest : toDict(dest)
    for (const [key, node] of nodes)
      nodes.set(key, merged(defaults, isDict(node) ? node : new Map(), 'recurse', merge_lists))
    return nodes
  },
})

export const deepcopy = declare({
  name: 'defaults.deepcopy',
  help: 'Return a copy that shares nothing with the original.',
  params: { source: anything() },
  run: ({ source }) => toValue(source),
})
