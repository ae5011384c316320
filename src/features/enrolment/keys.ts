// Lists, accepts, rejects and deletes keys. Nothing is awaited between a check and its change, so no check goes stale.

import * as v from 'valibot'
import { groupBy } from '../../base/batches.ts'
import { MusterError } from '../../base/errors.ts'
import { bareCall } from '../../protocol/calls.ts'
import { NoticeReply } from '../../protocol/control/fleet-requests.ts'
import { tagged, UserField } from '../../protocol/control/rpc.ts'
import { KeyView } from '../../protocol/control/views.ts'
import { Key } from '../../protocol/names.ts'
import { always, defineRpc } from '../rpc.ts'
import { Registrar } from './registrar.ts'

export const ShownKey = v.omit(KeyView, ['fingerprint', 'local'])
type ShownKey = v.InferOutput<typeof ShownKey>

const Change = tagged('key-change', {
  action: v.picklist(['accept', 'reject', 'delete']),
  keys: v.array(Key),
  /** The keys that now hold an id and may be replaced: only those that the operator was shown. */
  replacing: v.optional(v.array(Key)),
  /** The keys, and others with the same ids, as the operator saw them. A key that has changed since is left alone. */
  shown: v.optional(v.array(ShownKey)),
  user: v.optional(UserField),
})
type Change = v.InferOutput<typeof Change>

const KeysReply = tagged('keys', { keys: v.array(KeyView) })

export const listKeys = defineRpc({
  request: tagged('key-list', {}),
  replies: [KeysReply],
  allow: { owner: always, user: (_, { permissions }) => permissions.require('wheel', bareCall('key.list_all')) },
  *master(_, { master }) {
    yield { type: 'keys', keys: master.parts.get(Registrar).keys() }
  },
})

/** Replies with the changed keys (a deleted one as it was), and a notice for each key that could not be changed. */
export const changeKeys = defineRpc({
  request: Change,
  replies: [NoticeReply, KeysReply],
  allow: {
    owner: always,
    user: ({ action }, { permissions }) => permissions.require('wheel', bareCall(`key.${action}`)),
  },
  refusal: ({ action }) => ({ action: `key.${action}` }),
  async *master(change, { master, caller: { permissions } }) {
    const registrar = master.parts.get(Registrar)
    const { action, replacing = [], user } = change
    const keys = [...new Set(change.keys)]
    permissions.admitKeys([...keys, ...replacing].flatMap((key) => registrar.view(key) ?? []))
    const objections = objectionsTo({ ...change, keys }, registrar)
    const refusals = [...new Set(objections.values())]
    const changed: KeyView[] = []
    for (const key of keys.filter((each) => !objections.has(each))) {
      try {
        changed.push(registrar.change(action, key, replacing, user))
      } catch (error) {
        if (!(error instanceof MusterError) || error.kind !== 'failed') throw error
        refusals.push(error.message)
      }
    }
    await registrar.stored()
    for (const text of refusals) yield { type: 'notice', text }
    yield { type: 'keys', keys: changed }
  },
})

/** The keys that must be left alone, each with the reason. */
function objectionsTo({ action, keys, shown }: Change, registrar: Registrar): Map<Key, string> {
  const objections = new Map<Key, string>()
  if (shown) {
    const seen = new Map(shown.map((view) => [view.key, view]))
    const claimants = groupBy(action === 'accept' ? registrar.keys() : [], ({ id }) => id)
    for (const key of keys) {
      const then = seen.get(key)
      if (!then) throw new MusterError('usage', 'a key is to be changed that is not among those shown.')
      const difference = differenceOf(then, registrar.view(key)) ?? newRival(claimants.get(then.id) ?? [], seen)
      if (difference) objections.set(key, `left the key of ${then.id}: ${difference} since it was shown. Look again.`)
    }
  }
  const accepting = action === 'accept' ? keys.flatMap((key) => registrar.view(key) ?? []) : []
  for (const [id, rivals] of groupBy(accepting, (view) => view.id)) {
    if (rivals.length === 1) continue
    const text = `left ${rivals.length} keys that claim the id ${id}: only one can have it. Choose it by its fingerprint.`
    for (const { key } of rivals) objections.set(key, text)
  }
  return objections
}

/** How a key has changed since it was shown, or null. A pending key may ask again with another id, role or site. */
function differenceOf(then: ShownKey, now: KeyView | undefined): string | null {
  if (!now) return 'it was deleted'
  if (now.state !== then.state) return `it has gone from ${then.state} to ${now.state}`
  const claimOf = ({ id, roles, site }: ShownKey): string => `${id}, a ${roles.join(' and ')} in ${site},`
  return claimOf(now) === claimOf(then) ? null : `it has become ${claimOf(now)}`
}

function newRival(claimants: KeyView[], seen: Map<Key, ShownKey>): string | null {
  const rival = claimants.find(({ key, state }) => state !== 'rejected' && seen.get(key)?.state !== state)
  if (!rival) return null
  return `another key has ${rival.state === 'accepted' ? 'been accepted for' : 'claimed'} this id`
}
