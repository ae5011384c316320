// Finds the changed grains that select other pillar data, by compiling with and without them. That covers every way in
// which a pillar can read a grain: a match, a template, a stack's path.
import { limits } from '../../../base/limits.ts'
import { type Dict, isDict, type Value } from '../../../value/value.ts'
import { PillarFault } from '../compiler.ts'
import { type Change, isSame } from './changes.ts'
import { differsInNumbers, isMeasure, leafCount, probeFor, showsOnly } from './interpolation.ts'

export type Outcome = Dict | PillarFault

type Random = (bytes: number) => Uint8Array

export class Trial {
  readonly #accepted: Dict
  readonly #attempt: (changes: Change[]) => Promise<Outcome>
  readonly #random: Random
  #compilesLeft: number = limits.grainTrialsMax
  readonly #free: Change[] = []
  readonly #held: Change[] = []
  /** The pillar with all the changes that have been found harmless so far. */
  #current: Outcome = new Map()
  /** The paths at which two compiles from the same grains differ, as with a time or a random number. */
  readonly #unsteady: Value[][] = []

  /** `attempt` compiles the accepted grains with some changes. */
  constructor(accepted: Dict, attempt: (changes: Change[]) => Promise<Outcome>, random: Random) {
    this.#accepted = accepted
    this.#attempt = attempt
    this.#random = random
  }

  /** `wanted` is what all the changes give. `held` is null if the pillar fails both with and without them. */
  async run(changes: Change[], wanted: Outcome): Promise<{ outcome: Outcome; held: Change[] | null }> {
    this.#current = await this.#attempt([])
    if (wanted instanceof PillarFault && this.#current instanceof PillarFault) return { outcome: wanted, held: null }
    await this.#sort(changes, wanted)
    return { outcome: this.#current, held: this.#held }
  }

  /** Bisects the changes, until each part leaves the pillar the same or is a single grain. */
  async #sort(changes: Change[], known?: Outcome): Promise<void> {
    if (this.#compilesLeft <= 0) return void this.#held.push(...changes)
    const outcome = known ?? (await this.#compile(changes))
    const [only, second] = changes
    if (this.#isUnchanged(outcome) || (only && !second && (await this.#isHarmless(only, outcome)))) {
      this.#current = this.#steadied(outcome)
      this.#free.push(...changes)
    } else if (second) {
      const half = Math.ceil(changes.length / 2)
      await this.#sort(changes.slice(0, half))
      await this.#sort(changes.slice(half))
    } else this.#held.push(...changes)
  }

  #compile(more: Change[]): Promise<Outcome> {
    this.#compilesLeft--
    return this.#attempt([...this.#free, ...more])
  }

  #isUnchanged(outcome: Outcome): boolean {
    const current = this.#current
    if (outcome instanceof PillarFault || current instanceof PillarFault)
      return outcome instanceof PillarFault && current instanceof PillarFault
    return differences(current, this.#steadied(outcome)).length === 0
  }

  /**
   * Whether the pillar only interpolates the grain. A secret that is named after a role can look the same, so a random
   * value is tried too: interpolation follows that value, and a look-up does not.
   */
  async #isHarmless({ name, value }: Change, outcome: Outcome): Promise<boolean> {
    const current = this.#current
    if (outcome instanceof PillarFault || current instanceof PillarFault) return false
    const old = this.#accepted.get(name)
    const isSize = isMeasure(name) && typeof old === 'bigint' && typeof value === 'bigint'
    const probe = isSize ? 2n * (old + value) + 1n : probeFor(old, value, this.#random)
    const probed = isSame(probe, value) ? outcome : await this.#compile([{ name, value: probe }])
    // Compiled last, so that any clock tick between `current` and the other compiles shows as unsteady.
    const again = await this.#compile([])
    if (!(again instanceof PillarFault)) this.#unsteady.push(...differences(current, again))
    if (this.#isUnchanged(outcome)) return true
    if (isSize) return differsInNumbers(current, outcome, probed instanceof PillarFault ? undefined : probed)
    if (probed instanceof PillarFault) return false
    this.#steadied(probed)
    return (
      showsOnly(name, [old, value], [current, outcome]) &&
      showsOnly(name, [old, probe], [current, probed]) &&
      showsOnly(name, [value, probe], [outcome, probed]) &&
      leafCount(outcome) === leafCount(probed)
    )
  }

  /** Overwrites a pillar's unsteady values with the current pillar's, so that they can leak nothing. */
  #steadied<T extends Outcome>(outcome: T): T {
    const current = this.#current
    if (outcome instanceof PillarFault || current instanceof PillarFault) return outcome
    for (const path of this.#unsteady) {
      const parentIn = (pillar: Value) =>
        path.slice(0, -1).reduce((here: Value | undefined, key) => (isDict(here) ? here.get(key) : undefined), pillar)
      const [from, to, key = null] = [parentIn(current), parentIn(outcome), path.at(-1)]
      const value = isDict(from) ? from.get(key) : undefined
      if (isDict(to) && value === undefined) to.delete(key)
      else if (isDict(to) && value !== undefined) to.set(key, value)
    }
    return outcome
  }
}

/** The paths at which two pillars differ. A list counts as one value. */
function differences(one: Value | undefined, other: Value | undefined, path: Value[] = []): Value[][] {
  if (!isDict(one) || !isDict(other)) return isSame(one, other) ? [] : [path]
  return [...new Set([...one.keys(), ...other.keys()])].flatMap((key) =>
    differences(one.get(key), other.get(key), [...path, key]),
  )
}
