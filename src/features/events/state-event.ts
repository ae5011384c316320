import { flag, integer, oneOf, text } from '../../functions/params.ts'
import { dumpJson } from '../../value/json.ts'
import { asGlobAndRegex } from '../../value/python-regex.ts'
import { declare } from '../runner.ts'
import { Events } from './bus.ts'

export const event = declare({
  name: 'state.event',
  help: 'Print events as they come, each as its tag, a tab and JSON. End after count of them.',
  params: {
    tagmatch: text().default('*'),
    count: integer().default(-1),
    quiet: flag().default(false),
    sock_dir: text().optional(),
    pretty: flag().default(false),
    node: oneOf('master').default('master'),
  },
  async run({ tagmatch, count, quiet, pretty }, { master, signal, notice, print }) {
    const options = { indent: pretty ? 4 : null, sortKeys: pretty, asciiOnly: true, strict: true }
    const patterns = asGlobAndRegex(tagmatch)
    const matches = (tag: string) => patterns.some((each) => each.test(tag))
    let left = count < 0 ? Number.POSITIVE_INFINITY : Math.max(1, count)
    for await (const page of master.parts.get(Events).read({ since: null, follow: true, matches }, signal)) {
      if (page.gap) notice(page.gap)
      const events = page.events.slice(0, left)
      if (!quiet) for (const { tag, data } of events) await print(`${tag}\t${dumpJson(data, options)}\n`)
      left -= events.length
      if (left === 0) break
    }
    return null
  },
})
