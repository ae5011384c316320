import { flag, seconds } from '../../functions/params.ts'
import { declare } from '../../modules/context.ts'
import { openSession } from '../../states/open-session.ts'

export const refreshPillar = declare({
  name: 'saltutil.refresh_pillar',
  help: 'Compile the pillar, and take up its schedule, mine_functions and minion_blackout. Nothing else of it is kept.',
  params: { wait: flag().default(false), timeout: seconds().optional() },
  run: (_, context) => openSession(context).then(() => true),
})
