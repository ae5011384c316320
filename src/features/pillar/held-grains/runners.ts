// The runners with which an operator lists, accepts and refuses held changes of grains.

import { MusterError } from '../../../base/errors.ts'
import type { Arguments } from '../../../functions/declare.ts'
import { text } from '../../../functions/params.ts'
import { targetParam, targetType } from '../../../modules/shared/ask-fleet.ts'
import type { Grant } from '../../../protocol/records.ts'
import { str } from '../../../value/python-text.ts'
import type { Plain } from '../../../value/value.ts'
import { declare, type RunnerContext } from '../../runner.ts'
import { HeldGrains, type Hold } from './held-grains.ts'

const deciding = { tgt: targetParam(), change: text(), tgt_type: targetType }

async function holds(
  { tgt, tgt_type }: Omit<Arguments<typeof deciding>, 'change'>,
  { master, from }: RunnerContext,
): Promise<[Grant, Hold][]> {
  if (from !== null) throw new MusterError('unavailable', 'held grains are for an operator, and no minion may ask.')
  master.membership.authority()
  const found: [Grant, Hold][] = []
  for (const grant of master.selection.match({ type: tgt_type, expression: tgt, delimiter: ':', site: null }).minions) {
    const hold = await master.parts.get(HeldGrains).holdOn(grant)
    if (hold) found.push([grant, hold])
  }
  return found
}

export const waiting = declare({
  name: 'grains.waiting',
  help: 'List the changed grains that would give a host other pillar, and are held.',
  params: { tgt: targetParam().default('*'), tgt_type: targetType },
  async run(args, context) {
    const found = await holds(args, context)
    if (found.length > 0) context.notice('to decide: muster run grains.accept TARGET CHANGE, or grains.refuse')
    const show = ({ code, changes, refused }: Hold): Plain => ({
      change: code,
      state: refused ? 'refused' : 'waiting',
      grains: new Map(changes.map(({ name, held, value }) => [name, { held, claimed: value }])),
    })
    return new Map(found.map(([{ id }, hold]) => [id, show(hold)]))
  },
})

function decision(action: 'accept' | 'refuse', help: string) {
  return declare({
    name: `grains.${action}`,
    help,
    params: deciding,
    async run(args, context) {
      const { master, user, jid } = context
      const heldGrains = master.parts.get(HeldGrains)
      const chosen = (await holds(args, context)).filter(([, { code }]) => code === args.change)
      if (chosen.length === 0) {
        throw new MusterError(
          'failed',
          `no host of ${args.tgt} has the change ${args.change}, or has it any more. See: muster run grains.waiting`,
        )
      }
      const atMs = Math.floor(master.clock.wall())
      const minions = chosen.map(([{ id }]) => id)
      const names = chosen[0]?.[1].changes.map(({ name }) => str(name))
      master.hooks.audit({
        user,
        action: `grains.${action}`,
        jid,
        target: args.tgt,
        minions,
        detail: `${args.change}: ${names}`,
      })
      await Promise.all(
        chosen.map(([grant, { changes }]) =>
          heldGrains[action](
            grant,
            changes.map((change) => ({ ...change, atMs })),
          ),
        ),
      )
      return minions
    },
  })
}

export const accept = decision(
  'accept',
  'Let the hosts that wait with this change of grains have the pillar that it gives.',
)
export const refuse = decision('refuse', 'Keep the grains of the hosts that wait with this change, and stop asking.')
