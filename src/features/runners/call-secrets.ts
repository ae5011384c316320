import type { Settings } from '../../config/settings.ts'
import type { Call } from '../../protocol/job.ts'
import { maskCall } from '../../secrets/arguments.ts'
import { Masker } from '../../secrets/masker.ts'
import { fleetMemory } from '../../secrets/memory.ts'
import { maskAnswer, readsSecrets } from '../../secrets/readers.ts'
import type { Value } from '../../value/value.ts'

/** Masks the events of a runner or a wheel function. Its caller gets the return unmasked. */
export class CallSecrets {
  readonly shown: Call
  /** The secrets in the call's arguments. The function may add more. */
  readonly secrets: string[]
  readonly #keys: string[]

  constructor(call: Call, settings: Settings) {
    this.#keys = settings.states.secretKeys
    const { shown, secrets } = maskCall(call, new Masker(this.#keys, fleetMemory(settings)))
    this.shown = shown
    this.secrets = secrets
  }

  masked(value: Value, isError: boolean): Value {
    const isReader = readsSecrets(this.shown)
    // The error may quote a pillar file that did not compile, whose secrets are therefore unknown.
    if (isReader && isError) return 'it failed, and only its caller was told why'
    const scanned = isReader ? maskAnswer(this.shown, value, this.#keys, this.secrets) : value
    const masker = new Masker(this.#keys)
    masker.learn(this.secrets)
    return masker.value(scanned)
  }
}
