// Presence, in Salt's shapes. Each is a lookup: nothing is sent to the fleet.

import { parseAddress } from '../../base/address.ts'
import { inIdOrder } from '../../base/order.ts'
import { plural } from '../../base/plural.ts'
import { VERSION } from '../../base/version.ts'
import { isHub } from '../../fleet/authority.ts'
import type { Arguments } from '../../functions/declare.ts'
import { flag, listOf, oneOf, param, seconds, text } from '../../functions/params.ts'
import { withinRights } from '../../jobs/master/selection.ts'
import { TARGET_TYPES } from '../../protocol/job.ts'
import type { Grant } from '../../protocol/records.ts'
import { readWord } from '../../render/word.ts'
import type { Plain, Value } from '../../value/value.ts'
import { Registrar } from '../enrolment/index.ts'
import { declare, type RunnerContext } from '../runner.ts'

function expressionOf(value: Value): string | undefined {
  return Array.isArray(value) ? listOf(text()).read(value)?.value.join() : text().read(value)?.value
}

/** Salt's two time-outs bound a ping that muster does not need, and are accepted for the scripts that pass them. */
const targeted = {
  tgt: param('text or a list of ids', true, expressionOf).default('*'),
  tgt_type: oneOf(...TARGET_TYPES).default('glob'),
  timeout: seconds().optional(),
  gather_job_timeout: seconds().optional(),
}
const listed = { subset: listOf(text()).optional(), show_ip: flag().default(false) }

interface Split {
  up: Grant[]
  down: Grant[]
}

async function split(
  { master, notice, signal }: RunnerContext,
  select: () => Grant[] | Promise<Grant[]>,
): Promise<Split> {
  const { presenceTracker } = master
  // A revoked master has no minions, which must not read as none being down.
  master.membership.authority()
  const doubtful = presenceTracker.inDoubt()
  if (doubtful > 0)
    notice(`waiting a moment for ${plural(doubtful, 'minion')} whose relay or master has just gone or restarted`)
  await presenceTracker.settled(signal)
  const minions = (await select()).toSorted(inIdOrder)
  return {
    up: minions.filter(({ key }) => !presenceTracker.absence(key)),
    down: minions.filter(({ key }) => presenceTracker.absence(key)),
  }
}

function splitTargeted({ tgt, tgt_type }: Arguments<typeof targeted>, context: RunnerContext): Promise<Split> {
  // Only a list target reads `[a,b]` as a list: to a glob, that is a set of characters.
  const list = tgt_type === 'list' && tgt.startsWith('[') ? expressionOf(readWord(tgt, () => true)) : undefined
  const target = { type: tgt_type, expression: list ?? tgt, delimiter: ':', site: null }
  const { master, permissions, signal, notice } = context
  return split(context, async () => {
    const matches = await master.selection.resolve(target, { pillar: false, within: withinRights(permissions), signal })
    if (permissions.isLimited) for (const text of matches.notices) notice(text)
    return matches.minions
  })
}

async function splitListed({ subset }: Arguments<typeof listed>, context: RunnerContext): Promise<Split> {
  return split(context, () => context.master.selection.minions().filter(({ id }) => !subset || subset.includes(id)))
}

const ids = (minions: Grant[]): string[] => minions.map(({ id }) => id)

export const status = declare({
  name: 'manage.status',
  help: 'List the minions that are up, and those that are down.',
  params: { output: flag().default(true), ...targeted },
  async run(args, context) {
    const { up, down } = await splitTargeted(args, context)
    return { up: ids(up), down: ids(down) }
  },
})

export const up = declare({
  name: 'manage.up',
  help: 'List the minions that are linked.',
  params: targeted,
  run: async (args, context) => ids((await splitTargeted(args, context)).up),
})

export const down = declare({
  name: 'manage.down',
  help: 'List the minions that are not linked, and with removekeys delete their keys.',
  params: { removekeys: flag().default(false), ...targeted },
  async run(args, context) {
    const { down } = await splitTargeted(args, context)
    if (args.removekeys && !context.signal.aborted) await removeKeys(down, context)
    return ids(down)
  },
})

/** Deletes keys, except those of relays, masters, and minions that may be alive behind an unreachable relay. */
async function removeKeys(minions: Grant[], context: RunnerContext): Promise<void> {
  const { master, notice, permissions, user, depth, from } = context
  const gone = minions.filter((grant) => !isHub(grant) && master.presenceTracker.isSurelyDown(grant))
  permissions.admitDeletion(ids(gone))
  for (const { key } of gone) master.parts.get(Registrar).change('delete', key, [], user, depth, from)
  await master.parts.get(Registrar).stored()
  const kept = minions.length - gone.length
  if (kept > 0)
    notice(`kept the keys of ${plural(kept, 'host')}: relays, masters, and minions whose site has a relay out of reach`)
}

function listing(name: string, help: string, side: keyof Split) {
  return declare({
    name,
    help,
    params: listed,
    async run(args, context): Promise<Plain> {
      const minions = (await splitListed(args, context))[side]
      if (!args.show_ip) return ids(minions)
      const { presence } = context.master.presenceTracker
      const addressOf = (key: string) => (presence.links(key).at(-1) ?? presence.absence(key))?.address
      return new Map(minions.map(({ id, key }) => [id, ipOf(addressOf(key))]))
    },
  })
}

function ipOf(address: string | null | undefined): string | null {
  return address ? parseAddress(address, 'address').host : null
}

export const present = listing('manage.present', 'List the minions that are linked.', 'up')
export const alived = listing('manage.alived', 'As manage.present.', 'up')
export const allowed = listing('manage.allowed', 'As manage.present.', 'up')
export const joined = listing('manage.joined', 'As manage.present.', 'up')
export const notPresent = listing('manage.not_present', 'List the minions that are not linked.', 'down')
export const notAlived = listing('manage.not_alived', 'As manage.not_present.', 'down')
export const notAllowed = listing('manage.not_allowed', 'As manage.not_present.', 'down')
export const notReaped = listing('manage.not_reaped', 'As manage.not_present.', 'down')

export const versions = declare({
  name: 'manage.versions',
  help: "Group the minions by how their release compares with this master's.",
  params: {},
  async run(_, context) {
    const { presenceTracker, selection } = context.master
    const { up, down } = await split(context, () => selection.minions())
    const groups = new Map<string, Map<string, string | boolean>>()
    const add = (group: string, id: string, value: string | boolean) =>
      groups.set(group, (groups.get(group) ?? new Map()).set(id, value))
    for (const { id, key } of up) {
      const version = presenceTracker.presence.links(key).at(-1)?.version ?? ''
      const order = version.localeCompare(VERSION, 'en', { numeric: true })
      add(order === 0 ? 'Up to date' : order < 0 ? 'Minion requires update' : 'Minion newer than master', id, version)
    }
    for (const { id } of down) add('Minion offline', id, false)
    return new Map<string, Plain>([...groups, ['Master', VERSION]])
  },
})
