// Reads `mine_functions`.

import { MusterError } from '../../base/errors.ts'
import { compileTarget } from '../../fleet/targeting.ts'
import { TARGET_TYPES } from '../../protocol/job.ts'
import type { MineEntry } from '../../protocol/statements.ts'
import { repr, str } from '../../value/python-text.ts'
import { isTruthy } from '../../value/truth.ts'
import { type Dict, isDict, type Value } from '../../value/value.ts'

/** A map of names to definitions, or a list of names and of such maps. Anything else is one name. */
export function mineDefinitions(written: Value): Dict {
  if (isDict(written)) return written
  if (!isTruthy(written)) return new Map()
  return new Map(Array.isArray(written) ? written.flatMap((item) => [...mineDefinitions(item)]) : [[written, []]])
}

/** Reads one definition. A map gives keyword arguments. In a list, maps do too, and other items are positional. */
export function readMineFunction(name: string, definition: Value): MineFunction {
  const parts = Array.isArray(definition) ? definition : isTruthy(definition) ? [definition] : []
  const kwargs: Dict = new Map(parts.flatMap((part) => (isDict(part) ? [...part] : [])))
  const take = (key: string): Value => {
    const value = kwargs.get(key) ?? null
    kwargs.delete(key)
    return value
  }
  return {
    name,
    fun: str(take('mine_function') ?? name),
    allow: readAllow(take('allow_tgt'), take('allow_tgt_type') ?? 'glob'),
    args: parts.filter((part) => !isDict(part)),
    kwargs,
  }
}

function readAllow(written: Value, typeName: Value): MineFunction['allow'] {
  if (written === null) return null
  const type = TARGET_TYPES.find((each) => each === typeName)
  if (!type) throw new MusterError('usage', `allow_tgt_type ${repr(typeName)} is no kind of target, such as compound.`)
  const expression = Array.isArray(written) ? written.map(str).join() : str(written)
  const target = {
    type: Array.isArray(written) && type === 'glob' ? 'list' : type,
    expression,
    delimiter: ':',
    site: null,
  } as const
  // A target with a nodegroup cannot be checked here, since only masters know the nodegroups.
  const namesGroup = type === 'nodegroup' || (type === 'compound' && expression.includes('N@'))
  if (!namesGroup && compileTarget(target, new Map()).usesPillar)
    throw new MusterError('usage', 'allow_tgt cannot match by pillar. Use ids, grains or a nodegroup.')
  return target
}

/** The call whose return becomes the mine's entry `name`. */
export interface MineFunction extends Omit<MineEntry, 'value'> {
  fun: string
  args: Value[]
  kwargs: Dict
}
