// What a function on a minion is given, beside its arguments.

import { MusterError } from '../base/errors.ts'
import type { Log } from '../base/log.ts'
import type { Settings } from '../config/settings.ts'
import { type Declaration, declarer } from '../functions/declare.ts'
import type { Execution, JobContext } from '../functions/executor.ts'
import type { Parts } from '../functions/parts.ts'
import type { Registry } from '../functions/registry.ts'
import type { JobSecrets } from '../secrets/job-secrets.ts'
import type { Dict, Plain, Value } from '../value/value.ts'
import type { GrainSource } from './grains/source.ts'

export type Keywords = Dict | Record<string, Plain>

export interface FunctionContext extends JobContext {
  settings: Settings
  /** Every key of the config files. */
  config: Dict
  log: Log
  /** Collects the secrets to mask in all that leaves the job. */
  secrets: JobSecrets
  /** Shared between jobs: copy before changing. */
  grains(): Promise<Dict>
  grainSource: GrainSource
  functions: Registry<FunctionContext>
  /** Services that higher layers provide to their own functions, such as the library of states. */
  library: Parts
  /** Set where a template or a state is the caller, so that no person reads the return. */
  forStates?: true
  /** Another function's return. Its errors are thrown; its retcode does not touch the caller's. */
  call(fun: string, args?: Plain[], kwargs?: Keywords): Promise<Value>
  /** As `call`, with the retcode and the reason. Never rejects. */
  attempt(fun: string, args?: Plain[], kwargs?: Keywords): Promise<Execution>
  /** Fails the function, though it goes on to return a value. The first reason stands. */
  fail(reason: string, retcode?: number): void
}

export type MinionFunction = Declaration<FunctionContext>

export const declare = declarer<FunctionContext>()

export function agentParts({ parts, orchestrating }: FunctionContext): Parts {
  if (parts && !orchestrating) return parts
  throw new MusterError(
    'unavailable',
    "only a host's agent has a schedule and a part in the mine. Call it without --local.",
  )
}
