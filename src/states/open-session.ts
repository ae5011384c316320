// Gathers what a session needs on this host.

import { decodeValue, encodeValue } from '../core/codec.ts'
import type { Arguments } from '../core/declare.ts'
import { MusterError } from '../core/errors.ts'
import { dict, text } from '../core/params.ts'
import { type Dict, isDict } from '../core/value.ts'
import type { FunctionContext } from '../modules/context.ts'
import { merged } from './merge.ts'
import { compilePillar } from './pillar.ts'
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
  const pillar = merged(await hostPillar(context, grains, pillarenv), options.pillar ?? new Map())
  const test = options.test ?? states.test
  return new Session(context, { tree: stateTree(context), pillar, grains, saltenv, pillarenv, test })
}

/** The session of the run that called this function, or else a new one. */
export async function sessionFor(context: FunctionContext): Promise<Session> {
  return callingSession(context) ?? openSession(context)
}

/** A pillar that cannot be had is an error, and never reads as empty. */
async function hostPillar(context: FunctionContext, grains: Dict, pillarenv: string | null): Promise<Dict> {
  const { id, states } = context.settings
  try {
    return await (states.masterless
      ? compilePillar({ id, grains, pillarenv }, context)
      : askPillar(context, grains, pillarenv))
  } catch (error) {
    context.signal.throwIfAborted()
    throw new PillarError(explain(error))
  }
}

async function askPillar(context: FunctionContext, grains: Dict, pillarenv: string | null): Promise<Dict> {
  const { key, unseal } = oneTimeKey()
  for await (const reply of context.askMaster({
    type: 'pillar',
    pillarenv,
    grains: encodeValue(grains),
    sealTo: key,
  })) {
    const pillar = reply.type === 'pillar' ? decodeValue(unseal(reply)) : null
    if (isDict(pillar)) return pillar
  }
  throw new MusterError('failed', 'The master sent none.')
}
