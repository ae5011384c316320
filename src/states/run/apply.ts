// A run from end to end: what may keep it from starting, the run lock, and how its faults are returned.

import { MusterError } from '../../base/errors.ts'
import type { Arguments } from '../../functions/declare.ts'
import { flag, names } from '../../functions/params.ts'
import { checkBlackout, whitelistOf } from '../../modules/blackout.ts'
import type { FunctionContext } from '../../modules/context.ts'
import { readStoredGrains } from '../../modules/grains/stored.ts'
import { SourceError } from '../../render/source-error.ts'
import { markOrdered } from '../../render/yaml-dump.ts'
import { str } from '../../value/python-text.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, isDict, type Plain, type Value } from '../../value/value.ts'
import { compileLow } from '../compile/low.ts'
import { refuseLackingSettings } from '../lacking-settings.ts'
import { environmentParams, openSession, PillarError, type SessionOptions } from '../open-session.ts'
import { callingSession, explain, type Session } from '../session.ts'
import { inTurn } from './lock.ts'
import { syncPlugIns } from './plug-ins.ts'
import { StateRun } from './run.ts'
import { noteContents } from './secret-content.ts'
import type { Selection } from './selection.ts'

/** Salt's exit codes. */
const RETCODE = { notCompiled: 1, statesFailed: 2, pillarFailed: 5 } as const

export const DISABLED_GRAIN = 'state_runs_disabled'

export const runParams = {
  test: flag().optional(),
  ...environmentParams,
  exclude: names().optional(),
  queue: flag().default(false),
  concurrent: flag().default(false),
  failhard: flag().optional(),
}

export type RunArguments = Omit<Arguments<typeof runParams>, 'exclude'> & { exclude?: Value }

/** Reads the file, since another process may have changed it. */
export async function disabledNames({ settings }: FunctionContext): Promise<string[]> {
  return [(await readStoredGrains(settings.configDir)).get(DISABLED_GRAIN) ?? []].flat().map(str)
}

/** As in Salt, a fault that keeps every state from running is returned as a list of texts. */
export async function reportingFaults(context: FunctionContext, work: () => Promise<Plain>): Promise<Plain> {
  try {
    return await work()
  } catch (error) {
    if (!(error instanceof MusterError)) throw error
    // The reason is seen by more people than the return, and a template's error may quote a secret.
    const reason = error instanceof SourceError ? `${error.file}, line ${error.line}` : error.message.split('\n', 1)[0]
    context.fail(`no state ran: ${reason}`, error instanceof PillarError ? RETCODE.pillarFailed : RETCODE.notCompiled)
    return [explain(error)]
  }
}

export function applySelection(selection: Selection, args: RunArguments, context: FunctionContext): Promise<Plain> {
  const caller = callingSession(context)
  // A run that a test run starts must not change anything either.
  const test = isTruthy(caller?.opts.get('test')) || (args.test ?? context.settings.states.test)

  async function run(): Promise<Dict> {
    const disabled = await disabledNames(context)
    const name = selection.names.find((each) => disabled.includes(each))
    if (name)
      throw new MusterError('unavailable', `${name} is disabled on this host. Enable it with: state.enable ${name}`)
    return runSelection(selection, await openRun(selection, { ...args, test }, context), args, disabled)
  }
  return reportingFaults(context, () => (args.concurrent || caller?.hasTurn ? run() : inTurn(context, args.queue, run)))
}

/** The sync may be about to fix a broken grain plug-in, so such a plug-in stops the run only after the sync. */
async function openRun(selection: Selection, options: SessionOptions, context: FunctionContext): Promise<Session> {
  async function open() {
    const session = await openSession(context, options)
    session.hasTurn = true
    for (const where of ['pillar', 'grains'] as const) checkBlackout(selection.fun, whitelistOf(session[where]), where)
    return session
  }
  let [broken] = await context.grainSource.refresh()
  const refuseIfBroken = () => {
    const advice = selection.environments ? '' : '\nAfter mending a file in _grains, run saltutil.sync_grains.'
    if (broken) throw new MusterError('failed', `A source of grains is broken.\n${broken}${advice}`)
  }
  if (!selection.environments) refuseIfBroken()
  try {
    const session = await open()
    const hasNewGrains = selection.environments && (await syncPlugIns(session, await selection.environments(session)))
    if (hasNewGrains) [broken] = await context.grainSource.refresh()
    return hasNewGrains ? await open() : session
  } finally {
    refuseIfBroken()
  }
}

export async function runSelection(
  selection: Selection,
  session: Session,
  args: RunArguments,
  disabled: string[],
): Promise<Dict> {
  const context = session.host
  refuseLackingSettings(context.config, 'states')
  const test = isTruthy(session.opts.get('test'))
  // Under Salt, a pillar keeps its order unless it comes from a master.
  if (context.settings.states.masterless) markOrdered(session.pillar)
  context.secrets.statesBegun()
  const high = await selection.load(session)
  high.exclusions.push(...exclusionsOf(args.exclude))
  const index = compileLow(high)
  const chunks = index.chunks.filter(({ id }) => id === (selection.onlyId ?? id))
  if (selection.onlyId !== undefined && chunks.length === 0)
    throw new MusterError('usage', `No state of ${selection.names.join(', ')} has the ID '${selection.onlyId}'.`)
  noteContents(index.chunks, session)
  const states = new StateRun(session, index, {
    test,
    disabled,
    failhard: args.failhard ?? context.settings.states.failhard,
    rescues: context.orchestrating === true,
  })
  await states.apply(chunks)
  if (context.signal.aborted) context.fail(`it was stopped after ${states.report.size} states`)
  if (states.failedIds.length > 0) context.fail(describeFailures(states), RETCODE.statesFailed)
  return states.report
}

function exclusionsOf(exclude: Value | undefined): Value[] {
  return typeof exclude === 'string' ? exclude.split(',') : isDict(exclude) ? [exclude] : [exclude ?? []].flat()
}

function describeFailures({ failedIds, report }: StateRun): string {
  const more = failedIds.length > 1 ? ', first' : ':'
  return `${failedIds.length} of ${report.size} states failed${more} ${failedIds[0]?.split('\n', 1)[0]}`
}
