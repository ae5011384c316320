// Gathers what a session needs on this host.

import { MusterError } from '../base/errors.ts'
import type { Arguments } from '../functions/declare.ts'
import { dict, param, text } from '../functions/params.ts'
import { notePillar } from '../modules/blackout.ts'
import type { FunctionContext } from '../modules/context.ts'
import type { PillarSecrets } from '../secrets/memory.ts'
import type { Dict } from '../value/value.ts'
import { askPillar, usualPillarenv } from './ask-pillar.ts'
import { StateLibrary } from './library.ts'
import { withMasterOptions } from './master-options.ts'
import { merged } from './merge.ts'
import { callingSession, explain, Session } from './session.ts'
import { stateTree } from './tree.ts'

/** Strips quotes: they are never part of such a name, and scripts for Salt's command line may have left them on. */
export const identifier = () =>
  param('text', true, (value) =>
    text()
      .read(value)
      ?.value.replace(/^(['"])(.*)\1$/, '$2'),
  )

export const environmentParams = {
  saltenv: identifier().optional(),
  pillarenv: identifier().optional(),
  pillar: dict().optional(),
}

export type SessionOptions = Partial<Arguments<typeof environmentParams>> & { test?: boolean }

export class PillarError extends MusterError {
  constructor(detail: string) {
    super('failed', `This host's pillar could not be compiled.\n${detail}`)
  }
}

export async function openSession(context: FunctionContext, options: SessionOptions = {}): Promise<Session> {
  const { states } = context.settings
  const saltenv = options.saltenv ?? states.saltenv
  const pillarenv = options.pillarenv ?? (states.pillarenvFromSaltenv ? saltenv : null) ?? states.pillarenv
  const grains = await context.grains()
  const { host, pillar: own, secrets, stackKeys } = await hostPillar(context, grains, pillarenv)
  context.secrets.pillarSeen(own, secrets)
  const isUsual = pillarenv === usualPillarenv(states)
  if (!states.masterless && isUsual) await notePillar(own, context)
  if (isUsual) await context.parts?.pillarSeen(own)
  const unseen = stackKeys?.find((key) => options.pillar?.has(key))
  if (unseen !== undefined)
    throw new PillarError(`Its stack reads '${unseen}', and cannot see that pillar= sets it. Set it in a pillar file.`)
  const pillar = merged(own, options.pillar ?? new Map())
  const test = options.test ?? states.test
  return new Session(host, { tree: stateTree(context), pillar, grains, saltenv, pillarenv, test })
}

/** The session of the run that called this function, or else a new one. */
export async function sessionFor(context: FunctionContext): Promise<Session> {
  return callingSession(context) ?? openSession(context)
}

/** `host` has the settings that the master passed on. */
interface Compiled {
  host: FunctionContext
  pillar: Dict
  secrets?: PillarSecrets
  stackKeys?: string[]
}

/** A pillar that cannot be had is an error, and never reads as empty. */
async function hostPillar(context: FunctionContext, grains: Dict, pillarenv: string | null): Promise<Compiled> {
  const { id, states } = context.settings
  try {
    if (!states.masterless) return await masterPillar(context, grains, pillarenv)
    const compiled = await context.library.get(StateLibrary).localPillar?.({ id, grains, pillarenv }, context)
    return { host: context, pillar: new Map(), ...compiled }
  } catch (error) {
    context.signal.throwIfAborted()
    throw new PillarError(explain(error))
  }
}

async function masterPillar(context: FunctionContext, grains: Dict, pillarenv: string | null): Promise<Compiled> {
  const { files, askMaster } = context
  const { pillar, secrets, stackKeys, revision, options } = await askPillar(askMaster, grains, {
    pillarenv,
    ...(files.pin && { pin: files.pin }),
  })
  if (revision) files.pin ??= { revision, jid: null }
  return { host: withMasterOptions(context, options), pillar, secrets, stackKeys }
}
