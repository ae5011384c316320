// Gathers what a session needs on this host.
import type { Arguments } from '../core/declare.ts'
import { MusterError } from '../core/errors.ts'
import { dict, text } from '../core/params.ts'
import { type Dict, isDict, toDict, type Value } from '../core/value.ts'
import type { FunctionContext } from '../modules/context.ts'
import { compilePillar } from './pillar.ts'
import { callingSession, explain, Session } from './session.ts'
import { stateTree } from './tree.ts'

export const environmentParams = { saltenv: text().optional(), pillarenv: text().optional(), pillar: dict().optional() }

export type SessionOptions = Partial<Arguments<typeof environmentParams>> & { test?: boolean }

export class PillarError extends MusterError {
  constructor(detail: string) {
    super('failed', `The pillar failed to render.\n${detail}`)
  }
}

/** Stands in on a host that has no source of pillar, where an empty one would quietly give every default. */
export class MissingPillar extends Map<Value, Value> {
  #refuse(): never {
    throw new MusterError(
      'unavailable',
      "this host has no pillar, since masters do not serve it. Set pillar_roots in the host's config, or give pillar=",
    )
  }

  /** A dict given on the command line might be only a part of the real one. */
  override get(key: Value): Value {
    const given = super.get(key)
    return given === undefined || isDict(given) ? this.#refuse() : given
  }

  override has(key: Value): boolean {
    return super.has(key) || this.#refuse()
  }

  override get size(): number {
    return this.#refuse()
  }

  override keys = () => this.#refuse()
  override values = () => this.#refuse()
  override entries = () => this.#refuse()
  override [Symbol.iterator] = () => this.#refuse()
}

export async function openSession(context: FunctionContext, options: SessionOptions = {}): Promise<Session> {
  const { states } = context.settings
  const saltenv = options.saltenv ?? states.saltenv
  const pillarenv = options.pillarenv ?? (states.pillarenvFromSaltenv ? saltenv : null) ?? states.pillarenv
  const grains = await context.grains()
  const pillar = await hostPillar(context, grains, pillarenv, toDict(options.pillar ?? {}))
  const test = options.test ?? states.test
  return new Session(context, { tree: stateTree(context), pillar, grains, saltenv, pillarenv, test })
}

/** The session of the run that called this function, or else a new one. */
export async function sessionFor(context: FunctionContext): Promise<Session> {
  return callingSession(context) ?? openSession(context)
}

async function hostPillar(context: FunctionContext, grains: Dict, pillarenv: string | null, override: Dict) {
  const { id, states } = context.settings
  if (!states.masterless && !states.pillarRoots) return new MissingPillar(override)
  try {
    return await compilePillar({ id, grains, pillarenv, override }, context)
  } catch (error) {
    context.signal.throwIfAborted()
    throw new PillarError(explain(error))
  }
}
