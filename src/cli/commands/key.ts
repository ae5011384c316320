import { createInterface } from 'node:readline'
import { MusterError } from '../../base/errors.ts'
import {
  findKeys,
  type KeyAction,
  type KeyState,
  SALT_SECTIONS,
  type Section,
  sectionOf,
  selectKeys,
} from '../../protocol/control/key-selection.ts'
import type { KeyView } from '../../protocol/control/views.ts'
import { askFor, askForOne, type ClientOptions, currentUser, directoryOptions, logOptions } from '../client.ts'
import { command, type OptionValues, usageError } from '../command.ts'
import { EXIT } from '../exit-status.ts'
import { listKeys } from '../key-listing.ts'
import { inertLine } from '../output/inert.ts'
import { type Output, openOutput, outputOptions } from '../output/output.ts'
import { ignored, refused, saltAuthOptions, saltCommonOptions } from '../salt-options.ts'
import { notice, writeError } from '../terminal.ts'
import { tokenCommands } from './token.ts'

const some = { group: 'Actions (ID may be a glob, a list or a fingerprint):', type: 'string' } as const
const all = { ...some, type: 'boolean' } as const
const choice = { group: 'Choices:', type: 'boolean' } as const

const keyOptions = {
  'list-all': { ...all, alias: 'L', describe: "List the minions' keys; the default" },
  list: { ...some, alias: 'l', describe: 'List one kind: accepted, pending, rejected, denied, masters or relays' },
  accept: { ...some, alias: 'a', describe: 'Accept the pending key of ID' },
  'accept-all': { ...all, alias: 'A', describe: 'Accept every pending key' },
  reject: { ...some, alias: 'r', describe: 'Reject the pending key of ID' },
  'reject-all': { ...all, alias: 'R', describe: 'Reject every pending key' },
  delete: { ...some, alias: 'd', describe: 'Delete the key of ID, and end its link' },
  'delete-all': { ...all, alias: 'D', describe: "Delete every minion's key" },
  finger: { ...some, alias: 'f', describe: 'Show the fingerprint of ID' },
  'finger-all': { ...all, alias: 'F', describe: 'Show every fingerprint' },
  'finger-fleet': { ...all, describe: "Show the fleet's fingerprint, for a host that joins" },
  print: { ...some, alias: 'p', describe: 'Show the public key of ID' },
  'print-all': { ...all, alias: 'P', describe: 'Show every public key' },
  'include-accepted': { ...choice, describe: 'Reject accepted keys too' },
  'include-rejected': { ...choice, describe: 'Accept rejected keys too' },
  'include-all': { ...choice, describe: 'Both of those' },
  'include-denied': { ...choice, describe: "Act on keys that claim another's id; accepting one replaces the holder" },
  yes: { ...choice, alias: 'y', describe: 'Do not ask' },
  quiet: { ...choice, alias: 'q', describe: 'Do not ask, and print no results' },
  ...outputOptions,
  ...directoryOptions,
  'log-level': { ...logOptions['log-level'], alias: [] },
} as const

type KeyOptions = OptionValues<typeof keyOptions>

const LISTS: [RegExp, Section[]][] = [
  [/^acc/, ['minions']],
  [/^(pre|pen|un)/, ['minions_pre']],
  [/^rej/, ['minions_rejected']],
  [/^den/, ['minions_denied']],
  [/^mas/, ['local', 'masters']],
  [/^(rel|syn)/, ['relays']],
  [/^all/, SALT_SECTIONS],
]

const key = command({
  name: 'key',
  words: '',
  summary: 'List, accept, reject and delete keys',
  details: 'To enrol hosts with no manual accept, see: muster key token --help',
  options: {
    ...keyOptions,
    ...saltCommonOptions,
    ...saltAuthOptions(),
    'rotate-aes-key': ignored('string', 'minions share no key'),
    'preserve-minions': ignored('string', "a deleted minion's results stay in the job history"),
    'gen-keys': refused('string', "an agent makes its own key; enrol it with 'muster key token --id ID'"),
    'gen-signature': refused('boolean', "a token pins the fleet's identity"),
  },
  examples: [
    ['muster key -L', 'See who waits'],
    ['muster key -f web1', 'Check a fingerprint before accepting it'],
    ["muster key -a 'web*'", 'Accept pending keys'],
    ['muster key -d web1 -y', 'Remove a host'],
  ],
  async run(options) {
    const asked = (['list', 'accept', 'reject', 'delete', 'finger', 'print'] as const).flatMap((action) =>
      [options[action], options[`${action}-all`] ? (action === 'list' ? 'all' : '*') : undefined].flatMap((subject) =>
        subject === undefined ? [] : { action, subject },
      ),
    )
    if (asked.length > (options['finger-fleet'] ? 0 : 1)) throw usageError('give one action at a time.', 'key')
    const { action, subject } = asked[0] ?? { action: 'list', subject: 'all' }
    const output = await openOutput(options.quiet ? { ...options, out: 'quiet' } : options)
    if (options['finger-fleet']) return showFleet(options, output)
    if (action === 'list') return list(subject, options, output)
    if (action === 'finger' || action === 'print') return describe(action, subject, options, output)
    return change(action, subject, options, output)
  },
})

export const commands = [key, ...tokenCommands]

async function fetchKeys(options: ClientOptions): Promise<KeyView[]> {
  return (await askFor(options, { type: 'key-list' }, 'keys')).flatMap((reply) => reply.keys)
}

async function showFleet(options: KeyOptions, output: Output): Promise<number> {
  const { fleet, fleetFingerprint } = (await askForOne(options, { type: 'status' }, 'status')).status
  if (!fleet) throw new MusterError('unavailable', 'this host has not joined a fleet yet. Ask a master.')
  if (!fleetFingerprint) throw new MusterError('unavailable', 'the agent is of an older release. Restart it first.')
  output.show(fleetFingerprint, { layout: () => `${fleetFingerprint}\n` })
  return EXIT.ok
}

async function list(kind: string, options: KeyOptions, output: Output): Promise<number> {
  const sections = LISTS.find(([pattern]) => pattern.test(kind.toLowerCase()))?.[1]
  if (!sections) throw usageError(`there are no '${kind}' keys.`, 'key')
  const keys = await fetchKeys(options)
  const { value, layout } = listKeys(keys, { sections })
  output.show(value, { layout })
  if (sections === SALT_SECTIONS && !output.chosen) {
    const others = keys.filter((one) => !SALT_SECTIONS.includes(sectionOf(one)))
    if (others.length > 0) writeError(`\n${listKeys(others).layout(output.errorPaint)}`)
  }
  return EXIT.ok
}

async function describe(action: 'finger' | 'print', subject: string, options: KeyOptions, output: Output) {
  const keys = findKeys(await fetchKeys(options), subject)
  const { value, layout } = listKeys(keys, { detail: (one) => (action === 'finger' ? one.fingerprint : one.key) })
  output.show(value, { layout })
  if (keys.length === 0) throw new MusterError('unavailable', `'${subject}' matches no key. See: muster key -L`)
  return EXIT.ok
}

function statesFor(action: KeyAction, options: KeyOptions): KeyState[] {
  const takes = (state: 'accepted' | 'rejected') =>
    action === 'delete' || options['include-all'] || options[`include-${state}`]
  const denied: KeyState[] = options['include-denied'] ? ['denied'] : []
  return ['pending', ...(['accepted', 'rejected'] as const).filter(takes), ...denied]
}

async function change(action: KeyAction, subject: string, options: KeyOptions, output: Output): Promise<number> {
  const keys = await fetchKeys(options)
  const { chosen, passedOver } = selectKeys(keys, subject, action, statesFor(action, options))
  for (const sentence of passedOver) notice(sentence)
  if (chosen.length === 0) {
    output.show(new Map(), { layout: () => '' })
    if (passedOver.length === 0)
      notice(`The key glob '${subject}' does not match any ${action === 'delete' ? '' : 'unaccepted '}keys.`)
    return subject === '*' ? EXIT.ok : EXIT.unavailable
  }

  const done = `${action.replace(/e$/, '')}ed`
  if (!options.quiet) {
    const paint = output.outputter.strict ? output.errorPaint : output.paint
    output.writeAside(`The following keys are going to be ${done}:\n${listKeys(chosen).layout(paint)}`)
    if (action === 'accept') for (const one of chosen) warnOfAccepting(one, keys)
    if (!options.yes) await confirm(action !== 'delete')
  }
  const ids = new Set(chosen.map(({ id }) => id))
  const shown = keys.filter(({ id }) => ids.has(id))
  const replacing = shown.filter(({ state }) => action === 'accept' && state === 'accepted').map(({ key }) => key)
  const request = {
    type: 'key-change',
    action,
    keys: chosen.map((one) => one.key),
    replacing,
    shown,
    user: currentUser(),
  } as const
  const changed = (await askFor(options, request, 'keys')).flatMap((reply) => reply.keys)
  const wanted = changed.filter((one) => request.keys.includes(one.key))
  const line = ({ id, roles }: KeyView) => `Key for ${roles.includes('minion') ? 'minion' : roles[0]} ${id} ${done}.`
  output.show(listKeys(wanted).value, { layout: () => wanted.map((one) => `${inertLine(line(one))}\n`).join('') })
  return wanted.length === chosen.length ? EXIT.ok : EXIT.failed
}

function warnOfAccepting({ id, roles, fingerprint }: KeyView, keys: KeyView[]): void {
  const isHeld = keys.some((other) => other.id === id && other.state === 'accepted')
  if (isHeld) notice(`${fingerprint} will replace the key that holds ${id} now.`)
  if (roles.some((role) => role !== 'minion')) notice(`${id} asks to be a ${roles.join(' and a ')}.`)
}

/** An empty answer takes the default. The end of input never does. */
async function confirm(byDefault: boolean): Promise<void> {
  writeError(`Proceed? ${byDefault ? '[n/Y]' : '[N/y]'} `)
  const answer = await createInterface({ input: process.stdin })[Symbol.asyncIterator]().next()
  if (answer.done || !process.stdin.isTTY) writeError('\n')
  if (answer.done) throw new MusterError('failed', 'there was no answer, so nothing was changed. In a script, give -y.')
  const agreed = answer.value.trim() === '' ? byDefault : /^y(es)?$/i.test(answer.value.trim())
  if (!agreed) throw new MusterError('failed', 'nothing was changed.')
}
