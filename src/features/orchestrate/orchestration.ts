// State runs on a master. They are no runs of its host, so they take no turn, and no blackout or `state.disable` stops them.

import type { ModuleTable } from '../../functions/registry.ts'
import { declare, type FunctionContext } from '../../modules/context.ts'
import { high, single, sls } from '../../states/functions/state.ts'
import { stateModules } from '../../states/modules.ts'
import { openSession } from '../../states/open-session.ts'
import { type RunArguments, reportingFaults, runPlan } from '../../states/run/apply.ts'
import { dataPlan, filesPlan, type Plan, singleState } from '../../states/run/plan.ts'

function orchestrate(plan: Plan, args: RunArguments, context: FunctionContext) {
  return reportingFaults(context, async () => runPlan(plan, await openSession(context, args), args, []))
}

const functions = {
  sls: declare({
    ...sls,
    name: 'orchestrate.sls',
    run: (args, context) => orchestrate(filesPlan('state.orchestrate', args.mods), args, context),
  }),
  high: declare({
    ...high,
    name: 'orchestrate.high',
    run: (args, context) => orchestrate(dataPlan('state.orchestrate_high', args.data), args, context),
  }),
  single: declare({
    ...single,
    name: 'orchestrate.single',
    run: (args, context) => orchestrate(dataPlan('state.orchestrate_single', singleState(args)), args, context),
  }),
}

/** For the executor of an orchestration. */
export const orchestrationModules: ModuleTable<FunctionContext> = {
  ...stateModules,
  orchestrate: async () => functions,
}
