import { MusterError } from '../../core/errors.ts'
import type { ReturnerView } from '../../core/returners.ts'

/** The returners that this master is configured with. */
export class Returners {
  readonly #views: ReturnerView[] = []

  /** Throws unless a job may ask for all of these. */
  check(names: string[] = []): void {
    const missing = names.find((name) => !this.#views.some((view) => view.name === name))
    if (missing !== undefined) throw new MusterError('unavailable', `this master has no returner named ${missing}`)
  }

  async lag(): Promise<ReturnerView[]> {
    return this.#views
  }
}
