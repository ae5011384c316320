import type { Settings } from '../../config/settings.ts'
import type { Call } from '../../protocol/job.ts'
import { siftCall } from '../../secrets/arguments.ts'
import { Masker } from '../../secrets/masker.ts'
import { fleetMemory } from '../../secrets/memory.ts'
import { readsSecrets, siftAnswer } from '../../secrets/readers.ts'
import type { Value } from '../../value/value.ts'

/** What the events of a runner or a wheel function may say. Its caller gets the return as it is. */
export class CallSecrets {
  readonly shown: Call
  /** Those of its arguments. The function may add more. */
  readonly secrets: string[]
  readonly #keys: string[]

  constructor(call: Call, settings: Settings) {
    this.#keys = settings.states.secretKeys
    const { shown, secrets } = siftCall(call, new Masker(this.#keys, fleetMemory(settings)))
    this.shown = shown
    this.secrets = secrets
  }

  masked(value: Value, isError: boolean): Value {
    const isReader = readsSecrets(this.shown)
    // The error quotes a pillar file, whose secrets are unknown as it did not compile.
    if (isReader && isError) return 'it failed, and only its caller was told why'
    const sifted = isReader ? siftAnswer(this.shown, value, this.#keys, this.secrets) : value
    const masker = new Masker(this.#keys)
    masker.learn(this.secrets)
    return masker.value(sifted)
  }
}
