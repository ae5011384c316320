import { batches } from '../../base/batches.ts'
import { limits } from '../../base/limits.ts'
import { rulesFor } from '../../jobs/master/peer-rules.ts'
import { bareCall } from '../../protocol/calls.ts'
import { always, defineRpc } from '../rpc.ts'
import { Mine } from './master.ts'
import { mineOptions } from './options.ts'
import { MineReply, MineRequest } from './protocol.ts'
export const getMine = defineRpc({
  request: MineRequest,
  replies: [MineReply],
  allow: {
    owner: always,
    minion({ names }, { grant }, { settings }) {
      const [master, rules] = [settings.id, mineOptions.of(settings).readers]
      if (rules)
        for (const fun of names) rulesFor({ section: 'mine_get', rules, caller: grant.id, master, call: bareCall(fun) })
    },
  },
  isRepeatable: () => true,
  *master(question, { master, caller: { minion } }) {
    const findings = master.parts.get(Mine).find(question, minion?.grant)
    for (const found of batches(findings, limits.frameMaxBytes / 16, ([, , { length }]) => 500 + length))
      yield { type: 'mine', found }
  },
})
