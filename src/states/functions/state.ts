import { readFile } from 'node:fs/promises'
import { append } from '../../base/batches.ts'
import { MusterError, nullIfMissing } from '../../base/errors.ts'
import { dict, flag, keywords, listOf, text } from '../../functions/params.ts'
import { declare, type FunctionContext } from '../../modules/context.ts'
import { fileText } from '../../os/file-text.ts'
import type { Plain } from '../../value/value.ts'
import { showChunk } from '../compile/chunk.ts'
import { type High, showHigh } from '../compile/high.ts'
import { chunksAsWritten, compileLow } from '../compile/low.ts'
import { isNameInArgument } from '../compile/names.ts'
import { findSls } from '../compile/sls.ts'
import { environmentParams, identifier, openSession, type SessionOptions } from '../open-session.ts'
import { applySelection, DISABLED_GRAIN, disabledNames, reportingFaults, runParams } from '../run/apply.ts'
import { currentHolder, describeHolder } from '../run/lock.ts'
import {
  dataSelection,
  filesSelection,
  loadNamed,
  loadTop,
  singleState,
  templateSelection,
  topOf,
  topSelection,
} from '../run/selection.ts'
import type { Session } from '../session.ts'

const mods = listOf(text())
const showParams = { test: flag().optional(), ...environmentParams, queue: flag().default(false) }

export const apply = declare({
  name: 'state.apply',
  help: 'Apply the state files named, or with none the highstate. With test=True, only say what would change.',
  params: { mods: mods.optional(), ...runParams },
  run: (args, context) => applySelection(filesSelection('state.apply', args.mods), args, context),
})

export const test = declare({
  ...apply,
  name: 'state.test',
  help: 'The same as state.apply with test=True.',
  run: (args, context) => applySelection(filesSelection('state.test', args.mods), { ...args, test: true }, context),
})

export const sls = declare({
  name: 'state.sls',
  help: 'Apply the state files named.',
  // Salt's own callers pass the job's id, which muster has already.
  params: { mods, ...runParams, __pub_jid: text().optional() },
  run: (args, context) => applySelection(filesSelection('state.sls', args.mods), args, context),
})

export const highstate = declare({
  name: 'state.highstate',
  help: 'Apply all that the top file gives this host.',
  params: runParams,
  run: (args, context) => applySelection(filesSelection('state.highstate', undefined), args, context),
})

export const top = declare({
  name: 'state.top',
  help: 'Apply all that another top file gives this host.',
  params: { topfn: text(), ...runParams },
  run: (args, context) => applySelection(topSelection('state.top', args.topfn), args, context),
})

export const slsId = declare({
  name: 'state.sls_id',
  help: 'Apply one ID of the state files named, with its requisites.',
  params: { id_: text(), mods, ...runParams },
  run: (args, context) =>
    applySelection({ ...filesSelection('state.sls_id', args.mods), onlyId: args.id_ }, args, context),
})

// With one state there is nothing to leave out, so `exclude` is that state's argument.
const { exclude: _, ...singleParams } = runParams

export const single = declare({
  name: 'state.single',
  help: 'Apply one state, given as a function, a name and its arguments.',
  params: { fun: identifier(), name: text(), ...singleParams, kwargs: keywords(isNameInArgument) },
  run: (args, context) => applySelection(dataSelection('state.single', singleState(args)), args, context),
})

export const high = declare({
  name: 'state.high',
  help: 'Apply states given as a dict, in the form of a state file.',
  params: { data: dict(), ...runParams },
  run: (args, context) => applySelection(dataSelection('state.high', args.data), args, context),
})

export const template = declare({
  name: 'state.template',
  help: 'Apply a state file that lies on this host.',
  params: { tem: text(), ...runParams },
  run(args, context) {
    const file = args.tem.endsWith('.sls') ? args.tem : `${args.tem}.sls`
    async function read() {
      const bytes = await readFile(file).catch(nullIfMissing)
      if (!bytes) throw new MusterError('usage', `There is no ${file} on this host.`)
      return { file, text: fileText(bytes, file) }
    }
    return applySelection(templateSelection('state.template', read, true), args, context)
  },
})

export const templateStr = declare({
  name: 'state.template_str',
  help: 'Apply states given as the text of a state file, which can include no other.',
  params: { tem: text(), ...runParams },
  run(args, context) {
    const read = async () => ({ file: '<template-str>', text: args.tem })
    return applySelection(templateSelection('state.template_str', read, false), args, context)
  },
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

export const idExists = declare({
  name: 'state.id_exists',
  help: 'Return whether the state files named declare all these IDs.',
  params: { ids: listOf(text()), mods, ...showParams },
  async run(args, context) {
    const { declared } = await loadNamed(await openSession(context, args), args.mods)
    return args.ids.every((id) => declared.has(id))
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
