import { anything, flag, rest, text } from '../core/params.ts'
import { traverse } from '../core/traverse.ts'
import { declare } from './context.ts'

const delimiter = text().default(':')

export const items = declare({
  name: 'grains.items',
  help: 'Return all grains.',
  params: {},
  readOnly: true,
  run: (_, { grains }) => grains(),
})

export const get = declare({
  name: 'grains.get',
  help: 'Return one grain, or a part of one such as app:port.',
  params: { key: text(), default: anything().default(''), delimiter, ordered: flag().default(true) },
  readOnly: true,
  async run(args, { grains }) {
    const found = traverse(await grains(), args.key, args.delimiter)
    return found === undefined ? args.default : found
  },
})

export const item = declare({
  name: 'grains.item',
  help: 'Return the grains named, as a dict.',
  params: { keys: rest(text()), default: anything().default(''), delimiter },
  readOnly: true,
  async run({ keys, ...options }, context) {
    const found = await Promise.all(keys.map((key) => get.run({ key, ordered: true, ...options }, context)))
    return new Map(keys.map((key, index) => [key, found[index]]))
  },
})
