// Gathers what a session needs on this host.

import { decodeValue, encodeValue } from '../core/codec.ts'
import type { Arguments } from '../core/declare.ts'
import { MusterError } from '../core/errors.ts'
import { dict, text } from '../core/params.ts'
import { type Dict, isDict } from '../core/value.ts'
import { notePillar } from '../modules/blackout.ts'
import type { FunctionContext } from '../modules/context.ts'
import { withMasterOptions } from './master-options.ts'
import { merged } from './merge.ts'
import { oneTimeKey } from './seal.ts'
import { callingSession, explain, Session } from './session.ts'
import { stateTree } from './tree.ts'

export const environmentParams = { saltenv: text().optional(), pillarenv: text().optional(), pillar: dict().optional() }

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
  const { host, pillar: own } = await hostPillar(context, grains, pillarenv)
  const usualEnv = (states.pillarenvFromSaltenv ? states.saltenv : null) ?? states.pillarenv
  if (!states.masterless && pillarenv === usualEnv) await notePillar(own, context)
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
}

/** A pillar that cannot be had is an error, and never reads as empty. */
async function hostPillar(context: FunctionContext, grains: Dict, pillarenv: string | null): Promise<Compiled> {
  const { id, states } = context.settings
  try {
    if (!states.masterless) return await askPillar(context, grains, pillarenv)
    const { compilePillar } = await import('./pillar.ts')
    return { host: context, pillar: await compilePillar({ id, grains, pillarenv }, context) }
  } catch (error) {
    context.signal.throwIfAborted()
    throw new PillarError(explain(error))
  }
}

async function askPillar(context: FunctionContext, grains: Dict, pillarenv: string | null): Promise<Compiled> {
  const { key, unseal } = oneTimeKey()
  for await (const reply of context.askMaster({
    type: 'pillar',
    pillarenv,
    grains: encodeValue(grains),
    sealTo: key,
    ...(context.files.pin && { pin: context.files.pin }),
  })) {
    if (reply.type !== 'pillar') continue
    if (reply.revision) context.files.pin ??= { revision: reply.revision, jid: null }
    const pillar = decodeValue(unseal(reply))
    if (isDict(pillar))
      return { host: reply.options ? withMasterOptions(context, unseal(reply.options)) : context, pillar }
  }
  throw new MusterError('failed', 'The master sent none.')
}
