import { dict, text } from '../../functions/params.ts'
import { declare } from '../runner.ts'
import { Events } from './bus.ts'
import { requireTag } from './tags.ts'

export const send = declare({
  name: 'event.send',
  help: 'Fire an event on this master, with its data as given.',
  params: { tag: text(), data: dict().optional() },
  async run({ tag, data = {} }, { master, depth }) {
    requireTag(tag, null)
    await master.parts.get(Events).publish(tag, data, { depth })
    return true
  },
})
