import { MusterError } from '../../base/errors.ts'
import type { Routines } from '../../functions/routines.ts'
import type { FunctionContext } from '../context.ts'

export function routinesOf({ routines }: FunctionContext): Routines {
  if (routines) return routines
  throw new MusterError(
    'unavailable',
    "only a host's agent has a schedule and a part in the mine. Call it without --local.",
  )
}
