import type { Settings } from '../../config/settings.ts'
import type { Part } from '../../functions/parts.ts'
import type { MasterContext } from '../../jobs/master/context.ts'
import type { Users } from './users.ts'
/** Loads a master's users on first use: by the API, the shared socket or `muster user`. */
export class UserDirectory implements Part {
  readonly #master: MasterContext
  #users: Promise<Users> | undefined

  constructor(master: MasterContext) {
    this.#master = master
  }

  users(): Promise<Users> {
    this.#users ??= import('./users.ts').then(({ openUsers }) => openUsers(this.#master))
    return this.#users
  }

  async vet(settings: Settings): Promise<void> {
    const users = await this.#users?.catch(() => undefined)
    users?.policy.vet(settings)
  }
}

export const open = (master: MasterContext): Part[] => [new UserDirectory(master)]
