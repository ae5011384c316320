// State runs on a master. They are not its host's own, so ignore the run lock, a blackout and `state.disable`.

import type { ModuleTable } from '../../functions/registry.ts'
import { declare, type FunctionContext } from '../../modules/context.ts'
import { high, single, sls } from '../../states/functions/state.ts'
import { openSession } from '../../states/open-session.ts'
import { type RunArguments, reportingFaults, runSelection } from '../../states/run/apply.ts'
import { dataSelection, filesSelection, type Selection, singleState } from '../../states/run/selection.ts'

function orchestrate(selection: Selection, args: RunArguments, context: FunctionContext) {
  return reportingFaults(context, async () => runSelection(selection, await openSession(context, args), args, []))
}

const functions = {
  sls: declare({
    ...sls,
    name: 'orchestrate.sls',
    run: (args, context) => orchestrate(filesSelection('state.orchestrate', args.mods), args, context),
  }),
  high: declare({
    ...high,
    name: 'orchestrate.high',
    run: (args, context) => orchestrate(dataSelection('state.orchestrate_high', args.data), args, context),
  }),
  single: declare({
    ...single,
    name: 'orchestrate.single',
    run: (args, context) => orchestrate(dataSelection('state.orchestrate_single', singleState(args)), args, context),
  }),
}

/** The modules that only an orchestration's executor has. */
export const orchestrationModules: ModuleTable<FunctionContext> = {
  orchestrate: async () => functions,
}
