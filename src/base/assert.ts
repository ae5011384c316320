/** A mistake in muster's own code. Bad input, a lying peer and a damaged store get errors, and never this. */
export class BrokenInvariant extends Error {
  override readonly name = 'BrokenInvariant'
  readonly invariant: string

  constructor(invariant: string) {
    super(`an invariant is broken: ${invariant}`)
    this.invariant = invariant
  }
}

let onBroken = (error: BrokenInvariant): void =>
  queueMicrotask(() => {
    throw error
  })

/** Without a handler, a broken invariant is an uncaught exception of the process, even if its caller catches it. */
export function onBrokenInvariant(handler: typeof onBroken): void {
  onBroken = handler
}

/** `invariant` says what must hold. It is a literal, so that a check which passes builds nothing. */
export function assert(holds: boolean, invariant: string): asserts holds {
  if (holds) return
  const error = new BrokenInvariant(invariant)
  onBroken(error)
  throw error
}
