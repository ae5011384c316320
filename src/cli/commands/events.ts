import { shellWord } from '../../base/shell-word.ts'
import { parseCount } from '../../protocol/amount.ts'
import { readValue } from '../../protocol/returns.ts'
import { dumpJson } from '../../value/json.ts'
import { toValue } from '../../value/value.ts'
import { ask, type ClientOptions, clientOptions, musterFor } from '../client.ts'
import { command, usageError } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import { inertJson, inertLine } from '../output/inert.ts'
import { openOutput, outputOptions } from '../output/output.ts'
import { nextStopSignal } from '../signals.ts'
import { flush, notice } from '../terminal.ts'

const group = 'Events:'

const events = command({
  name: 'events',
  words: '[GLOB]',
  summary: "Follow the fleet's events",
  details: 'Each line is a tag, a tab and JSON. With --out=json, it is {"tag", "data", "cursor"}.',
  options: {
    since: { group, type: 'string', describe: 'Begin after a cursor, so long ago (10m), or at a time (UTC)' },
    count: { group, type: 'string', alias: 'n', describe: 'End after N events' },
    'no-follow': { group, type: 'boolean', describe: 'End with the last event so far' },
    ...outputOptions,
    ...clientOptions,
  },
  examples: [
    ["muster events 'salt/job/*/ret/*'", 'Watch results come in'],
    ["muster events 'app/*' --since 1h --no-follow", 'Look back'],
  ],
  async run(options, [glob = '*']) {
    const { since = null, 'no-follow': once = false } = options
    if (once && since === null) throw usageError('--no-follow needs --since.', 'events')
    let left = options.count === undefined ? Number.POSITIVE_INFINITY : parseCount(options.count, '--count', 1)
    // A stream of JSON documents is usable only with one on each line.
    const isLines = options.out === 'json' && options['out-indent'] === undefined
    const output = await openOutput(isLines ? { ...options, out: 'jsonl' } : options)
    const stop = new AbortController()
    const stopped = nextStopSignal().finally(() => stop.abort())
    let last: string | undefined
    try {
      for await (const reply of ask(options, { type: 'events', glob, since, follow: !once }, stop.signal)) {
        if (reply.type === 'notice') notice(reply.text)
        if (reply.type !== 'event') continue
        const { tag, cursor } = reply
        const data = readValue(reply.data)
        const layout = () => `${inertLine(tag)}\t${inertJson(dumpJson(data, { strict: true }))}\n`
        output.show(toValue({ tag, data, cursor }), { layout })
        await flush()
        last = cursor
        if (--left === 0) break
      }
    } catch (error) {
      offerToResume(options, glob, last)
      throw error
    }
    if (!stop.signal.aborted) return EXIT.ok
    offerToResume(options, glob, last)
    return EXIT[await stopped]
  },
})

function offerToResume(options: ClientOptions, glob: string, cursor: string | undefined): void {
  if (cursor) notice(`to go on from here: ${musterFor(options)} events ${shellWord(glob)} --since ${cursor}`)
}

export const commands = [events]
