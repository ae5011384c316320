// State runs on a master. They are no runs of its host, so they take no turn, and no blackout or `state.disable` stops them.
import { declare, type FunctionContext } from '../modules/context.ts'
import type { ModuleTable } from '../modules/registry.ts'
import { high, single, sls } from './functions/state.ts'
import { stateModules } from './modules.ts'
import { openSession } from './open-session.ts'
import { type RunArguments, reportingFaults, runPlan } from './run/apply.ts'
import { dataPlan, filesPlan, type Plan, singleState } from './run/plan.ts'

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
