// `fire_event`, which any state takes.
import { messageOf } from '../../base/errors.ts'
import { limits } from '../../base/limits.ts'
import type { FunctionContext } from '../../modules/context.ts'
import { str } from '../../value/python-text.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, toDict } from '../../value/value.ts'
import type { Chunk } from '../compile/chunk.ts'

/** Sends a state's result as an event, if the state asks for that. A failure to do so is a warning in the result. */
export async function fireResult({ args, name }: Chunk, result: Dict, host: FunctionContext): Promise<void> {
  const asked = args.get('fire_event')
  if (!isTruthy(asked) || !host.emit) return
  // A state's name may be a whole script, and a tag may have no control characters.
  const label = str(typeof asked === 'string' ? asked : name).replace(/\p{Cc}+/gu, ' ')
  const tag = `salt/state_result/${host.jid ?? 'req'}/${host.settings.id}/${label}`
  try {
    await host.emit(tag.slice(0, limits.eventTagMaxChars), toDict({ ret: result }))
  } catch (error) {
    const before = result.get('warnings')
    result.set('warnings', [...(Array.isArray(before) ? before : []), `fire_event: ${messageOf(error)}`])
  }
}
