import { flag, seconds } from '../../core/params.ts'
import { declare } from '../../modules/context.ts'
import { openSession } from '../open-session.ts'

export const refreshPillar = declare({
  name: 'saltutil.refresh_pillar',
  help: 'Check that the pillar compiles. It is never cached, so there is nothing to refresh.',
  params: { wait: flag().default(false), timeout: seconds().optional() },
  run: (_, context) => openSession(context).then(() => true),
})
