// Salt's wheel functions for keys, in Salt's shapes. They choose keys as `muster key` does.

import { MusterError } from '../../base/errors.ts'
import { anything, dict, flag, keywords, listOf, param, rest, text } from '../../functions/params.ts'
import {
  findKeys,
  type KeyAction,
  type KeyState,
  SALT_SECTIONS,
  sectionOf,
  selectKeys,
} from '../../protocol/control/key-selection.ts'
import type { KeyView } from '../../protocol/control/views.ts'
import { compareText } from '../../value/python-order.ts'
import { str } from '../../value/python-text.ts'
import type { Dict, Plain } from '../../value/value.ts'
import { declare, type RunnerContext } from '../runner.ts'
import { Registrar } from './registrar.ts'

const match = param('an id, a glob or a fingerprint, or a list of them', true, (value) =>
  listOf(text()).read(value)?.value.join(),
)
const no = flag().default(false)
const LOCAL = ['master.pem', 'master.pub']

/** Salt's wheel has no section for masters and relays, so these functions see only minions' keys. */
function minionKeys({ master }: RunnerContext): KeyView[] {
  const keys = master.parts.get(Registrar).keys()
  return keys.filter((key) => SALT_SECTIONS.includes(sectionOf(key))).sort((a, b) => compareText(a.id, b.id))
}

function idsBySection(keys: KeyView[], sections = [...new Set(keys.map(sectionOf))]): Map<string, Plain> {
  return new Map(sections.map((name) => [name, keys.filter((key) => sectionOf(key) === name).map(({ id }) => id)]))
}

function detailsBySection(keys: KeyView[], detail: 'key' | 'fingerprint'): Map<string, Plain> {
  const details = (name: string) =>
    keys.flatMap((key) => (sectionOf(key) === name ? [[key.id, key[detail]] as const] : []))
  return new Map(keys.map(sectionOf).map((name) => [name, new Map(details(name))]))
}

function ownKey({ master }: RunnerContext): KeyView | undefined {
  return master.parts.get(Registrar).view(master.membership.key)
}

/** Changes the matching keys, and returns the keys that match afterwards. `among` narrows which may be changed. */
async function change(
  action: KeyAction,
  expression: string,
  states: Partial<Record<KeyState, boolean>>,
  context: RunnerContext,
  among: (key: KeyView) => boolean = () => true,
): Promise<Plain> {
  const registrar = context.master.parts.get(Registrar)
  const keys = minionKeys(context)
  const taken = (['pending', 'accepted', 'rejected', 'denied'] as const).filter(
    (state) => states[state] ?? state === 'pending',
  )
  const { chosen, passedOver } = selectKeys(keys, expression, action, taken)
  for (const sentence of passedOver) context.notice(sentence)
  const changes = chosen.filter(among).map((view) => ({
    view,
    holders: action === 'accept' ? keys.filter(({ id, state }) => id === view.id && state === 'accepted') : [],
  }))
  // A master or relay that is also a minion is listed here, and a user may not change its key.
  context.permissions.admitKeys(changes.flatMap(({ view, holders }) => [view, ...holders]))
  for (const { view, holders } of changes) {
    const replacing = holders.map(({ key }) => key)
    registrar.change(action, view.key, replacing, context.user, context.depth, context.from)
  }
  await registrar.stored()
  return idsBySection(findKeys(minionKeys(context), expression))
}

/** As `change`, for a dict such as `{minions_pre: [web1]}`, which names each key under its present section. */
function changeListed(action: KeyAction, listed: Dict, states: Parameters<typeof change>[2], context: RunnerContext) {
  const idsIn = (section: string) => listOf(text()).read(listed.get(section))?.value ?? []
  const expression = [...listed.keys()].flatMap((section) => idsIn(str(section))).join()
  return change(action, expression, states, context, (key) => idsIn(sectionOf(key)).includes(key.id))
}

const EVERY_STATE = { accepted: true, rejected: true, denied: true }

export const listAll = declare({
  name: 'key.list_all',
  help: 'List the ids of all keys, by their state.',
  params: {},
  run: (_, context) => idsBySection(minionKeys(context), SALT_SECTIONS).set('local', LOCAL),
})

export const list = declare({
  name: 'key.list',
  help: 'List the ids of the keys in one state: accepted, pre or unaccepted, rejected, denied, or all.',
  params: { match: text() },
  run({ match: state }, context) {
    if (state.startsWith('all')) return listAll.run({}, context)
    const section = SALT_SECTIONS[[/^acc/, /^(pre|un)/, /^rej/, /^den/].findIndex((start) => start.test(state))]
    if (section) return idsBySection(minionKeys(context), [section])
    throw new MusterError('usage', `there are no '${state}' keys. Give accepted, pre, rejected, denied or all.`)
  },
})

export const nameMatch = declare({
  name: 'key.name_match',
  help: 'List the ids that match, by their state.',
  params: { match },
  run: ({ match }, context) => idsBySection(findKeys(minionKeys(context), match)),
})

export const finger = declare({
  name: 'key.finger',
  help: 'Give the fingerprints of the keys that match. They are always SHA-256.',
  params: { match, hash_type: text().optional() },
  run: ({ match }, context) => detailsBySection(findKeys(minionKeys(context), match), 'fingerprint'),
})

export const print = declare({
  name: 'key.print',
  help: 'Give the public keys that match.',
  params: { match },
  run: ({ match }, context) => detailsBySection(findKeys(minionKeys(context), match), 'key'),
})

export const keyStr = declare({ ...print, name: 'key.key_str' })

export const fingerMaster = declare({
  name: 'key.finger_master',
  help: "Give this master's fingerprint.",
  params: { hash_type: text().optional() },
  run: (_, context) => ({ local: { 'master.pub': ownKey(context)?.fingerprint } }),
})

export const masterKeyStr = declare({
  name: 'key.master_key_str',
  help: "Give this master's public key.",
  params: {},
  run: (_, context) => ({ local: { 'master.pub': ownKey(context)?.key } }),
})

export const accept = declare({
  name: 'key.accept',
  help: 'Accept the pending keys that match. Accepting a denied key replaces the holder of its id.',
  params: { match, include_rejected: no, include_denied: no },
  run: (args, context) =>
    change('accept', args.match, { rejected: args.include_rejected, denied: args.include_denied }, context),
})

export const acceptDict = declare({
  name: 'key.accept_dict',
  help: 'Accept the keys in a dict of lists, such as key.list gives.',
  params: { match: dict(), include_rejected: no, include_denied: no },
  run: (args, context) =>
    changeListed('accept', args.match, { rejected: args.include_rejected, denied: args.include_denied }, context),
})

export const reject = declare({
  name: 'key.reject',
  help: 'Reject the pending keys that match.',
  params: { match, include_accepted: no, include_denied: no },
  run: (args, context) =>
    change('reject', args.match, { accepted: args.include_accepted, denied: args.include_denied }, context),
})

export const rejectDict = declare({
  name: 'key.reject_dict',
  help: 'Reject the keys in a dict of lists, such as key.list gives.',
  params: { match: dict(), include_accepted: no, include_denied: no },
  run: (args, context) =>
    changeListed('reject', args.match, { accepted: args.include_accepted, denied: args.include_denied }, context),
})

export const remove = declare({
  name: 'key.delete',
  help: 'Delete the keys that match, and end their links.',
  params: { match },
  run: ({ match }, context) => change('delete', match, EVERY_STATE, context),
})

export const removeDict = declare({
  name: 'key.delete_dict',
  help: 'Delete the keys in a dict of lists, such as key.list gives.',
  params: { match: dict() },
  run: ({ match }, context) => changeListed('delete', match, EVERY_STATE, context),
})

export const gen = declare({
  name: 'key.gen',
  help: 'Fail: an agent makes its own key, and a token enrols it.',
  params: { args: rest(anything()), kwargs: keywords() },
  run() {
    throw new MusterError('usage', 'an agent makes its own key. Enrol it with a token: muster key token --id ID')
  },
})

export const genAccept = declare({ ...gen, name: 'key.gen_accept' })
