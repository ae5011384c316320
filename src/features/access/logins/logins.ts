// Turns a password or a token into a user's `Access`.

import * as v from 'valibot'
import { sleep } from '../../../base/clock.ts'
import { MusterError } from '../../../base/errors.ts'
import { limits } from '../../../base/limits.ts'
import { Semaphore } from '../../../base/semaphore.ts'
import type { Credential } from '../../../protocol/accounts.ts'
import type { Access } from '../access.ts'
import type { Backend } from '../backend.ts'
import { accessOptions } from '../options.ts'
import type { Policy } from '../policy.ts'
import { UserName } from '../protocol.ts'
import { type Accounts, hashOf } from './accounts.ts'
import { isPassword } from './password.ts'
import { checkByCommand } from './password-command.ts'
import { Throttle } from './throttle.ts'

export interface LoginAttempt {
  username: string
  password: string
  eauth: string
}

export interface Session {
  credential: Credential
  hash: string
  access: Access
}

/** The caller is not authenticated. */
export class NotLoggedIn extends MusterError {
  constructor(message: string) {
    super('unavailable', message)
  }
}

export class TooManyLogins extends MusterError {
  readonly retryAfterSeconds: number

  constructor(cause: string, waitMs: number) {
    const seconds = Math.ceil(waitMs / 1000)
    super('unavailable', `${cause}. Try again in ${seconds} s.`)
    this.retryAfterSeconds = seconds
  }
}

/** A throttled login waits out a delay up to this long instead of failing, so that a typo costs no extra try. */
const HELD_MAX_MS = 4000

export class Logins {
  readonly accounts: Accounts
  readonly #policy: Policy
  readonly #backend: Backend
  readonly #throttle: Throttle
  /** scrypt shares Node's four pool threads with LevelDB, and must leave it some. */
  readonly #hashing = new Semaphore(2)
  readonly #commands = new Semaphore(limits.passwordCommandsMax)
  #waiting = 0

  constructor(accounts: Accounts, policy: Policy, backend: Backend) {
    this.accounts = accounts
    this.#policy = policy
    this.#backend = backend
    this.#throttle = new Throttle(backend.clock)
  }

  /** The live session or token that has this secret. */
  find(secret: string): Session | undefined {
    const hash = hashOf(secret)
    const credential = this.accounts.find(hash)
    const groups = credential && (credential.groups ?? this.accounts.users.get(credential.user)?.groups)
    return (
      credential &&
      groups && { credential, hash, access: this.#policy.external(credential.eauth, { user: credential.user, groups }) }
    )
  }

  /** Checks a password, and opens a session. */
  async open(credentials: LoginAttempt, address: string, signal: AbortSignal): Promise<Session & { secret: string }> {
    const { access, groups } = await this.check(credentials, address, signal)
    const madeAtMs = Math.floor(this.#backend.clock.wall())
    const expiresAtMs = madeAtMs + accessOptions.of(this.#backend.settings).sessionMs
    const { username: user, eauth } = credentials
    const credential: Credential = { kind: 'session', user, eauth, groups, madeAtMs, expiresAtMs }
    const secret = await this.accounts.issue(credential)
    return { credential, hash: hashOf(secret), access, secret }
  }

  /** Checks a password. The caller is not told which part was wrong; the audit trail is. */
  async check(
    credentials: LoginAttempt,
    address: string,
    signal: AbortSignal,
  ): Promise<{ access: Access; groups: Credential['groups'] }> {
    const { username: user, eauth } = credentials
    const verdict = await this.#paced(credentials, address, signal)
    const { users } = this.accounts
    const access =
      'refusal' in verdict
        ? undefined
        : this.#policy.external(eauth, { user, groups: verdict.groups ?? users.get(user)?.groups ?? [] })
    const refusal = 'refusal' in verdict ? verdict.refusal : access?.rights.isEmpty ? 'no rule gives rights' : null
    const detail = refusal ? `${eauth}: ${refusal}` : eauth
    this.#backend.audit({ user, action: 'login', from: address, detail, refused: refusal !== null })
    if ('refusal' in verdict || !access)
      throw new NotLoggedIn('the user name, the password or the eauth name is wrong.')
    if (refusal) throw new NotLoggedIn(`no rule under external_auth: ${eauth} gives ${user} any rights.`)
    return { access, groups: verdict.groups }
  }

  async #paced(credentials: LoginAttempt, address: string, signal: AbortSignal): Promise<Verdict> {
    const user = credentials.username.slice(0, 128)
    const command = accessOptions.of(this.#backend.settings).externalAuth.get(credentials.eauth)?.command
    const requirePatience = (allowedMs: number): number => {
      const waitMs = this.#throttle.waitMs(address, user)
      if (waitMs > allowedMs) throw new TooManyLogins('too many logins have failed', waitMs)
      return waitMs
    }
    const waitMs = requirePatience(HELD_MAX_MS)
    if (this.#waiting >= limits.loginsWaitingMax) throw new TooManyLogins('too many logins are waiting', 1000)
    this.#waiting++
    let release: (() => void) | undefined
    try {
      if (waitMs > 0) await sleep(this.#backend.clock, waitMs)
      release = await (command ? this.#commands : this.#hashing).take(signal)
      // Checked again, or guesses sent together would all pass before the first failed. 50 ms is for timer error.
      requirePatience(50)
      const verdict = await this.#verify(credentials)
      if ('refusal' in verdict) this.#throttle.failed(address, user)
      else this.#throttle.succeeded(address, user)
      return verdict
    } finally {
      release?.()
      this.#waiting--
    }
  }

  async #verify({ username, password, eauth }: LoginAttempt): Promise<Verdict> {
    const section = accessOptions.of(this.#backend.settings).externalAuth.get(eauth)
    if (!section) return { refusal: 'external_auth has no such section' }
    if (!v.is(UserName, username)) return { refusal: 'not a user name' }
    // An empty password is refused: LDAP would accept it as an anonymous login.
    if (password === '' || password.length > limits.passwordMaxChars) return { refusal: 'wrong password' }
    if (section.command) {
      const groups = await checkByCommand(section.command, username, password, this.#backend.log)
      return groups ? { groups } : { refusal: 'the password command said no' }
    }
    const user = this.accounts.users.get(username)
    const right = await isPassword(password, user?.password ?? null)
    if (right && this.accounts.users.get(username) === user) return { groups: null }
    return { refusal: user ? 'wrong password' : 'no such user' }
  }
}

type Verdict = Pick<Credential, 'groups'> | { refusal: string }
