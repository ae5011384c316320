import { append } from '../../base/batches.ts'
import { formatDuration } from '../../base/duration.ts'
import { foldIds } from '../../base/id-ranges.ts'
import { plural } from '../../base/plural.ts'
import type { NodeView, StatusView } from '../../features/status/protocol.ts'
import type { ReturnerView } from '../../protocol/returners.ts'
import { askForOne, clientOptions } from '../client.ts'
import { command } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import type { Paint } from '../output/colour.ts'
import { inertLine } from '../output/inert.ts'
import { openOutput, outputOptions } from '../output/output.ts'
import { viewValue } from '../output/view-value.ts'

const status = command({
  name: 'status',
  words: '',
  summary: "Show the fleet as a tree; on a minion, this host's links",
  options: {
    verbose: { group: 'Output:', type: 'boolean', alias: 'v', describe: 'Name every minion that is down' },
    ...outputOptions,
    ...clientOptions,
  },
  examples: [
    ['muster status', 'Masters, relays, and the minions that are down'],
    ['muster status --out=json', 'The same, for monitoring'],
  ],
  async run(options) {
    const output = await openOutput(options)
    const { status } = await askForOne(options, { type: 'status' }, 'status')
    output.show(viewValue(status), { layout: (paint) => layout(status, options.verbose ? Infinity : 5, paint) })
    return EXIT.ok
  },
})

export const commands = [status]

function layout(view: StatusView, shown: number, paint: Paint): string {
  const { id, roles, site, fleet, version, minions, openJobs } = view
  const place = site === null ? 'not enrolled' : `site ${site}, fleet ${fleet}`
  const counts = minions ? `minions: ${minions.up} up, ${minions.down} down, ${minions.pending} pending; ` : ''
  const lines = [
    paint('bold', inertLine(`${id}: ${roles.join(', ')}; ${place}; muster ${version}`)),
    counts + plural(openJobs, 'open job'),
    ...(view.fleetFingerprint ? [inertLine(`fleet fingerprint: ${view.fleetFingerprint}`)] : []),
    ...view.uplinks.map(({ address, linked, detail }) =>
      paint(linked ? 'green' : 'yellow', inertLine(`link to ${address}: ${detail}`)),
    ),
    ...(view.returners ?? []).map((returner) => returnerLine(returner, paint)),
    ...(view.tree.length > 0 ? [''] : []),
    ...view.tree.flatMap((node) => branch(node, shown, paint)),
    ...view.warnings.map((warning) => paint('red', inertLine(`warning: ${warning}`))),
  ]
  return `${lines.join('\n')}\n`
}

function returnerLine({ name, address, pending, lagMs, dropped, error }: ReturnerView, paint: Paint): string {
  const parts = [
    pending > 0 ? `${pending} to write, ${formatDuration(lagMs)} behind` : 'up to date',
    ...(dropped > 0 ? [`${dropped} never written`] : []),
    ...(error ? [`cannot write: ${error}`] : []),
  ]
  return paint(error ? 'red' : 'green', inertLine(`returner ${name} (${address}): ${parts.join('; ')}`))
}

function branch(node: NodeView, shown: number, paint: Paint): string[] {
  const down = node.minionsDown.length
  const minions = `${plural(node.minionsUp, 'minion')} up${down > 0 ? `, ${down} down` : ''}`
  const state = node.down === null ? minions : paint('red', inertLine(`DOWN: ${node.down}`))
  const below = [
    ...node.children.map((child) => branch(child, shown, paint)),
    ...downLines(node, shown).map((line) => [paint('yellow', inertLine(line))]),
  ]
  const drawn = below.flatMap((lines, index) => {
    const [first, rest] = index === below.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  ']
    return lines.map((line, row) => (row === 0 ? first : rest) + line)
  })
  return [`${inertLine(`${node.id} (${node.roles.join(', ')}; ${node.site})`)}  ${state}`, ...drawn]
}

/** One line for each reason. */
function downLines({ minionsDown }: NodeView, shown: number): string[] {
  const byReason = new Map<string, string[]>()
  for (const { id, reason } of minionsDown) append(byReason, reason, id)
  const groups = [...byReason].sort(([, a], [, b]) => b.length - a.length)
  const rest = groups.splice(shown).flatMap(([, ids]) => ids)
  if (rest.length > 0) groups.push(['for other reasons, which -v lists', rest])
  return groups.map(([reason, ids]) => {
    const names = foldIds(ids)
    return `${names.slice(0, shown).join(', ')}${names.length > shown ? `, ... (${ids.length})` : ''} down: ${reason}`
  })
}
