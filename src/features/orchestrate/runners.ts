// Orchestration. The steps ask this master for jobs and runners in the name of the user who called the runner.

import { MusterError } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { JobContext } from '../../functions/executor.ts'
import { dict, flag, keywords, listOf, names, text } from '../../functions/params.ts'
import { Parts } from '../../functions/parts.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import { toCall } from '../../modules/shared/ask-fleet.ts'
import { OWNER } from '../../protocol/control/caller.ts'
import type { FleetReply, FleetRequest } from '../../protocol/control/fleet-requests.ts'
import { isNameInArgument } from '../../states/compile/names.ts'
import { type Dict, toDict } from '../../value/value.ts'
import { Catalog } from '../catalog.ts'
import { Events } from '../events/index.ts'
import { servePillar } from '../pillar/index.ts'
import { declare, type RunnerContext } from '../runner.ts'
import { masterJobContext, runRunner } from '../runners/index.ts'
import { orchestrationModules } from './orchestration.ts'
import { Orchestrator } from './orchestrator.ts'

/** How deep each orchestration is nested, by the signal that it hands to the runners that it calls. */
const depths = new WeakMap<AbortSignal, number>()

/** Salt's name for a master as the host of an orchestration. Its pillar is compiled for this id. */
const orchestratorId = ({ membership }: Pick<MasterContext, 'membership'>) =>
  `${membership.idOf(membership.key)}_master`

/** Serves a step's request. As with Ctrl-C on `muster -b`, a rollout that nobody follows any more is paused. */
async function* ask(
  { master, user, from, depth, stepPermissions }: RunnerContext,
  request: FleetRequest,
  signal: AbortSignal,
): AsyncIterable<FleetReply> {
  const { membership } = master
  const { self } = membership
  if (request.type === 'pillar')
    return yield await servePillar(master, self && { ...self, id: orchestratorId(master) }, request, signal)
  if (request.type === 'run') {
    stepPermissions.admitCall('runner', request.call)
    return yield* runRunner(master, { ...request, depth }, signal, from, stepPermissions)
  }
  let rolloutJid: string | undefined
  const chained = request.type === 'exec' ? { ...request, depth } : request
  for await (const reply of master.serve(chained, signal, OWNER)) {
    if (reply.type === 'job' && request.type === 'exec' && reply.job.rollout) rolloutJid = reply.job.jid
    yield reply
  }
  if (rolloutJid && signal.aborted)
    yield* master.serve({ type: 'job-steer', jid: rolloutJid, action: 'pause', user }, signal, OWNER)
}

function jobContext(context: RunnerContext): JobContext {
  const signal = AbortSignal.any([context.signal])
  const depth = (depths.get(context.signal) ?? 0) + 1
  if (depth > limits.jobMaxDepth)
    throw new MusterError('failed', `orchestrations may nest only ${limits.jobMaxDepth} deep. Does one call itself?`)
  depths.set(signal, depth)
  const parts = new Parts(new Orchestrator(context.master.parts.get(Events), context))
  return {
    ...masterJobContext({ ...context, signal }),
    parts,
    orchestrating: true,
    askMaster: (request) => ask(context, request, signal),
  }
}

/** Runs a function on the master, and gives its return under the orchestrator's id. */
async function execute(fun: string, kwargs: Dict, context: RunnerContext) {
  const { settings, log } = context.master
  const id = orchestratorId(context.master)
  const states = { ...settings.states, masterless: false }
  const executor = context.master.parts.get(Catalog).executor({ ...settings, id, states }, log, orchestrationModules)
  const call = { ...toCall(fun, [], kwargs), secrets: context.secrets }
  const { value, failure } = await executor.execute([call], jobContext(context))
  if (failure !== null) context.fail()
  return { data: new Map([[id, value]]), retcode: failure === null ? 0 : 1 }
}

const options = {
  saltenv: text().optional(),
  test: flag().optional(),
  exclude: names().optional(),
  pillar: dict().optional(),
  pillarenv: text().optional(),
}

export const orchestrate = declare({
  name: 'state.orchestrate',
  help: 'Apply state files on this master, whose salt.* states run jobs on the fleet in order.',
  params: { mods: listOf(text()), ...options, failhard: flag().optional() },
  async run(args, context) {
    const { data, retcode } = await execute('orchestrate.sls', toDict(args), context)
    return { data, outputter: 'highstate', retcode }
  },
})

export const orch = declare({ ...orchestrate, name: 'state.orch', help: 'The same as state.orchestrate.' })
export const sls = declare({ ...orchestrate, name: 'state.sls', help: 'The same as state.orchestrate.' })

export const orchestrateHigh = declare({
  name: 'state.orchestrate_high',
  help: 'Orchestrate states given as a dict, in the form of a state file.',
  params: { data: dict(), ...options },
  run: async (args, context) => (await execute('orchestrate.high', toDict(args), context)).data,
})

export const orchestrateSingle = declare({
  name: 'state.orchestrate_single',
  help: 'Orchestrate one state, given as a function, a name and its arguments.',
  params: { fun: text(), name: text(), kwargs: keywords(isNameInArgument) },
  run: async ({ kwargs, ...args }, context) =>
    (await execute('orchestrate.single', new Map([...kwargs, ...toDict(args)]), context)).data,
})

export const orchestrateShowSls = declare({
  name: 'state.orchestrate_show_sls',
  help: 'Return what the files of an orchestration declare, once rendered.',
  params: {
    mods: listOf(text()),
    saltenv: options.saltenv,
    test: options.test,
    pillar: options.pillar,
    pillarenv: options.pillarenv,
  },
  run: async (args, context) => (await execute('state.show_sls', toDict(args), context)).data,
})

export const orchShowSls = declare({
  ...orchestrateShowSls,
  name: 'state.orch_show_sls',
  help: 'The same as state.orchestrate_show_sls.',
})
