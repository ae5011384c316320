import { compileTarget } from '../../fleet/targeting.ts'
import { anything, flag } from '../../functions/params.ts'
import { issue, planJob } from '../../jobs/requests/submit.ts'
import { askFleet, targetParam, targetType, toCall } from '../../modules/shared/ask-fleet.ts'
import { toDict } from '../../value/value.ts'
import { declare } from '../runner.ts'
import { Mine } from './master.ts'
import { mineAnswer, mineQuestion, searchParams } from './search.ts'

export const get = declare({
  name: 'mine.get',
  help: "Return what the minions that match have in the mine. An entry's allow_tgt must match this master.",
  params: searchParams,
  run(args, { master, permissions, stepPermissions }) {
    const question = mineQuestion(args)
    // An entry may be a host's pillar or grains, so only a rule that names this runner reaches past the user's hosts.
    const limit = compileTarget(question.target, master.settings.nodegroups).usesGrains ? permissions : stepPermissions
    return mineAnswer(args, master.parts.get(Mine).find(question, undefined, limit))
  },
})

export const update = declare({
  name: 'mine.update',
  help: 'Run mine.update on the minions that match.',
  params: {
    tgt: targetParam(),
    tgt_type: targetType,
    clear: flag().default(false),
    mine_functions: anything().optional(),
    refresh_pillar: flag().default(true),
  },
  async run({ tgt, tgt_type, ...options }, { master, user, signal, permissions, fail }) {
    const answers = await askFleet({ tgt, tgt_type, timeout: undefined }, toCall('mine.update', [], toDict(options)), {
      user,
      fail,
      async *askMaster(request) {
        if (request.type !== 'exec') return
        yield* await issue(
          master,
          await planJob(master, request.submission, null, signal, permissions),
          request,
          null,
          signal,
        )
      },
    })
    return new Map(answers.map(({ id, ret }) => [id, ret]))
  },
})
