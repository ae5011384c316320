import { append } from '../../core/batches.ts'
import { dict, flag, keywords, listOf, text } from '../../core/params.ts'
import type { Plain } from '../../core/value.ts'
import { declare, type FunctionContext } from '../../modules/context.ts'
import { showChunk } from '../compile/chunk.ts'
import { type High, showHigh } from '../compile/high.ts'
import { chunksAsWritten, compileLow } from '../compile/low.ts'
import { findSls } from '../compile/sls.ts'
import { environmentParams, openSession, type SessionOptions } from '../open-session.ts'
import { applyPlan, DISABLED_GRAIN, disabledNames, reportingFaults, runParams } from '../run/apply.ts'
import { dataPlan, filesPlan, loadNamed, loadTop, singleState, topOf, topPlan } from '../run/plan.ts'
import { currentHolder, describeHolder } from '../run/turn.ts'
import type { Session } from '../session.ts'

const mods = listOf(text())
const showParams = { test: flag().optional(), ...environmentParams, queue: flag().default(false) }

export const apply = declare({
  name: 'state.apply',
  help: 'Apply the state files named, or with none the highstate. With test=True, only say what would change.',
  params: { mods: mods.optional(), ...runParams },
  run: (args, context) => applyPlan(filesPlan('state.apply', args.mods), args, context),
})

export const test = declare({
  ...apply,
  name: 'state.test',
  help: 'The same as state.apply with test=True.',
  run: (args, context) => applyPlan(filesPlan('state.test', args.mods), { ...args, test: true }, context),
})

export const sls = declare({
  name: 'state.sls',
  help: 'Apply the state files named.',
  params: { mods, ...runParams },
  run: (args, context) => applyPlan(filesPlan('state.sls', args.mods), args, context),
})

export const highstate = declare({
  name: 'state.highstate',
  help: 'Apply all that the top file gives this host.',
  params: runParams,
  run: (args, context) => applyPlan(filesPlan('state.highstate', undefined), args, context),
})

export const top = declare({
  name: 'state.top',
  help: 'Apply all that another top file gives this host.',
  params: { topfn: text(), ...runParams },
  run: (args, context) => applyPlan(topPlan('state.top', args.topfn), args, context),
})

export const slsId = declare({
  name: 'state.sls_id',
  help: 'Apply one ID of the state files named, with its requisites.',
  params: { id_: text(), mods, ...runParams },
  run: (args, context) => applyPlan({ ...filesPlan('state.sls_id', args.mods), onlyId: args.id_ }, args, context),
})

export const single = declare({
  name: 'state.single',
  help: 'Apply one state, given as a function, a name and its arguments.',
  params: { fun: text(), name: text(), ...runParams, kwargs: keywords() },
  run: (args, context) => applyPlan(dataPlan('state.single', singleState(args)), args, context),
})

export const high = declare({
  name: 'state.high',
  help: 'Apply states given as a dict, in the form of a state file.',
  params: { data: dict(), ...runParams },
  run: (args, context) => applyPlan(dataPlan('state.high', args.data), args, context),
})

function show(args: SessionOptions, context: FunctionContext, view: (session: Session) => Promise<Plain>) {
  return reportingFaults(context, async () => view(await openSession(context, args)))
}

const showLow = (loaded: High) => compileLow(loaded).chunks.map(showChunk)

export const showSls = declare({
  name: 'state.show_sls',
  help: 'Return what the state files named declare, once rendered.',
  params: { mods, ...showParams },
  run: (args, context) => show(args, context, (session) => loadNamed(session, args.mods).then(showHigh)),
})

export const showLowSls = declare({
  name: 'state.show_low_sls',
  help: 'List the states of the files named, in order.',
  params: { mods, ...showParams },
  run: (args, context) =>
    show(args, context, async (session) => chunksAsWritten(await loadNamed(session, args.mods)).map(showChunk)),
})

export const showHighstate = declare({
  name: 'state.show_highstate',
  help: 'Return what the highstate declares, once rendered.',
  params: showParams,
  run: (args, context) => show(args, context, (session) => loadTop(session).then(showHigh)),
})

export const showLowstate = declare({
  name: 'state.show_lowstate',
  help: 'List the states of the highstate, in order.',
  params: showParams,
  run: (args, context) => show(args, context, (session) => loadTop(session).then(showLow)),
})

export const showStates = declare({
  name: 'state.show_states',
  help: 'List the state files of the highstate, with those that they include.',
  params: showParams,
  run: (args, context) =>
    show(args, context, async (session) => [
      ...new Set(compileLow(await loadTop(session)).chunks.map((each) => each.sls)),
    ]),
})

export const showTop = declare({
  name: 'state.show_top',
  help: 'Return the state files that the top file gives this host, by environment.',
  params: showParams,
  run: (args, context) =>
    show(args, context, async (session) => {
      const byEnv = new Map<string, string[]>()
      for (const { env, name } of (await topOf(session)) ?? []) append(byEnv, env, name)
      return byEnv
    }),
})

export const slsExists = declare({
  name: 'state.sls_exists',
  help: 'Return whether all the state files named exist.',
  params: { mods, ...showParams },
  async run(args, context) {
    const session = await openSession(context, args)
    return (await Promise.all(args.mods.map((name) => findSls(session, session.saltenv ?? 'base', name)))).every(
      Boolean,
    )
  },
})

export const running = declare({
  name: 'state.running',
  help: 'Describe the state run that is in progress, if there is one.',
  params: {},
  run: (_, context) => [currentHolder(context)].flatMap((holder) => (holder ? describeHolder(holder) : [])),
})

const switching = (verb: 'disable' | 'enable', help: string) =>
  declare({
    name: `state.${verb}`,
    help,
    params: { states: mods },
    async run({ states }, context) {
      const others = (await disabledNames(context)).filter((name) => !states.includes(name))
      await context.call('grains.setval', [DISABLED_GRAIN, verb === 'disable' ? [...others, ...states] : others])
      return { res: true, msg: states.map((name) => `Info: ${name} state ${verb}d.`).join('\n') }
    },
  })

export const disable = switching('disable', 'Keep the highstate, state files, or functions such as pkg.* from running.')
export const enable = switching('enable', 'Undo state.disable.')

export const listDisabled = declare({
  name: 'state.list_disabled',
  help: 'List what state.disable has stopped.',
  params: {},
  run: (_, context) => disabledNames(context),
})
