// From a password or a token to a user's access.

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

export interface Credentials {
  username: string
  password: string
  eauth: string
}

export interface Session {
  pass: Credential
  hash: string
  access: Access
}

/** The caller has not shown who they are. */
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

/** A shorter wait is spent here, so that someone who mistyped need not ask again. */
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

  /** What a session's or a token's secret stands for, while it lasts. */
  find(secret: string): Session | undefined {
    const hash = hashOf(secret)
    const pass = this.accounts.find(hash)
    const groups = pass && (pass.groups ?? this.accounts.users.get(pass.user)?.groups)
    return pass && groups && { pass, hash, access: this.#policy.external(pass.eauth, { user: pass.user, groups }) }
  }

  /** Checks a password, and opens a session. */
  async open(credentials: Credentials, address: string, signal: AbortSignal): Promise<Session & { secret: string }> {
    const { access, groups } = await this.check(credentials, address, signal)
    const madeAtMs = Math.floor(this.#backend.clock.wall())
    const expiresAtMs = madeAtMs + accessOptions.of(this.#backend.settings).sessionMs
    const { username: user, eauth } = credentials
    const pass: Credential = { kind: 'session', user, eauth, groups, madeAtMs, expiresAtMs }
    const secret = await this.accounts.issue(pass)
    return { pass, hash: hashOf(secret), access, secret }
  }

  /** Checks a password. The caller is not told which part was wrong; the audit trail is. */
  async check(
    credentials: Credentials,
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

  async #paced(credentials: Credentials, address: string, signal: AbortSignal): Promise<Verdict> {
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
      // Guesses that were sent together must not all get by on the first one's record. Timers are a little inexact.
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

  async #verify({ username, password, eauth }: Credentials): Promise<Verdict> {
    const section = accessOptions.of(this.#backend.settings).externalAuth.get(eauth)
    if (!section) return { refusal: 'external_auth has no such section' }
    if (!v.is(UserName, username)) return { refusal: 'not a user name' }
    // LDAP takes an empty password for an anonymous login, and says yes.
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
