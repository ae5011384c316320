import { askForOne, clientOptions } from '../client.ts'
import { command } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import type { Paint } from '../output/colour.ts'
import { inertLine } from '../output/inert.ts'
import { openOutput, outputOptions } from '../output/output.ts'
import { viewValue } from '../output/view-value.ts'

const why = command({
  name: 'why',
  words: '[ID]',
  summary: 'Say why a host does not answer',
  options: { ...outputOptions, ...clientOptions },
  examples: [
    ['muster why web1', "On a master: a host's key, path and last jobs, and what to check next"],
    ['muster why', 'On a minion: why it cannot reach the fleet'],
  ],
  async run(options, [asked]) {
    const output = await openOutput(options)
    const { id, healthy, lines } = await askForOne(options, { type: 'why', id: asked ?? null }, 'story')
    const width = Math.max(0, ...lines.map(({ label }) => label.length))
    const layout = (paint: Paint) =>
      `${paint(healthy ? 'green' : 'red', inertLine(id))}\n` +
      lines
        .map(({ label, text }) => `  ${paint('bold', inertLine(label.padEnd(width)))}  ${inertLine(text)}\n`)
        .join('')
    output.show(viewValue({ id, healthy, lines }), { layout })
    return EXIT.ok
  },
})

export const commands = [why]
