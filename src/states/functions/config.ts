// `config.get` and `config.option` with the pillar as their last source. They replace the built-in ones.

import { flag, oneOf } from '../../functions/params.ts'
import * as builtIn from '../../modules/config.ts'
import { declare, type FunctionContext } from '../../modules/context.ts'
import { traverse } from '../../value/traverse.ts'
import { type Dict, dictOrEmpty, isDict, toDict, toValue, type Value } from '../../value/value.ts'
import { merged } from '../merge.ts'
import { openSession } from '../open-session.ts'
import { callingSession } from '../session.ts'

const omissions = { omit_pillar: flag().default(false), omit_master: flag().default(false) }

interface Omitted {
  omit_opts: boolean
  omit_grains: boolean
  omit_pillar: boolean
}

/** The pillar is compiled only if the search gets that far. */
async function* sources(omit: Omitted, context: FunctionContext): AsyncGenerator<Dict> {
  const session = callingSession(context)
  if (!omit.omit_opts) yield session?.opts ?? (await optionsOf(context))
  if (!omit.omit_grains) yield session?.grains ?? toDict(await context.grains())
  if (!omit.omit_pillar) yield (session ?? (await openSession(context))).pillar
}

async function optionsOf(context: FunctionContext): Promise<Dict> {
  const options = toValue(await builtIn.items.run({}, context))
  return dictOrEmpty(options)
}

export const get = declare({
  name: 'config.get',
  help: 'Look a key such as a:b up in the config, then the grains, then the pillar. With merge, combine all three.',
  params: { ...builtIn.get.params, merge: oneOf('recurse', 'overwrite').optional(), ...omissions },
  async run(args, context) {
    let result: Value | undefined
    for await (const source of sources(args, context)) {
      const found = traverse(source, args.key, args.delimiter)
      if (result === undefined) result = found
      else if (isDict(result) && isDict(found)) result = merged(found, result, args.merge)
      if (result !== undefined && !args.merge) break
    }
    return result === undefined ? args.default : result
  },
})

export const option = declare({
  name: 'config.option',
  help: 'Look a top-level key up in the config, then the grains, then the pillar.',
  params: { ...builtIn.option.params, ...omissions },
  async run(args, context) {
    for await (const source of sources(args, context)) if (source.has(args.value)) return source.get(args.value)
    return args.default
  },
})
