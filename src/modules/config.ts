import { withoutToken } from '../config/settings.ts'
import { anything, flag, text } from '../functions/params.ts'
import { traverse } from '../value/traverse.ts'
import type { Dict } from '../value/value.ts'
import { declare, type FunctionContext } from './context.ts'

const omissions = { omit_opts: flag().default(false), omit_grains: flag().default(false) }

function options({ config, settings }: FunctionContext): Dict {
  return withoutToken(config).set('id', settings.id)
}

async function sources(omit: { omit_opts: boolean; omit_grains: boolean }, context: FunctionContext): Promise<Dict[]> {
  return [...(omit.omit_opts ? [] : [options(context)]), ...(omit.omit_grains ? [] : [await context.grains()])]
}

export const get = declare({
  name: 'config.get',
  help: 'Look a key such as a:b up in the config, then in the grains.',
  params: { key: text(), default: anything().default(''), delimiter: text().default(':'), ...omissions },
  readOnly: true,
  async run(args, context) {
    const found = (await sources(args, context)).map((source) => traverse(source, args.key, args.delimiter))
    return [...found, args.default].find((value) => value !== undefined)
  },
})

export const option = declare({
  name: 'config.option',
  help: 'Look a top-level key up in the config, then in the grains.',
  params: { value: text(), default: anything().default(''), ...omissions },
  readOnly: true,
  async run(args, context) {
    const source = (await sources(args, context)).find((each) => each.has(args.value))
    return source ? source.get(args.value) : args.default
  },
})

export const items = declare({
  name: 'config.items',
  help: 'Return every key of the config files but the token.',
  params: {},
  readOnly: true,
  run: (_, context) => options(context),
})
