import { MusterError } from '../base/errors.ts'
import type { Dict, Value } from '../value/value.ts'

/** A dict that reports each key that is looked up in it. */
export class WatchedDict extends Map<Value, Value> {
  readonly #onLookUp: (key: Value, isThere: boolean) => void

  constructor(entries: Dict, onLookUp: (key: Value, isThere: boolean) => void) {
    super(entries)
    this.#onLookUp = onLookUp
  }

  override has(key: Value): boolean {
    this.#onLookUp(key, super.has(key))
    return super.has(key)
  }

  override get(key: Value): Value | undefined {
    this.#onLookUp(key, super.has(key))
    return super.get(key)
  }
}

/** Grains that every host has under Salt, so a template that fell back on its default would give another result. */
const LACKING_GRAINS = new Set<Value>([
  ...'master fqdns locale_info gpus num_gpus server_id'.split(' '),
  ...'pythonversion pythonpath pythonexecutable saltpath zmqversion'.split(' '),
])

export function refusingLackingGrains(grains: Dict): Dict {
  return new WatchedDict(grains, (key, isThere) => {
    if (!isThere && LACKING_GRAINS.has(key))
      throw new MusterError('usage', `muster lacks Salt's grain '${key}'. Set it under grains in the host's config.`)
  })
}
